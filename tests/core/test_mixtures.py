"""The core's mixture estimates, against plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit

import dbncore
from dbn._rbm.mixture import mixture_of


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
