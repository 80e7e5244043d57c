"""The core's statistics of tables and its mixture estimates, against plain NumPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency

import dbncore
from dbn._rbm.mixture import mixture_of
from dbncore import statistics


def test_conditionals_are_those_of_the_covariances_blocks(rng):
    root = rng.normal(size=(6, 6))
    mean, covariance = rng.normal(size=6), root @ root.T + np.eye(6)
    rows = np.where(rng.random((40, 6)) < 0.5, np.nan, rng.normal(size=(40, 6)))
    rows[0], rows[1] = np.nan, 1
    filled, variances, total = statistics.condition(mean, np.linalg.inv(covariance), rows)
    for row, found, own_variances in zip(rows, filled, variances, strict=True):
        free, seen = np.isnan(row), ~np.isnan(row)
        gain = covariance[free][:, seen] @ np.linalg.inv(covariance[seen][:, seen])
        left = covariance[free][:, free] - gain @ covariance[seen][:, free]
        np.testing.assert_allclose(found[free], mean[free] + gain @ (row - mean)[seen])
        np.testing.assert_array_equal(found[seen], row[seen])
        np.testing.assert_allclose(own_variances[free], np.diag(left))
        total[np.ix_(free, free)] -= left
    np.testing.assert_allclose(total, 0, atol=1e-9)
    drawn = statistics.condition(mean, np.linalg.inv(covariance), rows[[0] * 6], np.eye(6))[0]
    np.testing.assert_allclose((drawn - mean).T @ (drawn - mean), covariance)


def test_agreement_counts_the_other_rows_of_a_group(rng):
    groups, codes = rng.integers(30, size=(2, 60)), rng.integers(3, size=(3, 60))
    found = statistics.agreements(groups, codes, 10)
    for (i, own), (j, other) in itertools.product(enumerate(groups), enumerate(codes)):
        together = (own == own[:, None]) & ~np.eye(60, dtype=bool)
        alike, paired = together & (other == other[:, None]), together.any(axis=1)
        assert found[i, j] == pytest.approx(np.mean(alike.sum(1)[paired] / together.sum(1)[paired]))
    assert np.isnan(statistics.agreements(np.arange(60), codes, 10)).all()


def test_dependence_sums_pearsons_statistic_over_the_pairs(rng):
    codes = 2 * rng.integers([[2], [3], [5]], size=(3, 200))
    tests = [
        chi2_contingency(pd.crosstab(*pair), correction=False)
        for pair in itertools.combinations(codes, 2)
    ]
    excess = sum(test.statistic for test in tests) / sum(test.dof for test in tests) - 1
    assert statistics.excess_dependence(codes) == pytest.approx(excess)


def test_each_pool_has_enough_owners_by_every_column(rng):
    codes, owners = rng.integers(40, size=200), rng.integers([[30], [12]], size=(2, 200))

    def fewest(groups):
        return pd.DataFrame(owners.T).groupby(groups).transform("nunique").min(axis=1)

    np.testing.assert_array_equal(statistics.count_owners(codes, owners), fewest(codes))
    pools = statistics.pool(codes, owners, 6)
    assert fewest(pools).min() >= 6
    assert set(np.diff(pools[np.argsort(codes)])) == {0, 1}
    assert pools.max() > 8


@pytest.mark.parametrize(
    "call",
    [
        lambda: statistics.condition(np.zeros(2), np.eye(3), np.ones((1, 2))),
        lambda: statistics.condition(np.zeros(2), np.eye(2), np.ones((1, 3))),
        lambda: statistics.agreements([0, 1], [0, 1, 2], 1),
        lambda: statistics.pool([0, -1], [0, 1], 1),
        lambda: statistics.count_owners([0, 2**40], [0, 1]),
    ],
)
def test_arrays_that_do_not_fit_are_refused(call):
    with pytest.raises(ValueError, match="The core needs"):
        call()


@pytest.mark.each_path
def test_a_mixtures_components_have_their_rows_moments(rng):
    units = np.column_stack([rng.random((500, 3)) < 0.3, rng.normal(size=(500, 2))])
    memberships = rng.dirichlet([0.2] * 4, 500)
    mixture = mixture_of((("bernoulli", 3), ("gaussian", 2)), units, memberships)
    means = (memberships.T @ units + units.mean(axis=0)) / (memberships.sum(axis=0)[:, None] + 1)
    variances = np.einsum("rk,rku->u", memberships, (units[:, None] - means) ** 2)[3:] / 500
    np.testing.assert_allclose(expit(mixture.weights[:3].T), means[:, :3], rtol=1e-4)
    np.testing.assert_allclose(mixture.weights[3:].T * variances, means[:, 3:], atol=1e-5)


@pytest.mark.parametrize("some_random", [False, True])
def test_starting_rows_cover_every_cluster_and_repeat_none(rng, some_random):
    clusters = rng.permutation(np.repeat(range(5), [1, 2, 50, 50, 100]))
    picked = dbncore.core.spread_rows(np.eye(5)[clusters], 8, some_random, 0)
    assert sorted(clusters[picked]) == [0, 1, 2, 3, 4]


def test_tilting_reaches_each_mean_by_an_exponential_factor(rng):
    before, values = rng.dirichlet(np.ones(6), 50), np.array([0, 0.1, 1, 2, 2.5, 30])
    means = np.append(rng.uniform(0.2, 25, 48), [np.nan, 99])
    after = statistics.tilt(before, values, means)
    np.testing.assert_allclose(after[:48] @ values, means[:48], rtol=2e-3)
    slopes = np.diff(np.log(after / before)) / np.diff(values)
    assert np.ptp(slopes, axis=1).max() < 1e-6
    np.testing.assert_array_equal(after[48], before[48])
    assert after[49, -1] > 0.99
