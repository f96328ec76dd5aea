"""The samples and classes that the baseline has and the candidate lacks."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.matching import match_rows
from confusion_atlas.comparing.sides import Side


@dataclass(frozen=True)
class Missing:
    """The candidate lacks ``samples`` of the baseline's ``baseline_samples``, and all samples of ``classes``.

    Where the samples are not ``matched`` one by one, their number is a lower bound and ``ids`` is empty.
    """

    samples: int
    baseline_samples: int
    matched: bool
    ids: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.samples or self.classes)


def find_missing(aligned: Aligned) -> Missing:
    """What is missing under the mapping. With several seeds, it is the largest lack of one of them."""
    pairs = [(aligned.before[0], new) for new in aligned.after]
    pairs += [(old, aligned.after[0]) for old in aligned.before[1:]]
    worst = max((_missing_samples(old, new, aligned) for old, new in pairs), key=lambda missing: missing.samples)
    in_baseline = np.any([seed.whole_side().support > 0 for seed in aligned.before], axis=0)
    in_candidate = np.all([seed.whole_side().support > 0 for seed in aligned.after], axis=0)
    return replace(worst, classes=[aligned.labels[index] for index in np.flatnonzero(in_baseline & ~in_candidate)])


def _missing_samples(old: Scored, new: Scored, aligned: Aligned) -> Missing:
    if not aligned.counted:
        return Missing(0, 0, matched=False)
    old_support, new_support = old.whole_side().support, new.whole_side().support
    total = int(old_support.sum())
    if aligned.paired and len(old.rows) == total:
        return Missing(0, total, matched=True)

    shortfall = int(np.maximum(old_support - new_support, 0).sum())
    if old.side.own_ids and new.side.own_ids:
        ids = _missing_ids(old.side, new.side)
        # Equal ids that could not be paired are no evidence that the samples are there.
        if aligned.paired or len(ids) >= max(shortfall, 1):
            return Missing(len(ids), total, matched=True, ids=ids)
    elif aligned.paired:
        return Missing(0, total, matched=True)  # paired by position, so the sides are equally long
    return Missing(max(shortfall, _missing_texts(old.side, new.side)), total, matched=False)


def _missing_ids(old: Side, new: Side) -> list[str]:
    old_ids = old.column("id")
    assert old_ids is not None
    absent = np.setdiff1d(np.arange(len(old_ids)), match_rows(old_ids, new.column("id")))
    return old_ids.iloc[absent].fillna("").tolist()


def _missing_texts(old: Side, new: Side) -> int:
    """How many of the baseline's texts the candidate lacks. It is 0 unless both have texts."""
    old_texts, new_texts = old.column("text"), new.column("text")
    if old_texts is None or new_texts is None:
        return 0
    surplus: pd.Series = old_texts.value_counts().sub(new_texts.value_counts(), fill_value=0)
    return int(surplus.clip(lower=0).sum())
