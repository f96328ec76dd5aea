"""Which column of a table has which role."""

from collections.abc import Sequence

from confusion_atlas.values.errors import AtlasError

ROLES = ("true", "predicted", "confidence", "id", "text", "split", "epoch", "layer", "lambda", "seed", "count", "rater")
SCORES = "scores."
"""With a class's name after it, the role of the column that holds that class's scores."""


def named_columns(pairs: Sequence[str]) -> dict[str, str]:
    """The name of the column for each role, from options of the form ROLE=NAME."""
    columns: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (part.strip() for part in pair.partition("="))
        if not role or not name:
            raise AtlasError(f"--column {pair} is not of the form ROLE=NAME. Write it as in --column true=topic.")
        if role not in ROLES and not (role.startswith(SCORES) and role != SCORES):
            raise AtlasError(f"--column {pair} names no role. The roles are {', '.join(ROLES)} and {SCORES}<class>.")
        if role in columns:
            raise AtlasError(f"--column gives the role {role} twice. Keep one.")
        columns[role] = name
    return columns
