"""What a team asks of a new model: a metric, tolerances, floors on recall, and which samples belong together."""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from confusion_atlas.values.errors import AtlasError, unknown

METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "cost": "cost per 100 samples",
}
"""Each metric's name in a policy, and in a sentence."""

_KEYS = ("metric", "tolerance", "group", "floors", "costs")
_COST_KEYS = ("true", "predicted", "cost")
_DECIMAL_COMMA = re.compile(r"\s*\d+\s*,\s*\d+\s*%?\s*")


class Tolerance(NamedTuple):
    """The fall that is put up with in the ``overall`` metric, and in a ``part``: a class or a slice."""

    overall: float = 0.01
    part: float = 0.05

    @classmethod
    def of(cls, given: Any) -> "Tolerance":
        """The tolerance in one share or two, as numbers or as text such as ``0.02`` or ``1%,10%``."""
        if given is None:
            return cls()
        if isinstance(given, cls):
            return given
        if isinstance(given, str) and _DECIMAL_COMMA.fullmatch(given):
            raise AtlasError(
                f"The tolerance {given!r} is ambiguous: its comma may be a decimal one, or part two numbers. Write a "
                "decimal point and a percent sign, as in 0.1%, or two tolerances, as in 1%,5%."
            )
        parts = given.split(",") if isinstance(given, str) else given
        if not isinstance(parts, list | tuple):
            parts = [parts]
        shares = [_tolerated_share(part) for part in parts]
        if len(shares) not in (1, 2) or not all(0 <= share <= 1 for share in shares):
            raise AtlasError(
                f"The tolerance cannot be {given!r}. Give a share, such as 0.05 or 5% for five points; or one for the "
                "overall metric and one for classes and slices, such as 1%,10%."
            )
        return cls(shares[0], shares[-1])


@dataclass(frozen=True)
class Policy:
    """``floors`` is the least recall of some classes. ``costs`` is by true and predicted class; other errors cost 1.

    ``group`` names the column whose values are the independent units.
    """

    metric: str = "accuracy"
    tolerance: Tolerance = field(default_factory=Tolerance)
    group: str | None = None
    floors: Mapping[str, float] = field(default_factory=dict)
    costs: Mapping[tuple[str, str], float] = field(default_factory=dict)
    allow_missing: bool = False


def read_policy(source: Path | Mapping[str, Any]) -> Policy:
    """The policy in a TOML file, or in a dict of the same form. Its classes are checked once the sides are known."""
    if not isinstance(source, Path):
        return _policy_of(source)
    try:
        return _policy_of(tomllib.loads(source.read_text("utf-8-sig")))
    except OSError as error:
        raise AtlasError(f"The policy {source} cannot be read: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AtlasError(f"The policy {source.name} is not TOML in UTF-8: {error}.") from error
    except AtlasError as error:
        raise AtlasError(f"{source.name}: {error}") from None


def _policy_of(document: Mapping[str, Any]) -> Policy:
    for key in document:
        if key not in _KEYS:
            raise unknown("key of a policy called", key, _KEYS)
    costs = _costs(document.get("costs", []))
    metric = document.get("metric", "cost" if costs else "accuracy")
    if not isinstance(metric, str) or metric not in METRICS:
        raise unknown("metric called", metric, METRICS)
    group = document.get("group")
    if group is not None and not isinstance(group, str):
        raise AtlasError(f'The group cannot be {group!r}. Name one column, as in group = "patient".')
    return Policy(metric, Tolerance.of(document.get("tolerance")), group, _floors(document.get("floors", {})), costs)


def _floors(table: Any) -> dict[str, float]:
    if not isinstance(table, Mapping):
        raise AtlasError("The floors are a table: a line [floors], and then lines such as fraud = 0.75.")
    floors = {}
    for name, given in table.items():
        floors[str(name)] = _share(given)
        if not 0 <= floors[str(name)] <= 1:
            raise AtlasError(
                f'The floor of {name!r} cannot be {given!r}. Give a recall such as 0.75 or "75%", and put a name that '
                "has a dot in quotes. The keys metric, tolerance and group go above [floors]."
            )
    return floors


def _costs(entries: Any) -> dict[tuple[str, str], float]:
    form = "Each cost is a [[costs]] table with the keys true, predicted and cost."
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping) for entry in entries):
        raise AtlasError(form)
    costs: dict[tuple[str, str], float] = {}
    for entry in entries:
        if set(entry) != set(_COST_KEYS):
            raise AtlasError(f"{form} One has: {', '.join(map(str, entry)) or 'none'}.")
        true, predicted, cost = str(entry["true"]), str(entry["predicted"]), entry["cost"]
        subject = f"The cost of taking {true!r} for {predicted!r}"
        if isinstance(cost, bool) or not isinstance(cost, int | float) or not 0 <= cost < math.inf:
            raise AtlasError(f"{subject} cannot be {cost!r}. Give a number from 0 up.")
        if true == predicted:
            raise AtlasError(f"{subject} is that of no error. Remove it.")
        if (true, predicted) in costs:
            raise AtlasError(f"{subject} is given twice. Keep one.")
        costs[true, predicted] = float(cost)
    return costs


def _share(given: Any) -> float:
    """The number in ``0.05`` or ``5%``. NaN if it is neither."""
    text = str(given).strip()
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan


def _tolerated_share(given: Any) -> float:
    """As ``_share``. But a bare 1 is more likely one point than a tolerance that lets everything pass."""
    share = _share(given)
    if 1 <= share <= 100 and not str(given).strip().endswith("%"):
        raise AtlasError(
            f"The tolerance {given!r} is ambiguous: it may be in points, or a share. Write {share:g}% for "
            f"{share:g} in 100, or 0.1% for a tenth of a point."
        )
    return share
