"""Gaussian columns that are whole, bounded or tied to each other."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

import dbn

ONE = {"random_state": 0, "n_jobs": 1}


def ratings(rng, n_rows=600):
    return np.round(3 + rng.normal(size=(n_rows, 1)) + rng.normal(0, 0.7, (n_rows, 2))).clip(1, 5)


@pytest.mark.parametrize(
    "model",
    [
        dbn.RBM(6, n_epochs=100, **ONE),
        dbn.DBN((6, 6), pretrain_epochs=60, **ONE),
        dbn.DBM((6, 4), pretrain_epochs=30, n_epochs=30, **ONE),
    ],
    ids=["RBM", "DBN", "DBM"],
)
def test_scores_of_whole_numbers_are_the_frequencies_of_their_draws(model, rng):
    grid = np.array(list(itertools.product(range(1, 6), repeat=2)))
    probabilities = np.exp(model.fit(ratings(rng)).score_samples(grid))
    frequencies = (model.sample(20_000, n_steps=40)[:, None] == grid).all(axis=2).mean(axis=0)
    assert probabilities.sum() == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(probabilities, frequencies, atol=0.012)


def test_a_folded_score_is_a_sum_of_normal_integrals(rng):
    X = ratings(rng)[:, :1]
    rbm = dbn.RBM(1, n_epochs=0, **ONE).fit(X)
    rbm.components_[:] = 0
    mean = X.mean() + X.std() * rbm.intercept_visible_[0]
    values = np.arange(1.0, 6)
    images = np.array([values, 1 - values, 11 - values, values - 10])
    masses = norm.cdf(images + 0.5, mean, X.std()) - norm.cdf(images - 0.5, mean, X.std())
    np.testing.assert_allclose(np.exp(rbm.score_samples(values[:, None])), masses.sum(0), rtol=1e-4)
    assert np.isfinite(rbm.score_samples([[-3], [2.5], [1000]])).all()


def test_the_density_of_a_positive_column_integrates_to_one(rng):
    rbm = dbn.RBM(4, n_epochs=50, **ONE).fit(rng.exponential(size=(500, 1)))
    densities = np.exp(rbm.score_samples(np.arange(0.005, 15, 0.01)[:, None]))
    assert densities.sum() * 0.01 == pytest.approx(1, abs=0.01)


def test_an_incomplete_rows_score_sums_those_of_its_completions(rng):
    rbm = dbn.RBM(6, n_epochs=100, **ONE).fit(ratings(rng))
    completions = np.exp(rbm.score_samples([[1, value] for value in range(1, 6)]))
    assert np.exp(rbm.score_samples([[1, np.nan]])) == pytest.approx(completions.sum(), rel=0.1)


@pytest.mark.parametrize("method", ["mean", "sample"])
def test_impute_follows_a_linear_relation(method, rng, tmp_path):
    X = rng.normal(size=(500, 4))
    X[:, 3] = 2 * X[:, :3].sum(axis=1) + rng.normal(0, 0.05, 500)
    training = np.where(rng.random((400, 4)) < 0.1, np.nan, X[:400])
    dbn.save(dbn.RBM(16, n_epochs=30, **ONE).fit(training), tmp_path / "model.dbn")
    filled = dbn.load(tmp_path / "model.dbn").impute(X[400:] * [1, 1, 1, np.nan], method)
    assert np.std(filled[:, 3] - X[400:, 3]) < 0.12  # the column's own is 3.5


@pytest.mark.parametrize("encoder", ["compressed", "gaussian+compressed", "clipped"])
def test_an_encoder_that_cannot_be_decoded_is_refused(encoder, rng):
    with pytest.raises(ValueError, match="for predictors"):
        dbn.RBM(2, visible=encoder).fit(rng.lognormal(size=(50, 2)))
