"""Counting hits by class, by confusion and by slice, on both sides."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.statistics import Tally
from confusion_atlas.slices.search import ALL_CLASSES
from confusion_atlas.values.errors import listing
from confusion_atlas.views.slicing import FEWEST_SAMPLES, Slicing, cut

FEWEST_MOVES = 6
"""With fewer samples that changed, no exact test reaches 5%."""
MOST_SLICED_CELLS = 5_000_000
_OUTCOME = re.compile(
    r"(?i)(^|[\W_])(loss|correct|wrong|error|score|prob\w*|conf(idence)?|margin|entropy|logit)s?($|[\W_])"
)


def _tally(
    aligned: Aligned,
    counts: Callable[[Scored], tuple[np.ndarray, np.ndarray]],
    gains: Callable[[Scored, Scored], np.ndarray],
) -> Tally:
    """``counts`` gives a side's hits and sizes, and ``gains`` the hits of a second side that the first lacks."""
    parts = [
        np.stack(part).astype(float)
        for side in (aligned.before, aligned.after)
        for part in zip(*map(counts, side), strict=True)
    ]
    tally = Tally(*parts)
    if not aligned.paired:
        return tally
    gained = np.mean([gains(old, new) for old in aligned.before for new in aligned.after], axis=0)
    return replace(tally, gained=gained, lost=gained - tally.after.mean(0) + tally.before.mean(0))


def by_class(aligned: Aligned) -> Tally:
    return _tally(
        aligned,
        lambda own: (own.confusions.correct, own.confusions.support),
        lambda old, new: np.bincount(np.asarray(new.true), new.right & ~old.right, len(aligned.classes)),
    )


def overall(classes: Tally, paired: bool) -> tuple[Tally, list[str]]:
    """Test sets that differ in their mix of classes are compared at the mix after: an easier mix is no gain."""
    total = Tally.joined([classes], lambda parts: parts[0].sum(-1, keepdims=True))
    sizes = np.stack([classes.of_before.mean(0), classes.of_after.mean(0)])
    if paired or sizes.shape[1] < 2 or scipy.stats.chi2_contingency(sizes).pvalue > 0.001:
        return total, []
    shares = sizes[1] / sizes[1].sum()
    accuracy = (classes.before / classes.of_before * shares).sum(1, keepdims=True)
    effective = 1 / (shares**2 / classes.of_before).sum(1, keepdims=True)
    note = (
        "The two test sets differ in their mix of classes, so accuracy before is weighted to the mix after. "
        f"As it stands it is {(total.before / total.of_before).mean():.1%}."
    )
    return replace(total, before=accuracy * effective, of_before=effective), [note]


def by_confusion(aligned: Aligned) -> tuple[pd.DataFrame, Tally]:
    """Every confusion that either side has. A hit is a sample in the cell."""
    size = len(aligned.classes)
    cells = np.unique(
        np.concatenate([(c.true * size + c.predicted)[c.errors] for c in (own.confusions for own in aligned.all)])
    )

    def totals(true: Any, predicted: Any, weights: np.ndarray) -> np.ndarray:
        wrong = true != predicted
        return np.bincount(np.searchsorted(cells, (true * size + predicted)[wrong]), weights[wrong], len(cells))

    tally = _tally(
        aligned,
        lambda own: (
            totals(own.confusions.true, own.confusions.predicted, own.confusions.count),
            own.confusions.support[cells // size],
        ),
        lambda old, new: totals(new.true, new.predicted, np.asarray(new.predicted != old.predicted)),
    )
    kept = np.flatnonzero(tally.comparable)
    return pd.DataFrame({"true": cells[kept] // size, "predicted": cells[kept] % size}), tally.take(kept)


def shared_columns(aligned: Aligned) -> tuple[pd.DataFrame, list[str]]:
    """The columns to slice by: a row for each pair, or without pairs for each sample of each side in turn."""
    if any(own.rows is None for own in aligned.all):
        return pd.DataFrame(), []

    def table(own: Scored, images: bool) -> pd.DataFrame:
        return own.side.metadata(images).iloc[np.asarray(own.rows)].reset_index(drop=True)

    if aligned.paired:
        new = table(aligned.after[0], True)
        old = table(aligned.before[0], not aligned.after[0].side.has_images)
        both = new.columns.intersection(old.columns)
        outputs = [name for name in both if not _alike(old[name], new[name])]
        columns = new.join(old.drop(columns=both))
        outputs += [name for name in columns.columns.difference(both) if _OUTCOME.search(name)]
    else:
        parts = [table(own, all(each.side.has_images for each in aligned.all)) for own in aligned.all]
        columns = pd.concat(parts, join="inner", ignore_index=True)
        outputs = [name for name in columns if _OUTCOME.search(name)]
    # A model's own loss or confidence picks out that model's mistakes, so the other would always look better there.
    note = f"These columns seem to describe a model and not the samples, and are not sliced: {listing(outputs)}."
    return columns.drop(columns=outputs), [note] * bool(outputs)


def _alike(old: pd.Series, new: pd.Series) -> bool:
    known = old.notna() & new.notna()
    if old.dtype.kind in "iuf" and new.dtype.kind in "iuf":
        same = np.isclose(old[known].astype(float), new[known].astype(float), rtol=1e-4, atol=0)
    else:
        same = old[known].astype(str).to_numpy() == new[known].astype(str).to_numpy()
    return bool((~same).sum() <= 0.01 * len(same))


def by_slice(aligned: Aligned, columns: pd.DataFrame) -> tuple[pd.DataFrame, Tally] | None:
    """Each slice over all classes, and within each class in which enough changed for a test."""
    slicings = cut(columns).columns
    if not slicings:
        return None
    within = sum(len(each.values) for each in slicings) * len(aligned.classes) <= MOST_SLICED_CELLS
    keys, tallies = zip(*(_of_column(aligned, slicing, within) for slicing in slicings), strict=True)
    return pd.concat(keys, ignore_index=True), Tally.joined(tallies, lambda parts: np.concatenate(parts, -1))


def _of_column(aligned: Aligned, slicing: Slicing, within: bool) -> tuple[pd.DataFrame, Tally]:
    size = len(aligned.classes) if within else 1
    cells = aligned.per_side(slicing.cell)
    slicing_of = {own: replace(slicing, cell=cell) for own, cell in zip(aligned.all, cells, strict=True)}

    def totals(own: Scored, weights: np.ndarray | None) -> np.ndarray:
        """For each slice, all classes and then each."""
        each = slicing_of[own].totals(weights, np.asarray(own.true) if within else 0, size)
        return np.column_stack([each.sum(1), each]).ravel()

    tally = _tally(
        aligned,
        lambda own: (totals(own, own.right), totals(own, None)),
        lambda old, new: totals(new, new.right & ~old.right),
    )
    at, own = np.divmod(np.arange(tally.after.shape[1]), size + 1)
    own, samples = own + ALL_CLASSES, tally.of_after[0]
    # A slice that holds all of a class, or nothing else, says the same as another row.
    part = (samples < aligned.after[0].confusions.support[own]) & (samples < samples[at * (size + 1)])
    testable = part & (samples >= FEWEST_SAMPLES) & (tally.moves >= FEWEST_MOVES)
    kept = np.flatnonzero(tally.comparable & ((own == ALL_CLASSES) | testable))
    values = np.array(slicing.values, dtype=object)
    return pd.DataFrame({"column": slicing.column, "value": values[at[kept]], "class": own[kept]}), tally.take(kept)
