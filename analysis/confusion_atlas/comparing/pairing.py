"""Whether two sides hold the same samples, row for row, and under which mapping of their classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from confusion_atlas.comparing import matching
from confusion_atlas.comparing.mapping import AFTER, BEFORE, Renaming, mapping_of_matches, renamed
from confusion_atlas.comparing.sides import Side

MIN_SHARED = 0.5
"""The share of the smaller side that must be on both, for a test of only those pairs to speak for the whole."""
MIN_KAPPA = 0.5
"""Halfway between the labels of unrelated samples (0) and those of the same samples (1)."""
MIN_KEPT_NAMES = 0.25
"""In rows sorted by class, the share that must keep its label's name for the rest to be taken as renamed."""

_BY_ID = "by their ids"
_BY_ORDER = "by the order of their labels"


@dataclass(frozen=True)
class Pairing:
    """``rows`` has, for each sample after, its row before or -1. It is ``None`` where nothing can be paired.

    ``reason`` says how the samples were paired, or why they were not.
    """

    rows: np.ndarray | None
    reason: str


def pair_samples(old: Side, new: Side, given: Sequence[Renaming] | None) -> tuple[Pairing, list[Renaming]]:
    """The pairing and the mapping. Unless a mapping is ``given``, it is inferred from the labels."""
    pairing = _candidate_pairing(old, new)
    if pairing.rows is not None:
        old_true = old.true[pairing.rows[pairing.rows >= 0]]
        new_true = new.true[pairing.rows >= 0]
        if given is None:
            matches = matching.match_classes_by_samples(old_true, new_true, old.classes, new.classes)
            mappings = [mapping_of_matches(matches, old.classes, new.classes), []]
        else:
            mappings = [list(given)]
        by_id = pairing.reason == _BY_ID
        for mapping in mappings:
            if _labels_agree(old, new, old_true, new_true, mapping, by_id, inferred=given is None and bool(mapping)):
                return pairing, mapping
        in_other_order = "their labels are in another order, and they have no ids to be matched by"
        pairing = Pairing(None, "equal ids have unrelated labels" if by_id else in_other_order)
    return pairing, _mapping_from_sizes(old, new) if given is None else list(given)


def _candidate_pairing(old: Side, new: Side) -> Pairing:
    """The pairing by ids or else by position, before the labels have been looked at."""
    for side in (old, new):
        if side.samples is None:
            return Pairing(None, f"{side.name} has only a confusion matrix")
    if old.own_ids and new.own_ids:
        rows = matching.match_rows(old.column("id"), new.column("id"))
        shared = (rows >= 0).sum()
        if shared < MIN_SHARED * min(len(old.true), len(new.true)):
            return Pairing(None, f"only {shared:,} of their ids are on both sides" if shared else "they share no id")
        return Pairing(rows, _BY_ID)
    if old.path is not None and old.path == new.path and old.frame.key.split != new.frame.key.split:
        return Pairing(None, "they are of different splits")
    if len(old.true) != len(new.true):
        return Pairing(None, "they differ in number, and have no ids to be matched by")
    old_texts, new_texts = old.column("text"), new.column("text")
    if old_texts is not None and new_texts is not None and (old_texts == new_texts).sum() < MIN_SHARED * len(new.true):
        return Pairing(None, "their texts differ row by row, and they have no ids to be matched by")
    return Pairing(np.arange(len(new.true)), _BY_ORDER)


def _labels_agree(
    old: Side,
    new: Side,
    old_true: np.ndarray,
    new_true: np.ndarray,
    mapping: list[Renaming],
    by_id: bool,
    inferred: bool,
) -> bool:
    """Whether the two labels of each pair, under the mapping, show that they are the same samples."""
    scored_as = renamed(old.classes, mapping, BEFORE) + renamed(new.classes, mapping, AFTER)
    codes = pd.factorize(pd.Index(scored_as, dtype=object))[0]
    before = codes[old_true]
    after = codes[len(old.classes) + new_true]
    comparable = np.isin(before, after) & np.isin(after, before)
    before, after = before[comparable], after[comparable]
    if not comparable.any():
        return False
    if inferred and len(np.unique(after)) < 2:  # any two labellings agree once all their classes are merged
        return False
    if by_id:
        return matching.cohens_kappa(before, after) >= MIN_KAPPA
    if inferred and _are_renamed_blocks(old, new, old_true, new_true):
        return False
    return bool((before == after).all())


def _are_renamed_blocks(old: Side, new: Side, old_true: np.ndarray, new_true: np.ndarray) -> bool:
    """Any two test sets that are sorted by class, with classes of one size, look like renamings of each other."""
    sorted_by_class = np.count_nonzero(np.diff(new_true)) < len(new.classes)
    namesake = pd.Index(new.classes).get_indexer(pd.Index(old.classes))
    return bool(sorted_by_class and (namesake[old_true] == new_true).mean() < MIN_KEPT_NAMES)


def _mapping_from_sizes(old: Side, new: Side) -> list[Renaming]:
    before, after = old.frame.confusions, new.frame.confusions
    if not (before.counted and after.counted):
        return []
    matches = matching.match_classes_by_counts(before.support, after.support, old.classes, new.classes)
    return mapping_of_matches(matches, old.classes, new.classes)
