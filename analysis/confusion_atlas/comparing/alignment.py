"""Putting two sides on equal terms: the same classes, and where they have them the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from confusion_atlas.comparing.mapping import AFTER, BEFORE, Renaming, check_mapping, mapping_in_words, renamed
from confusion_atlas.comparing.pairing import Pairing, pair_samples
from confusion_atlas.comparing.sides import Side
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import Confusions


class Compared(NamedTuple):
    """The samples of a side that are compared: their rows in its table, and their classes among the common ones."""

    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Scored:
    """A side under the common classes. ``common_class`` has the index among them of each of the side's own.

    A side that is only a confusion matrix has no ``compared`` samples, and none of the properties that need them.
    """

    side: Side
    common_class: np.ndarray
    confusions: Confusions
    compared: Compared | None = None

    @property
    def rows(self) -> np.ndarray:
        assert self.compared is not None
        return self.compared.rows

    @property
    def true(self) -> np.ndarray:
        assert self.compared is not None
        return self.compared.true

    @property
    def predicted(self) -> np.ndarray:
        assert self.compared is not None
        return self.compared.predicted

    @cached_property
    def correct(self) -> np.ndarray:
        return np.asarray(self.true == self.predicted)

    def whole_side(self) -> Confusions:
        """The confusions of all the side's samples, whether they are compared or not."""
        cells = self.side.frame.confusions
        true, predicted = self.common_class[cells.true], self.common_class[cells.predicted]
        return Confusions.of(self.confusions.classes, true, predicted, cells.count)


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
    mapping: list[Renaming]
    unmatched: list[str]
    notes: list[str]

    @property
    def seeds(self) -> list[Scored]:
        """Those before, and then those after."""
        return [*self.before, *self.after]

    @cached_property
    def class_after(self) -> np.ndarray:
        """For each common class, the first class of the side after that is scored as it, or -1."""
        classes = np.full(len(self.classes), -1)
        common, first = np.unique(self.after[0].common_class, return_index=True)
        classes[common] = first
        return classes

    @property
    def counted(self) -> bool:
        """False where a side has row fractions in the place of counts."""
        return all(seed.side.frame.confusions.counted for seed in self.seeds)

    @property
    def has_samples(self) -> bool:
        return all(seed.compared is not None for seed in self.seeds)

    def per_seed(self, values: np.ndarray) -> dict[Scored, np.ndarray]:
        """Each seed's part of ``values``, which has one for each pair, or without pairs for each seed's samples."""
        if self.paired:
            return dict.fromkeys(self.seeds, values)
        ends = np.cumsum([len(seed.rows) for seed in self.seeds])
        return dict(zip(self.seeds, np.split(values, ends[:-1]), strict=True))

    def within(self, inside: np.ndarray) -> "Aligned":
        """The alignment of only some samples. The mask ``inside`` is laid out as for ``per_seed``."""
        seeds = [
            _score_rows(seed.side, seed.common_class, seed.rows[mask], seed.true[mask], len(self.classes))
            for seed, mask in self.per_seed(inside).items()
        ]
        return replace(self, before=seeds[: len(self.before)], after=seeds[len(self.before) :])


def align(before: Sequence[Side], after: Sequence[Side], given: Sequence[Renaming] | None = None) -> Aligned:
    """The seeds of both sides under common classes. Unless a mapping is ``given``, it is inferred from the labels."""
    old, new = before[0], after[0]
    if given is not None:
        check_mapping(given, old.classes, new.classes)
    pairing, mapping = pair_samples(old, new, given)

    sides = [*before, *after]
    classes, indices = _common_classes(before, after, mapping)
    has_class = np.zeros((len(sides), len(classes)), bool)
    for position, (side, index) in enumerate(zip(sides, indices, strict=True)):
        has_class[position, index[side.frame.confusions.support > 0]] = True
    shared = np.asarray(has_class.all(axis=0))
    if shared.sum() < min(2, has_class.any(axis=0).sum()) or len(classes) < 2:
        raise _too_few_classes(classes, has_class[0], has_class[len(before)], int(shared.sum()))

    rows = _rows_of_pairs(before, after, pairing, mapping)
    if rows is None:
        seeds = [_score_unpaired(side, index, shared) for side, index in zip(sides, indices, strict=True)]
        reason = pairing.reason if pairing.rows is None else "the seeds do not all have the same samples"
        notes = []
        if all(side.frame.confusions.counted for side in sides):
            notes.append(f"The samples cannot be paired: {reason}. Fisher's test is used, which needs a larger change.")
    else:
        seeds = _score_pairs(sides, indices, rows, shared, len(before))
        shared = seeds[0].confusions.support > 0
        notes = _pairing_notes(seeds[0], seeds[len(before)], rows.shape[1], pairing.reason)

    unmatched = [classes[index] for index in np.flatnonzero(has_class.any(axis=0) & ~shared)]
    label_of = dict(zip(old.classes + new.classes, old.labels + new.labels, strict=True))
    return Aligned(
        classes=classes,
        labels=[label_of.get(name, name) for name in classes],
        before=seeds[: len(before)],
        after=seeds[len(before) :],
        paired=rows is not None,
        mapping=mapping,
        unmatched=unmatched,
        notes=notes + _mapping_notes(mapping, given is None, unmatched, old, new),
    )


def _common_classes(
    before: Sequence[Side], after: Sequence[Side], mapping: list[Renaming]
) -> tuple[list[str], list[np.ndarray]]:
    """The classes of all seeds, in the order after, and for each seed the index among them of its own."""
    old_names = [renamed(side.classes, mapping, BEFORE) for side in before]
    new_names = [renamed(side.classes, mapping, AFTER) for side in after]
    position: dict[str, int] = {}
    for names in [new_names[0], *old_names, *new_names]:
        for name in names:
            position.setdefault(name, len(position))
    return list(position), [np.array([position[name] for name in names]) for names in old_names + new_names]


def _too_few_classes(classes: list[str], before: np.ndarray, after: np.ndarray, shared: int) -> AtlasError:
    names = np.array(classes, dtype=object)
    lacking = names[before & ~after]
    lack = f" The candidate has no samples of {listing(lacking)}." if len(lacking) else ""
    return AtlasError(
        f"The two sides share {shared} of their classes, too few to compare.{lack} It has {listing(names[after], 3)}. "
        "Evaluate it on all samples, or give a mapping between the classes."
    )


def _rows_of_pairs(
    before: Sequence[Side], after: Sequence[Side], pairing: Pairing, mapping: list[Renaming]
) -> np.ndarray | None:
    """Each seed's row of the samples that all have, shaped (seeds, pairs). ``None`` if a seed cannot be paired."""
    if pairing.rows is None:
        return None
    candidates: list[np.ndarray | None] = [pairing.rows]
    candidates += [pair_samples(side, after[0], mapping)[0].rows for side in before[1:]]
    candidates.append(np.arange(len(pairing.rows)))
    candidates += [pair_samples(side, after[0], [])[0].rows for side in after[1:]]
    paired = [rows for rows in candidates if rows is not None]
    if len(paired) < len(candidates):
        return None
    stacked = np.stack(paired)
    return stacked[:, (stacked >= 0).all(axis=0)]


def _score_pairs(
    sides: list[Side], indices: list[np.ndarray], rows: np.ndarray, shared: np.ndarray, first_after: int
) -> list[Scored]:
    """Every seed, scored against the labels after, on the pairs whose classes all have."""
    seeds = list(zip(sides, indices, rows, strict=True))
    labels = np.stack([index[side.true[seed_rows]] for side, index, seed_rows in seeds])
    kept = shared[labels].all(axis=0)
    if not kept.any():
        raise AtlasError("No sample is on both sides with a class that both have. Give a mapping between the classes.")
    true = labels[first_after, kept]
    return [_score_rows(side, index, seed_rows[kept], true, len(shared)) for side, index, seed_rows in seeds]


def _score_rows(side: Side, index: np.ndarray, rows: np.ndarray, true: np.ndarray, class_count: int) -> Scored:
    assert side.frame.predicted is not None
    predicted = index[side.frame.predicted[rows]]
    return Scored(side, index, Confusions.of(class_count, true, predicted), Compared(rows, true, predicted))


def _score_unpaired(side: Side, index: np.ndarray, shared: np.ndarray) -> Scored:
    """A seed on its own samples of the ``shared`` classes."""
    if side.samples is not None:
        rows = np.flatnonzero(shared[index[side.true]])
        return _score_rows(side, index, rows, index[side.true[rows]], len(shared))
    cells = side.frame.confusions
    kept = shared[index[cells.true]]
    true, predicted = index[cells.true[kept]], index[cells.predicted[kept]]
    return Scored(side, index, Confusions.of(len(shared), true, predicted, cells.count[kept]))


def _pairing_notes(old: Scored, new: Scored, on_all_seeds: int, how: str) -> list[str]:
    notes = [f"{len(new.rows):,} samples are paired {how}, and tested by McNemar's exact test."]
    unpaired = {BEFORE: len(old.side.true) - on_all_seeds, AFTER: len(new.side.true) - on_all_seeds}
    if counts := [f"{count:,} only {side}" for side, count in unpaired.items() if count]:
        notes.append(f"Samples that are not on both sides are left out: {', '.join(counts)}.")
    if relabelled := np.count_nonzero(old.common_class[old.side.true[old.rows]] != new.true):
        notes.append(f"The labels of {relabelled:,} samples differ. Both sides are scored against the labels after.")
    return notes


def _mapping_notes(mapping: list[Renaming], inferred: bool, unmatched: list[str], old: Side, new: Side) -> list[str]:
    def accuracy(side: Side) -> float:
        return float(side.frame.confusions.correct.sum() / side.frame.confusions.count.sum())

    notes = []
    if mapping:
        source = "an inferred" if inferred else "the given"
        notes.append(
            f"Both sides are scored under {source} mapping: {mapping_in_words(mapping)}. "
            f"Each under its own classes, they score {accuracy(old):.1%} and {accuracy(new):.1%}."
        )
    if unmatched:
        notes.append(
            f"These classes have no samples on one side, and are left out: {listing(unmatched)}. Predicting one counts "
            "as a mistake. If they were merged or renamed, give a mapping."
        )
    return notes
