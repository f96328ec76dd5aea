"""Putting two sides on equal terms: the same classes, and where they have them the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confusion_atlas.comparing import matching
from confusion_atlas.comparing.mapping import SIDES, Rule, check_rules, in_words, renamed, rules_of_groups
from confusion_atlas.comparing.sides import Side
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions

LEAST_SHARED = 0.5
"""The share of the smaller side that must be on both, for a test of only those pairs to speak for the whole."""
LEAST_AGREEMENT = 0.5
_BY_ID, _BY_ORDER = "by their ids", "by the order of their labels"


@dataclass(frozen=True, eq=False)
class Scored:
    """A side under the common classes. ``index`` numbers its own among them, and ``rows`` are the samples in use."""

    side: Side
    index: np.ndarray
    confusions: Confusions
    rows: np.ndarray | None = None
    true: np.ndarray | None = None
    predicted: np.ndarray | None = None

    @cached_property
    def right(self) -> np.ndarray:
        return np.asarray(self.true == self.predicted)


@dataclass(frozen=True, eq=False)
class Aligned:
    """``before`` and ``after`` have an entry for each seed. Where ``paired``, all their samples go row for row.

    ``unmatched`` are the classes that have samples on one side only. Those samples are left out.
    """

    classes: list[str]
    labels: list[str]
    before: list[Scored]
    after: list[Scored]
    paired: bool
    rules: list[Rule]
    unmatched: list[str]
    notes: list[str]

    @property
    def all(self) -> list[Scored]:
        return [*self.before, *self.after]

    @cached_property
    def own_classes(self) -> np.ndarray:
        """For each common class, the first of the side after that is scored as it, or -1."""
        own = np.full(len(self.classes), -1)
        common, first = np.unique(self.after[0].index, return_index=True)
        own[common] = first
        return own

    @property
    def counted(self) -> bool:
        return all(each.side.frame.confusions.counted for each in self.all)

    def per_side(self, values: np.ndarray) -> list[np.ndarray]:
        """From a value for each pair, or without pairs for each sample of each side in turn."""
        ends = np.cumsum([len(own.right) for own in self.all])[:-1]
        return [values] * len(self.all) if self.paired else np.split(values, ends)

    def within(self, inside: np.ndarray) -> "Aligned":
        """Of only those samples, given as for ``per_side``."""
        kept = [
            _of_rows(own.side, own.index, np.asarray(own.rows)[at], np.asarray(own.true)[at], len(self.classes))
            for own, at in zip(self.all, self.per_side(inside), strict=True)
        ]
        return replace(self, before=kept[: len(self.before)], after=kept[len(self.before) :])


def align(before: Sequence[Side], after: Sequence[Side], rules: Sequence[Rule] | None = None) -> Aligned:
    """Without ``rules``, merged, split and renamed classes are inferred from the samples' two labels."""
    old, new = before[0], after[0]
    if rules is not None:
        check_rules(rules, old.classes, new.classes)
    match, used = _match(old, new, rules)
    sides = [*before, *after]
    names = [renamed(side.classes, used, SIDES[at >= len(before)]) for at, side in enumerate(sides)]
    classes = pd.Index(dict.fromkeys(name for own in [names[len(before)], *names] for name in own), dtype=object)
    indices = [classes.get_indexer(pd.Index(own, dtype=object)) for own in names]
    present = np.stack(
        [
            np.bincount(index, side.frame.confusions.support, len(classes)) > 0
            for side, index in zip(sides, indices, strict=True)
        ]
    )
    shared = present.min(0)
    if shared.sum() < min(2, present.any(0).sum()) or len(classes) < 2:
        raise AtlasError(
            f"The two sides share {shared.sum()} of their classes, too few to compare. Before has "
            f"{listing(old.classes, 3)}; after has {listing(new.classes, 3)}. Give a mapping between them."
        )

    places = None if match.rows is None else _places(before, after, match.rows, used)
    if places is not None:
        scored, notes = _paired(sides, indices, places, shared, len(before), match.how)
        shared = scored[0].confusions.support > 0
    else:
        scored = [_alone(side, index, shared) for side, index in zip(sides, indices, strict=True)]
        why = match.how if match.rows is None else "the seeds do not all have the same samples"
        counted = all(side.frame.confusions.counted for side in sides)
        notes = [f"The samples cannot be paired: {why}. Fisher's test is used, which needs a larger change."] * counted

    unmatched = classes[present.any(0) & ~shared].tolist()
    notes += _mapping_notes(used, rules is None, unmatched, old, new)
    shown = {name: label for side in (old, new) for name, label in zip(side.classes, side.labels, strict=True)}
    labels = [shown.get(name, name) for name in classes]
    return Aligned(
        classes.tolist(),
        labels,
        scored[: len(before)],
        scored[len(before) :],
        places is not None,
        used,
        unmatched,
        notes,
    )


@dataclass(frozen=True)
class _Match:
    """For each sample after, its row before or -1. ``how`` they were matched, or without ``rows`` why not."""

    rows: np.ndarray | None
    how: str


def _match(old: Side, new: Side, given: Sequence[Rule] | None) -> tuple[_Match, list[Rule]]:
    match, names = _candidates(old, new), (old.classes, new.classes)
    if match.rows is not None:
        first, second = old.true[match.rows[match.rows >= 0]], new.true[match.rows >= 0]
        found = [] if given is not None else rules_of_groups(matching.groups_by_samples(first, second, names), *names)
        for rules in [list(given)] if given is not None else [found, []]:
            doubt = _doubt(old, new, first, second, rules, match.how == _BY_ID, given is None)
            if doubt is None:
                return match, rules
        match = _Match(None, doubt or "")
    if given is not None:
        return match, list(given)
    sizes = old.frame.confusions.support, new.frame.confusions.support
    counted = old.frame.confusions.counted and new.frame.confusions.counted
    return match, rules_of_groups(matching.groups_by_counts(*sizes, names) if counted else [], *names)


def _places(before: Sequence[Side], after: Sequence[Side], first: np.ndarray, rules: list[Rule]) -> np.ndarray | None:
    """For each side, the row of each sample after. ``None`` if a further seed has other samples."""
    olds = [first, *(_match(side, after[0], rules)[0].rows for side in before[1:])]
    news = [np.arange(len(first)), *(_match(side, after[0], [])[0].rows for side in after[1:])]
    found = [rows for rows in olds + news if rows is not None]
    return np.stack(found) if len(found) == len(olds + news) else None


def _candidates(old: Side, new: Side) -> _Match:
    if old.samples is None or new.samples is None:
        return _Match(None, f"{(old if old.samples is None else new).name} has only a confusion matrix")
    ids, texts = ([side.column(name) for side in (old, new)] for name in ("id", "text"))
    if old.own_ids and new.own_ids:
        rows = matching.match_rows(*ids)
        if (found := (rows >= 0).sum()) < LEAST_SHARED * min(len(old.true), len(new.true)):
            return _Match(None, f"only {found:,} of their ids are on both sides" if found else "they share no id")
        return _Match(rows, _BY_ID)
    if old.path is not None and old.path == new.path and old.frame.key.split != new.frame.key.split:
        return _Match(None, "they are of different splits")
    if len(old.true) != len(new.true):
        return _Match(None, "they differ in number, and have no ids to be matched by")
    if texts[0] is not None and texts[1] is not None and (texts[0] == texts[1]).sum() < len(new.true) / 2:
        return _Match(None, "their texts differ row by row, and they have no ids to be matched by")
    return _Match(np.arange(len(new.true)), _BY_ORDER)


def _doubt(
    old: Side, new: Side, first: np.ndarray, second: np.ndarray, rules: list[Rule], by_id: bool, inferred: bool
) -> str | None:
    """Why samples with these two labels are not the same ones after all."""
    names = [renamed(side.classes, rules, which) for side, which in zip((old, new), SIDES, strict=True)]
    codes = pd.factorize(pd.Index([*names[0], *names[1]], dtype=object))[0]
    was, now = codes[first], codes[len(old.classes) + second]
    known = np.isin(was, now) & np.isin(now, was)
    collapsed = inferred and bool(rules) and len(np.unique(now[known])) < 2
    if by_id:
        agrees = known.any() and matching.agreement_beyond_chance(was[known], now[known]) >= LEAST_AGREEMENT
        return None if agrees and not collapsed else "equal ids have unrelated labels"
    # Any two test sets that are sorted by class, with classes of one size, look like renamings of each other.
    in_blocks = (np.diff(second) != 0).sum() < len(new.classes)
    kept_names = pd.Index(new.classes).get_indexer(pd.Index(old.classes))[first] == second
    guessed = inferred and bool(rules) and in_blocks and kept_names.mean() < 0.25
    same = known.any() and (was == now)[known].all() and not collapsed and not guessed
    return None if same else "their labels are in another order, and they have no ids to be matched by"


def _paired(
    sides: list[Side], indices: list[np.ndarray], places: np.ndarray, shared: np.ndarray, first_after: int, how: str
) -> tuple[list[Scored], list[str]]:
    """Every side is scored against the labels after."""
    places = places[:, (places >= 0).all(0)]
    labels = np.stack([index[side.true[rows]] for side, index, rows in zip(sides, indices, places, strict=True)])
    everywhere, kept = places.shape[1], shared[labels].all(0)
    if not kept.any():
        raise AtlasError("No sample is on both sides with a class that both have. Give a mapping between the classes.")
    places, true = places[:, kept], labels[first_after, kept]
    scored = [_of_rows(*parts, true, len(shared)) for parts in zip(sides, indices, places, strict=True)]
    notes = [f"{len(true):,} samples are paired {how}, and tested by McNemar's exact test."]
    spare = [len(sides[at].true) - everywhere for at in (0, first_after)]
    if told := [f"{count:,} only {side}" for count, side in zip(spare, SIDES, strict=True) if count]:
        notes.append(f"Samples that are not on both sides are left out: {', '.join(told)}.")
    if relabelled := int((labels[0, kept] != true).sum()):
        notes.append(f"The labels of {relabelled:,} samples differ. Both sides are scored against the labels after.")
    return scored, notes


def _of_rows(side: Side, index: np.ndarray, rows: np.ndarray, true: np.ndarray, classes: int) -> Scored:
    assert side.frame.predicted is not None
    predicted = index[side.frame.predicted[rows]]
    return Scored(side, index, Confusions.of(classes, true, predicted), rows, true, predicted)


def _alone(side: Side, index: np.ndarray, shared: np.ndarray) -> Scored:
    if side.samples is not None:
        rows = np.flatnonzero(shared[index[side.true]])
        return _of_rows(side, index, rows, index[side.true[rows]], len(shared))
    cells = side.frame.confusions
    kept = shared[index[cells.true]]
    return Scored(
        side,
        index,
        Confusions.of(len(shared), index[cells.true[kept]], index[cells.predicted[kept]], cells.count[kept]),
    )


def _mapping_notes(rules: list[Rule], inferred: bool, unmatched: list[str], old: Side, new: Side) -> list[str]:
    notes = []
    if rules:
        was, now = (cells.correct.sum() / cells.count.sum() for cells in (old.frame.confusions, new.frame.confusions))
        source = (
            "The classes differ. Both sides are scored under an inferred"
            if inferred
            else "Both sides are scored under the given"
        )
        notes.append(
            f"{source} mapping: {in_words(rules)}. Each under its own classes, they score {was:.1%} and {now:.1%}."
        )
    if unmatched:
        notes.append(
            f"These classes have no samples on one side, and are left out: {listing(unmatched)}. Predicting one counts "
            "as a mistake. If they were merged or renamed, give a mapping."
        )
    return notes
