"""Which column of a table has which role: the one that the user names, or else the one whose heading says so."""

import shlex
from collections.abc import Mapping, Sequence

from confusion_atlas.importers.metadata import ID_HEADINGS, TEXT_HEADINGS
from confusion_atlas.importers.sheets import heading
from confusion_atlas.values.errors import AtlasError, listing, unknown
from confusion_atlas.values.names import composed


def _with_endings(*words: str) -> list[str]:
    return [word + ending for word in words for ending in ("", "label", "class")]


HEADINGS: dict[str, Sequence[str]] = {
    "true": [
        *("label", "labels", "targets", "ytrue"),
        *_with_endings("true", "actual", "target", "groundtruth", "gold", "truth"),
    ],
    "predicted": ["ypred", "preds", "predictions", *_with_endings("predicted", "pred", "prediction")],
    "confidence": ["confidence"],
    "id": ID_HEADINGS,
    "text": TEXT_HEADINGS,
    "split": ["split"],
    "epoch": ["epoch"],
    "layer": ["layer"],
    "lambda": ["lambda", "λ"],
    "seed": ["seed"],
    "count": ["count"],
    "rater": ["rater"],
}
_FALLBACK_HEADINGS = {"true": ["obs"], "predicted": ["predict"]}
"""As caret and H2O write them. They count only where no column has a usual heading, since ``obs`` may number rows."""

SCORES = "scores."
"""With a class's name after it, the role of the column that holds that class's scores."""

Named = Mapping[str, str]
"""The column that the user gives for each role. An empty name says that no column has the role."""


def named_columns(pairs: Sequence[str]) -> dict[str, str]:
    """The name of the column for each role, from options of the form ROLE=NAME."""
    named: dict[str, str] = {}
    for pair in pairs:
        role, equals, name = (composed(part.strip()) for part in pair.partition("="))
        is_score = role.startswith(SCORES) and role != SCORES
        if not equals or (not name and (is_score or role == "true")):
            raise AtlasError(f"--column {pair} is not of the form ROLE=NAME. Write it as in --column true=topic.")
        if role not in HEADINGS and not is_score:
            raise AtlasError(f"--column {pair} names no role. The roles are {', '.join(HEADINGS)} and {SCORES}<class>.")
        if role in named:
            raise AtlasError(f"--column gives the role {role} twice. Keep one.")
        named[role] = name
    return named


def column_option(role: str, name: str) -> str:
    """The option that gives a column a role, as it is typed into a shell."""
    return f"--column {shlex.quote(f'{role}={name}')}"


def candidates(role: str, header: Sequence[str], named: Named) -> list[str]:
    """The columns that could have the role. A column that the user names for one role has no other."""
    if role in named:
        return _columns_called(named[role], header)
    taken = {column for name in named.values() for column in _columns_called(name, header)}
    free = [column for column in header if column not in taken]
    usual = [column for column in free if heading(column) in HEADINGS[role]]
    return usual or [column for column in free if heading(column) in _FALLBACK_HEADINGS.get(role, ())]


def _columns_called(name: str, header: Sequence[str]) -> list[str]:
    if not name:
        return []
    exact = [column for column in header if column == name]
    return exact or [column for column in header if column.casefold() == name.casefold()]


def may_have_role(column: str, named: Named) -> bool:
    """Whether a column may hold labels or keys, which have to be read as text."""
    return any(candidates(role, [column], named) for role in HEADINGS)


def column_roles(header: Sequence[str], named: Named, file: str) -> dict[str, str]:
    """The column of each role that the table has, among them the scores that the user names."""
    roles: dict[str, str] = {}
    for role in dict.fromkeys([*HEADINGS, *named]):
        columns = candidates(role, header, named)
        if named.get(role) and not columns:
            raise unknown(f"column in {file} called", named[role], header)
        if len(columns) > 1:
            raise AtlasError(
                f"{file} is ambiguous: the columns {listing(map(repr, columns))} could each be its {role!r} column. "
                f"Name the right one, as in {column_option(role, columns[0])}."
            )
        if columns and columns[0] in roles.values():
            raise AtlasError(f"--column gives {columns[0]!r} two roles. Keep one.")
        if columns:
            roles[role] = columns[0]
    return roles
