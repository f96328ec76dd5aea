"""Every change between two sides, and which of them are regressions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confusion_atlas.comparing import tallies
from confusion_atlas.comparing.alignment import Aligned, align
from confusion_atlas.comparing.mapping import Rule
from confusion_atlas.comparing.sides import Side
from confusion_atlas.comparing.statistics import Tally, detectable_fall, shifts
from confusion_atlas.graphs.significance import LEVEL, false_discovery_rates
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.views import slicing as slices

SHARES = {"overall": 0.5, "classes": 0.3, "slices": 0.1, "slices within classes": 0.05, "confusions": 0.05}
"""Each family's part of the one level that the verdict's one-sided tests share."""
COLUMNS = ["before", "after", "fixed", "broken", "q", "samples", "change", "low", "high", "worse", "regression"]


class Tolerance(NamedTuple):
    """The fall in accuracy that is put up with ``overall``, and in a ``part``: a class or a slice."""

    overall: float = 0.01
    part: float = 0.05

    @classmethod
    def of(cls, given: Any) -> "Tolerance":
        """From one share or two, as numbers or as text such as ``0.02`` or ``1%,10%``."""
        if given is None:
            return cls()
        parts = given.split(",") if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
        try:
            shares = [
                float(text[:-1]) / 100 if (text := str(part).strip()).endswith("%") else float(text) for part in parts
            ]
        except ValueError:
            shares = []
        # "0,05" is one number with a decimal comma, and would read as 0 and 5.
        if not 1 <= len(shares) <= 2 or not all(0 <= share <= 1 for share in shares) or given in ("0,1", "0,01"):
            raise AtlasError(
                f"The tolerance cannot be {given!r}. Give a share from 0 to 1, such as 0.05 or 5% for five points; or "
                "one for the overall accuracy and one for classes and slices, such as 1%,10%."
            )
        return cls(shares[0], shares[-1])


@dataclass(frozen=True, eq=False)
class Changes:
    """The tables have their keys, with classes as indices, and then the ``COLUMNS``, the clearest harm first.

    A row is ``worse`` if it fell significantly at the verdict's level, and a ``regression`` if that also exceeds the
    tolerance. ``detectable`` is the fall of each class that would probably have been found.
    """

    aligned: Aligned
    tolerance: Tolerance
    overall: pd.Series
    classes: pd.DataFrame
    confusions: pd.DataFrame
    slices: pd.DataFrame | None
    detectable: np.ndarray
    columns: pd.DataFrame
    notes: list[str]

    @property
    def regressed(self) -> bool:
        tables = [table for table in (self.classes, self.confusions, self.slices) if table is not None]
        return bool(self.overall["regression"]) or any(table["regression"].any() for table in tables)

    def flipped(
        self, true: Sequence[int] = (), predicted: int | None = None, column: str | None = None, value: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that were broken and those that were fixed: of some classes, and in a slice.

        With ``predicted``, those that came to be taken for that class and those that ceased to be.
        """
        if not self.aligned.paired:
            raise AtlasError("The samples are not paired, so none can be called broken or fixed.")
        old, new = self.aligned.before[0], self.aligned.after[0]
        chosen = np.isin(np.asarray(new.true), true) if len(true) else np.ones(len(new.right), bool)
        if column is not None:
            chosen &= slices.mask(self.columns, column, value)
        was, now = (own.right if predicted is None else own.predicted != predicted for own in (old, new))
        return np.flatnonzero(chosen & was & ~now), np.flatnonzero(chosen & ~was & now)


def changes(
    before: Sequence[Side],
    after: Sequence[Side],
    rules: Sequence[Rule] | None = None,
    tolerance: Any = None,
    within: tuple[str, str] | None = None,
) -> Changes:
    """Each side is a model's predictions, followed by those of further seeds. ``within`` is a column and a value."""
    allowed = Tolerance.of(tolerance)
    if twice := [old for old in before for new in after if old.is_(new)]:
        raise AtlasError(f"Both sides are {twice[0].name}. Choose another run, epoch or layer for one of them.")
    aligned = align(before, after, rules)
    columns, unused = tallies.shared_columns(aligned)
    if within is not None:
        if within[0] not in columns:
            raise AtlasError(f"The two sides cannot both be cut down by {within[0]}. Choose all samples.")
        inside = slices.mask(columns, *within)
        aligned, columns = aligned.within(inside), columns[inside].reset_index(drop=True)
        unused.append(f"Only the {len(aligned.after[0].right):,} samples in the chosen slice are compared.")
    by_class = tallies.by_class(aligned)
    present = np.flatnonzero(by_class.comparable)
    if not len(present):
        raise AtlasError("No class has samples of this slice on both sides. Choose another.")
    by_class = by_class.take(present)
    total, notes = tallies.overall(by_class, aligned.paired or not aligned.counted)

    overall = _tested(pd.DataFrame(index=[0]), total, aligned, "overall", allowed.overall).iloc[0]
    classes = _tested(pd.DataFrame({"class": present}), by_class, aligned, "classes", allowed.part)
    confusions = _tested(*tallies.by_confusion(aligned), aligned, "confusions", allowed.part)
    # Mistakes that only moved from one wrong class to another have made nothing worse.
    fall = -classes.set_index("class")["change"].reindex(confusions["true"]).to_numpy()
    confusions["worse"] &= fall > 0
    confusions["regression"] &= _beyond(fall, allowed.part)
    sliced = _slices(aligned, columns, allowed.part)
    level = LEVEL * SHARES["classes"] / len(present)
    detectable = detectable_fall(by_class, level, True) if aligned.counted else np.full(len(present), np.inf)
    notes = [*aligned.notes, *unused, *notes, _scope(aligned)]
    return Changes(aligned, allowed, overall, classes, _ordered(confusions), sliced, detectable, columns, notes)


def _slices(aligned: Aligned, columns: pd.DataFrame, tolerance: float) -> pd.DataFrame | None:
    """Within a class, only the slices that changed significantly are listed."""
    if (found := tallies.by_slice(aligned, columns)) is None:
        return None
    keys, tally = found
    across, inside = (
        _tested(keys.iloc[at], tally.take(at), aligned, family, tolerance)
        for family, at in (
            ("slices", np.flatnonzero(keys["class"] == ALL_CLASSES)),
            ("slices within classes", np.flatnonzero(keys["class"] != ALL_CLASSES)),
        )
    )
    return _ordered(pd.concat([across, inside[inside["q"] <= LEVEL]]))


def _tested(keys: pd.DataFrame, tally: Tally, aligned: Aligned, family: str, tolerance: float) -> pd.DataFrame:
    """For confusions a rise is the harm, and a sample that enters one counts as broken."""
    errors, nothing = family == "confusions", np.full(len(keys), np.nan)
    if aligned.counted:
        found = shifts(tally, disjoint=family in ("classes", "confusions"))
        before, after, low, high = found.before, found.after, found.low, found.high
        # A confusion whose count allows no significant result is no test (Tarone 1990).
        tested = tally.moves >= (tallies.FEWEST_MOVES if errors else 0)
        harm = found.rise if errors else found.fall
        q, q_of_harm = np.ones((2, len(keys)))
        q[tested], q_of_harm[tested] = (false_discovery_rates(p[tested], tested.sum()) for p in (found.p, harm))
    else:
        before, after = (tally.before / tally.of_before).mean(0), (tally.after / tally.of_after).mean(0)
        low = high = q = q_of_harm = harm = nothing
    flips = [pd.array(nothing if own is None else np.rint(own), "Int64") for own in (tally.gained, tally.lost)]
    fixed, broken = flips[::-1] if errors else flips
    samples = pd.array(np.rint(tally.of_after.mean(0)) if aligned.counted else nothing, "Int64")
    loss, worse = (after - before if errors else before - after), q_of_harm <= LEVEL * SHARES[family]
    values = [
        before,
        after,
        fixed,
        broken,
        q,
        samples,
        after - before,
        low,
        high,
        worse,
        worse & _beyond(loss, tolerance),
    ]
    table = keys.assign(**dict(zip(COLUMNS, values, strict=True)), harm=harm, loss=loss)
    return _ordered(table)


def _ordered(table: pd.DataFrame) -> pd.DataFrame:
    order = {"regression": False, "harm": True, "loss": False}
    return table.sort_values(list(order), ascending=list(order.values()), ignore_index=True)


def _beyond(loss: np.ndarray, tolerance: float) -> np.ndarray:
    return loss > tolerance + 1e-9


def _scope(aligned: Aligned) -> str:
    seeds = len(aligned.before), len(aligned.after)
    if not aligned.counted:
        return "A matrix of row fractions has no counts, so nothing is tested, and the score is the mean recall."
    if max(seeds) > 1:
        return (
            f"The figures are means over training seeds ({seeds[0]} before, {seeds[1]} after), and a change must also "
            "stand out from their spread. The samples shown are those of each side's first."
        )
    return "The tests allow for the choice of samples, not for the luck of one training. For that, give several seeds."
