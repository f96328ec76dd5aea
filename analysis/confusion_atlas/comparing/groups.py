"""Samples that belong together, such as those of one patient: finding their column, and the spread between groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import scipy
from scipy.sparse import csr_array

from confusion_atlas.comparing.alignment import Aligned, Scored
from confusion_atlas.comparing.statistics import Tally
from confusion_atlas.values.errors import AtlasError, unknown

MIN_GROUPS = 6
"""That five groups all fall has a probability of 1 in 32, which is above the overall test's level."""
MIN_VALUES = 20
"""A column with fewer values is only sliced. It more likely names kinds of samples than units that were drawn."""
CLUSTERING_LEVEL = 1e-4
"""Far beyond chance: of 1,000 comparisons with ten such columns of independent samples, about one is grouped."""

Indicator = Callable[[Scored], csr_array]
"""For a seed, a matrix of zeros and ones shaped (rows of a table, its samples)."""


@dataclass(frozen=True, eq=False)
class Groups:
    """``codes`` has the group of each sample, from 0 to ``count - 1``, laid out as for ``Aligned.per_seed``.

    A column that nobody named was ``detected``. Its ``correlation`` is that of the changes within a value, among the
    values that did no worse than their classes: harm cannot have raised it.
    """

    column: str
    codes: np.ndarray
    count: int
    detected: bool = False
    correlation: float = 0.0


def named_groups(aligned: Aligned, column: str) -> Groups:
    """The groups in the column that the user named. Paired sides need it in only one of them."""
    if not aligned.has_samples:
        raise AtlasError(f"A confusion matrix has no samples to group by {column}. Give the predictions.")
    parts = []
    for seed in [aligned.after[0]] if aligned.paired else aligned.seeds:
        table = _groupable(seed)
        if aligned.paired and column not in table and column in _groupable(aligned.before[0]):
            seed = aligned.before[0]
            table = _groupable(seed)
        if column not in table:
            raise unknown(f"column of {seed.side.name} to group by called", column, table.columns)
        parts.append(table[column].iloc[seed.rows])
    values = pd.concat(parts).astype("string").str.strip().replace("", pd.NA)
    codes, distinct = pd.factorize(values)
    if blank := np.count_nonzero(codes < 0):
        raise AtlasError(f"{blank:,} samples have no {column}, so their group is not known. Fill it in.")
    if len(distinct) < MIN_GROUPS:
        raise AtlasError(
            f"A test needs {MIN_GROUPS} groups, and {column} has {len(distinct)}, so no fall could fail the check. "
            "Group by a column of more values, or leave the group out and have this column sliced."
        )
    return Groups(column, codes, len(distinct))


def _groupable(seed: Scored) -> pd.DataFrame:
    """The side's metadata, and its ids, which repeat where a sample was rated or evaluated several times."""
    table = seed.side.metadata(measure_images=False)
    return table.assign(id=seed.side.column("id")) if seed.side.own_ids and "id" not in table else table


def detect_groups(aligned: Aligned, columns: pd.DataFrame) -> Groups | None:
    """The groups of the column in which the changes cluster most clearly, if in any they do far beyond chance."""
    if not aligned.paired:
        return None
    changed, residuals = _residual_changes(aligned)
    best, best_z = None, 0.0
    for name, column in columns.items():
        codes, distinct = pd.factorize(column.astype("string") if column.dtype == object else column)
        if len(distinct) < MIN_VALUES:
            continue
        blank = np.flatnonzero(codes < 0)
        codes[blank] = len(distinct) + np.arange(len(blank))  # each is a group of its own
        p, z, correlation = _clustering(codes[changed], residuals)
        if p < CLUSTERING_LEVEL and z > best_z:
            best = Groups(str(name), codes, len(distinct) + len(blank), detected=True, correlation=correlation)
            best_z = z
    return best


def _residual_changes(aligned: Aligned) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that were fixed (+1) or broken (-1), and that number less its mean over those of the same class.

    So a class that collapsed is no sign of clustering in a column that only follows the classes.
    """
    change = np.mean([seed.correct for seed in aligned.after], axis=0)
    change -= np.mean([seed.correct for seed in aligned.before], axis=0)
    changed = np.flatnonzero(change)
    signs = pd.Series(change[changed])
    return changed, (signs - signs.groupby(aligned.after[0].true[changed]).transform("mean")).to_numpy()


def _clustering(codes: np.ndarray, residuals: np.ndarray) -> tuple[float, float, float]:
    """The p and the z of residuals agreeing within groups, and their correlation in the groups that did not fall.

    The statistic is the sum of the groups' squared totals. Its null distribution is taken as a scaled chi-squared
    with the mean and the variance that independent signs would give (Satterthwaite's approximation).
    """
    totals = np.bincount(codes, residuals)
    squares = np.bincount(codes, residuals**2)
    null_mean = squares.sum()
    null_variance = 2 * ((squares**2).sum() - (residuals**4).sum())
    if null_variance < 1e-9:  # no group has two changes
        return 1.0, 0.0, 0.0
    statistic = (totals**2).sum()
    scale = null_variance / (2 * null_mean)
    p = scipy.special.chdtrc(null_mean / scale, statistic / scale)
    z = (statistic - null_mean) / np.sqrt(null_variance)

    sizes = np.bincount(codes)
    unharmed = (sizes > 1) & (squares > 0) & (totals >= 0)
    correlations = (totals[unharmed] ** 2 / squares[unharmed] - 1) / (sizes[unharmed] - 1)
    return float(p), float(z), max(float(correlations.mean()), 0.0) if unharmed.any() else 0.0


def indicator(rows: np.ndarray, row_count: int, where: np.ndarray | None = None) -> csr_array:
    """The matrix shaped (``row_count``, samples) with a one in each sample's row, for the samples ``where`` says."""
    samples = np.arange(len(rows)) if where is None else np.flatnonzero(where)
    return csr_array((np.ones(len(samples)), (rows[samples], samples)), shape=(row_count, len(rows)))


def with_group_spread(
    tally: Tally,
    aligned: Aligned,
    groups: Groups,
    members: Indicator,
    hits: Indicator | None = None,
    population: np.ndarray | None = None,
) -> Tally:
    """The tally with the standard error of each change when whole groups are left out in turn (the jackknife).

    Row i is a share of the samples ``members[population[i]]``, by default of ``members[i]``. Its ``hits`` are by
    default the members that are predicted correctly.
    """
    codes = aligned.per_seed(groups.codes)
    if population is None:
        population = np.arange(tally.hits_after.shape[1])

    def by_group(matrix: csr_array, seed: Scored, weights: np.ndarray) -> csr_array:
        """The matrix's samples, weighted and summed within each group."""
        sample_starts = np.arange(len(weights) + 1)
        return matrix @ csr_array((weights.astype(float), codes[seed], sample_starts), (len(weights), groups.count))

    def hits_by_group(seed: Scored, seed_members: csr_array) -> csr_array:
        if hits is None:
            return by_group(seed_members, seed, seed.correct)
        return by_group(hits(seed), seed, np.ones(len(seed.true)))

    if aligned.paired:
        first = aligned.after[0]
        shared_members = members(first)
        after = [hits_by_group(seed, shared_members) for seed in aligned.after]
        before = [hits_by_group(seed, shared_members) for seed in aligned.before]
        net_gain = reduce(add, after) / len(after) - reduce(add, before) / len(before)
        net_gain.eliminate_zeros()
        sizes = by_group(shared_members, first, np.ones(len(first.true)))
        variance, count = jackknife_variance(net_gain, sizes, population)
        return replace(tally, group_error=np.sqrt(variance), groups=count, changed_groups=np.diff(net_gain.indptr))

    variances, counts = {}, []
    for seed in aligned.seeds:
        seed_members = members(seed)
        sizes = by_group(seed_members, seed, np.ones(len(seed.true)))
        variances[seed], count = jackknife_variance(hits_by_group(seed, seed_members), sizes, population)
        counts.append(count)
    variance = np.mean([variances[seed] for seed in aligned.before], axis=0)
    variance += np.mean([variances[seed] for seed in aligned.after], axis=0)
    fewest = np.min(counts, axis=0)
    return replace(tally, group_error=np.sqrt(variance), groups=fewest, changed_groups=2 * fewest)


def jackknife_variance(totals: csr_array, sizes: csr_array, population: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The jackknife variance of each row's ratio of ``totals`` to ``sizes``, and the number of its groups.

    ``totals`` is shaped (rows, groups), and ``sizes`` (populations, groups). Without group g, the ratio r moves by
    (r * size_g - total_g) / (size - size_g). The sum of those squares is expanded, so that it stays sparse.
    """
    sizes = csr_array(sizes)
    sizes.sum_duplicates()  # which sorts each row, so that an entry is found by bisection
    count = np.diff(sizes.indptr)
    whole_size = sizes.sum(axis=1)
    rest = np.maximum(np.repeat(whole_size, count) - sizes.data, 1)
    size_terms = csr_array(((sizes.data / rest) ** 2, sizes.indices, sizes.indptr), sizes.shape).sum(axis=1)

    entries = totals.tocoo()
    ratio = totals.sum(axis=1) / np.maximum(whole_size[population], 1)
    entry_size = sizes[population[entries.row], entries.col] if entries.nnz else np.zeros(0)
    entry_rest = np.maximum(whole_size[population[entries.row]] - entry_size, 1)
    total_terms = entries.data * (entries.data - 2 * ratio[entries.row] * entry_size) / entry_rest**2
    squares = ratio**2 * size_terms[population] + np.bincount(entries.row, total_terms, len(population))
    count = count[population]
    return np.maximum(squares, 0) * (count - 1) / np.maximum(count, 1), count


def with_spread_of_other_values(tally: Tally, groups: Groups) -> Tally:
    """The tally of the slices of a detected column itself, with the errors that its correlation implies.

    Each such slice is one group, which cannot be tested as a sample of groups. But the column may just as well hold
    sites, of which one collapsed. So a value's change must stand out from how the other values' changes cluster.
    """
    changes = tally.informative
    design_effect = 1 + np.maximum(changes - 1, 0) * groups.correlation
    error = np.sqrt(changes * design_effect) / tally.size_after[0]
    every_group = np.full(len(changes), groups.count)
    return replace(tally, group_error=error, groups=every_group, changed_groups=every_group)
