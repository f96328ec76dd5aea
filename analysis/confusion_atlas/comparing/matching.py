"""Which ids of two evaluations are the same, and which of their classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

MIN_MOVED_SAMPLES = 3
"""Samples that must pass from one class to another, both of which live on, to count as more than relabelling."""


class ClassMatch(NamedTuple):
    """The indices of classes before and of classes after that together hold the same samples."""

    before: list[int]
    after: list[int]


def match_rows(before: pd.Series, after: pd.Series) -> np.ndarray:
    """For each id of ``after``, its row in ``before`` or -1.

    Repeats of an id match in their order. What is left is matched by file name where that is unique, since merging
    class folders changes the paths.
    """
    if before.equals(after):
        return np.arange(len(after))
    codes = pd.Series(pd.factorize(pd.concat([before, after]), use_na_sentinel=False)[0])
    old_keys = _with_repeat_number(codes[: len(before)], len(codes))
    new_keys = _with_repeat_number(codes[len(before) :], len(codes))
    rows = np.where(after.isna() | (after == ""), -1, old_keys.get_indexer(new_keys))

    unmatched_old = np.setdiff1d(np.arange(len(before)), rows)
    unmatched_new = np.flatnonzero(rows < 0)
    if len(unmatched_old) and len(unmatched_new):
        old_names = _unique_file_names(before, unmatched_old)
        new_names = _unique_file_names(after, unmatched_new)
        positions = pd.Index(old_names).get_indexer(pd.Index(new_names))
        rows[new_names.index[positions >= 0]] = old_names.index[positions[positions >= 0]]
    return rows


def _with_repeat_number(codes: pd.Series, max_repeats: int) -> pd.Index:
    """A key for each row that tells the first occurrence of a code from the second."""
    return pd.Index(codes * max_repeats + codes.groupby(codes).cumcount())


def _unique_file_names(ids: pd.Series, rows: np.ndarray) -> pd.Series:
    """The last part of each of those ids, by row, where no other of them ends so."""
    file_names = ids.iloc[rows].set_axis(rows).str.replace(r".*[/\\]", "", regex=True)
    return file_names.dropna().drop_duplicates(keep=False)


def cohens_kappa(before: np.ndarray, after: np.ndarray) -> float:
    """The agreement of two labellings beyond chance. Unrelated samples that happen to have the same ids are near 0."""
    # scikit-learn's takes longer to import than a comparison takes, and is undefined for a single class.
    size = max(before.max(), after.max()) + 1
    expected = np.bincount(before, minlength=size) @ np.bincount(after, minlength=size) / len(after) ** 2
    observed = (before == after).mean()
    return float((observed - expected) / (1 - expected)) if expected < 1 else 1.0


def match_classes_by_samples(
    old_true: np.ndarray, new_true: np.ndarray, old_names: Sequence[str], new_names: Sequence[str]
) -> list[ClassMatch]:
    """Merges, splits and renamings, from the two labels of the same samples.

    Two classes belong together where one holds most of the other's samples.
    """
    old_count, new_count = len(old_names), len(new_names)
    cells, overlap = np.unique(old_true.astype(np.int64) * new_count + new_true, return_counts=True)
    old, new = np.divmod(cells, new_count)
    old_support = np.bincount(old_true, minlength=old_count)
    new_support = np.bincount(new_true, minlength=new_count)
    namesake_after = pd.Index(new_names).get_indexer(pd.Index(old_names))
    namesake_before = pd.Index(old_names).get_indexer(pd.Index(new_names))
    vanished = (namesake_after < 0) | (new_support[namesake_after] == 0)
    appeared = (namesake_before < 0) | (old_support[namesake_before] == 0)

    majority = (2 * overlap > old_support[old]) | (2 * overlap > new_support[new])
    beyond_relabelling = (overlap >= MIN_MOVED_SAMPLES) | vanished[old] | appeared[new] | (namesake_after[old] == new)
    linked = majority & beyond_relabelling
    old, new = old[linked], new[linked]
    # A class that is linked to no other goes with its namesake.
    unlinked = np.flatnonzero((namesake_after >= 0) & ~np.isin(np.arange(old_count), old))
    unlinked = unlinked[~np.isin(namesake_after[unlinked], new)]
    return _components(np.append(old, unlinked), np.append(new, namesake_after[unlinked]), old_count, new_count)


def _components(old: np.ndarray, new: np.ndarray, old_count: int, new_count: int) -> list[ClassMatch]:
    """The sets of classes that the links from ``old[i]`` to ``new[i]`` connect."""
    nodes = old_count + new_count
    links = scipy.sparse.coo_matrix((np.ones(len(old)), (old, old_count + new)), shape=(nodes, nodes))
    components = scipy.sparse.csgraph.connected_components(links, directed=False)[1].tolist()
    matches = {component: ClassMatch([], []) for component in components}
    for index, component in enumerate(components[:old_count]):
        matches[component].before.append(index)
    for index, component in enumerate(components[old_count:]):
        matches[component].after.append(index)
    return [match for match in matches.values() if match.before and match.after]


def match_classes_by_counts(
    old_support: np.ndarray, new_support: np.ndarray, old_names: Sequence[str], new_names: Sequence[str]
) -> list[ClassMatch]:
    """One merge, split or renaming, from the classes' sizes: all else is equal, and what one side lost is one class."""
    old_sizes = pd.Series(old_support, list(old_names))
    new_sizes = pd.Series(new_support, list(new_names))
    difference = new_sizes.sub(old_sizes, fill_value=0)
    changed = difference.index[difference != 0]
    old = np.flatnonzero(old_sizes.index.isin(changed) & (old_sizes > 0)).tolist()
    new = np.flatnonzero(new_sizes.index.isin(changed) & (new_sizes > 0)).tolist()
    explained = difference.sum() == 0 and len(changed) > 1 and min(len(old), len(new)) == 1
    return [ClassMatch(old, new)] if explained else []
