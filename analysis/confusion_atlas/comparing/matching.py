"""Which samples of two evaluations are the same, and which of their classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

FEWEST_MOVED = 3
"""Samples that must pass from one class to another, both of which live on, to count as more than relabelling."""

Group = tuple[list[int], list[int]]
"""Classes before and classes after that together hold the same samples."""


def match_rows(before: pd.Series, after: pd.Series) -> np.ndarray:
    """For each id of ``after``, its row in ``before`` or -1.

    Repeats of an id match in their order. What is left is matched by file name where that is unique, since merging
    class folders changes the paths.
    """
    if before.equals(after):
        return np.arange(len(after))
    codes = pd.Series(pd.factorize(pd.concat([before, after]), use_na_sentinel=False)[0])
    first, second = (
        pd.Index(part * len(codes) + part.groupby(part).cumcount())
        for part in (codes[: len(before)], codes[len(before) :])
    )
    rows = np.where(after.isna() | (after == ""), -1, first.get_indexer(second))
    free, open_ = np.setdiff1d(np.arange(len(before)), rows), np.flatnonzero(rows < 0)
    if len(free) and len(open_):
        old, new = (
            ids.iloc[at].set_axis(at).str.replace(r".*[/\\]", "", regex=True).dropna().drop_duplicates(keep=False)
            for ids, at in ((before, free), (after, open_))
        )
        places = pd.Index(old).get_indexer(pd.Index(new))
        rows[new.index[places >= 0]] = old.index[places[places >= 0]]
    return rows


def agreement_beyond_chance(before: np.ndarray, after: np.ndarray) -> float:
    """Cohen's kappa of two labellings. Unrelated samples that happen to have the same ids are near 0."""
    size = max(before.max(), after.max()) + 1
    chance = np.bincount(before, minlength=size) @ np.bincount(after, minlength=size) / len(after) ** 2
    return float(((before == after).mean() - chance) / (1 - chance)) if chance < 1 else 1.0


def groups_by_samples(before: np.ndarray, after: np.ndarray, names: tuple[Sequence[str], Sequence[str]]) -> list[Group]:
    """Merges, splits and renamings, from the two labels of the same samples.

    Two classes belong together where one holds most of the other's samples.
    """
    olds, news = (len(side) for side in names)
    cells, count = np.unique(before.astype(np.int64) * news + after, return_counts=True)
    old, new = cells // news, cells % news
    of_old, of_new = np.bincount(before, minlength=olds), np.bincount(after, minlength=news)
    twin_after, twin_before = (pd.Index(names[1 - at]).get_indexer(pd.Index(names[at])) for at in (0, 1))
    gone, fresh = np.append(of_new, 0)[twin_after] == 0, np.append(of_old, 0)[twin_before] == 0
    most = (2 * count > of_old[old]) | (2 * count > of_new[new])
    linked = most & ((count >= FEWEST_MOVED) | gone[old] | fresh[new] | (twin_after[old] == new))
    # A class that is tied to no other goes with its namesake.
    alone = np.flatnonzero((twin_after >= 0) & ~np.isin(np.arange(olds), old[linked]))
    alone = alone[~np.isin(twin_after[alone], new[linked])]
    ends = np.append(old[linked], alone), olds + np.append(new[linked], twin_after[alone])
    links = scipy.sparse.coo_matrix((np.ones(len(ends[0])), ends), shape=(olds + news,) * 2)
    groups: dict[int, Group] = {}
    for at, part in enumerate(scipy.sparse.csgraph.connected_components(links, directed=False)[1].tolist()):
        groups.setdefault(part, ([], []))[at >= olds].append(at if at < olds else at - olds)
    return [group for group in groups.values() if all(group)]


def groups_by_counts(before: np.ndarray, after: np.ndarray, names: tuple[Sequence[str], Sequence[str]]) -> list[Group]:
    """One merge, split or renaming, from the classes' sizes: all else is equal, and what one side lost is one class."""
    sizes = [pd.Series(counts, list(own)) for counts, own in zip((before, after), names, strict=True)]
    difference = sizes[1].sub(sizes[0], fill_value=0)
    changed = difference.index[difference != 0]
    old, new = (np.flatnonzero(side.index.isin(changed) & (side > 0)).tolist() for side in sizes)
    return [(old, new)] if difference.sum() == 0 and min(len(old), len(new)) == 1 < len(changed) else []
