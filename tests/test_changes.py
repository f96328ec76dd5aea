"""The statistics of a comparison, against SciPy and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from confusion_atlas.comparing.groups import jackknife_variance
from confusion_atlas.comparing.matching import match_rows
from confusion_atlas.comparing.statistics import Tally, cluster_test, detectable_fall, estimate_changes


def paired(before, after):
    """From (groups, samples) truth values."""
    size = np.full((1, len(before)), before.shape[1])
    return Tally(
        before.sum(1)[None], size, after.sum(1)[None], size, (after & ~before).sum(1), (before & ~after).sum(1)
    )


def retrained(rng, groups, size, fall):
    """Four in five are right, a tenth flip either way, and a share ``fall`` of all samples breaks on top of that."""
    before = np.tile(np.arange(size) < 0.8 * size, (groups, 1))
    luck = rng.random((groups, size))
    after = np.where(before, luck > 0.05 / 0.8, luck < 0.05 / 0.2)
    return before, after & (after.cumsum(1) > round(fall * size))


def test_both_exact_tests_are_scipys():
    tally = paired(*retrained(np.random.default_rng(0), 20, 40, 0.1))
    expected = [
        stats.binomtest(lost, lost + gained).pvalue for gained, lost in zip(tally.gained, tally.lost, strict=True)
    ]
    assert estimate_changes(tally).p == pytest.approx(expected)
    alone = estimate_changes(Tally(*(np.array([[count]]) for count in (35, 40, 27, 60))))
    assert alone.p_fall[0] == pytest.approx(stats.fisher_exact([[27, 33], [35, 5]], "less").pvalue)
    assert alone.p_rise[0] == pytest.approx(stats.fisher_exact([[27, 33], [35, 5]], "greater").pvalue)


def test_the_unpaired_interval_is_newcombes_own_example():
    found = estimate_changes(Tally(*(np.array([[count]]) for count in (48, 80, 56, 70))))
    assert (found.low[0], found.high[0]) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_the_paired_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    kind = rng.choice(4, (4000, 60), p=[0.6, 0.2, 0.05, 0.15])
    found = estimate_changes(paired(kind < 2, kind % 2 == 0))
    assert 0.94 < ((found.low <= -0.15) & (found.high >= -0.15)).mean() < 0.975


@pytest.mark.parametrize("size", [40, 100, 2000])
def test_the_drop_that_could_hide_is_found_about_four_times_in_five(size):
    rng, level = np.random.default_rng(0), 1e-4
    quiet = paired(*retrained(rng, 2000, size, 0))
    fall = np.median(detectable_fall(quiet, level))
    assert 0.7 < (estimate_changes(paired(*retrained(rng, 2000, size, fall))).p_fall <= level).mean() < 0.93

    sizes = np.full((1, 2000), size)
    fall = detectable_fall(Tally(0.8 * sizes, sizes, 0.8 * sizes, sizes), level)[0]
    found = estimate_changes(Tally(rng.binomial(sizes, 0.8), sizes, rng.binomial(sizes, 0.8 - fall), sizes))
    assert 0.7 < (found.p_fall <= level).mean() < 0.93


def test_the_spread_of_seeds_is_students_where_it_outweighs_the_samples():
    before, after, size = np.array([[7000], [7400], [7900]]), np.array([[6500], [7100]]), np.full((3, 1), 10_000)
    found = estimate_changes(Tally(before, size, after, size[:2]))
    assert found.p[0] == pytest.approx(stats.ttest_ind(before, after).pvalue[0])


def test_the_jackknife_is_that_of_leaving_out_each_group_in_turn():
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 9, (2, 12)).astype(float)
    population = np.array([1, 0, 1])
    totals = rng.binomial(sizes[population].astype(int), 0.3) * rng.choice([-1.0, 1.0], (3, 12))
    variances, counts = jackknife_variance(sparse.csr_array(totals), sparse.csr_array(sizes), population)
    for total, size, variance, count in zip(totals, sizes[population], variances, counts, strict=True):
        without = ((total.sum() - total) / (size.sum() - size))[size > 0]
        assert count == len(without)
        assert variance == pytest.approx((count - 1) / count * ((without - total.sum() / size.sum()) ** 2).sum())


def test_a_few_groups_that_agree_are_no_proof():
    before, after, error = np.full(3, 0.9), np.full(3, 0.1), np.zeros(3)
    groups = np.array([1, 3, 40])
    assert cluster_test(before, after, error, groups, groups).p_fall == pytest.approx([1 / 2, 1 / 8, 2**-40])


def test_rows_match_by_id_then_by_a_unique_file_name():
    before = pd.Series(["cat/1.png", "cat/2.png", "dog/2.png", "x", "x", "owl/3.png"], dtype="string")
    after = pd.Series(["x", "owl/3.png", "pet/1.png", "pet/2.png", "x", "x", None], dtype="string")
    assert match_rows(before, after).tolist() == [3, 5, 0, -1, 4, -1, -1]
