"""Data with modes that Gibbs chains cannot cross: training, samples, likelihoods, checks."""

import warnings

import numpy as np
import oracles
import pandas as pd
import pytest
from harness import parameters, randomise, small
from oracles import Twin, assert_distributed
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

import dbn
from dbn._backend.job import Data, outputs
from dbn._backend.layer import Layer
from dbn._backend.settings import Gibbs
from dbn._backend.stages import gibbs
from dbn._rbm import annealing, balance
from dbn._rbm.mixture import mixture_of
from dbn._rbm.sampler import Sampler

FIXED = {"random_state": 0, "n_jobs": 1}
PATTERN = np.random.default_rng(0).random(40) < 0.5
TRUTH = -6.0  # 40 bits that flip with probability 0.03, about the pattern or (30%) its complement


def two_modes(n_rows, seed=1):
    rng = np.random.default_rng(seed)
    return (PATTERN ^ (rng.random((n_rows, 1)) < 0.3) ^ (rng.random((n_rows, 40)) < 0.03)) * 1.0


def fraction_in_rarer(rows):
    return np.mean(np.abs(rows - PATTERN).mean(axis=1) > 0.5)


def with_rarer_mode_at(fraction, mixture=True):
    """An RBM of one hidden unit, which flips the pattern."""
    model = dbn.RBM(1, n_epochs=0, **FIXED).fit(two_modes(500))
    logits = (2 * PATTERN - 1) * np.log(0.97 / 0.03)
    model.intercept_visible_, model.components_ = logits, [-2 * logits]
    model.intercept_hidden_ = [logits.sum() + np.log(fraction / (1 - fraction))]
    if not mixture:  # as in a file of format version 1
        model._layer.mixture = None
    return model


@pytest.fixture(scope="module")
def trained():
    return dbn.RBM(16, **FIXED).fit(two_modes(1000))


def test_nothing_set_finds_the_true_likelihood_and_fractions(trained):
    assert trained.score(two_modes(5000, seed=2)) == pytest.approx(TRUTH, abs=0.2)
    assert fraction_in_rarer(trained.sample(2000)) == pytest.approx(0.3, abs=0.05)
    assert (trained.config_["sampler"], trained.config_["early_stopping"]) == ("pcd", True)
    assert trained.history_[-1]["validation_score"] == pytest.approx(TRUTH, abs=1)


@pytest.mark.parametrize("sampler", ["pcd", dbn.Tempering(3)], ids=str)
def test_independence_moves_alone_teach_the_modes_weights(sampler):
    model = dbn.RBM(16, sampler=sampler, n_epochs=200, **FIXED).fit(two_modes(1000))
    assert fraction_in_rarer(model.sample(3000)) == pytest.approx(0.3, abs=0.05)
    assert (model.n_iter_, model.config_["early_stopping"]) == (200, False)
    assert model.history_[-1]["jump_rate"] > 0.1


@pytest.mark.parametrize("unit", ["spin", "categorical", "gaussian"])
def test_every_visible_type_gets_its_modes_right(rng, unit):
    modes, centres = rng.choice(3, 3000, p=[0.1, 0.3, 0.6]), rng.integers(2, size=(3, 20))
    if unit == "gaussian":
        X = 6 * centres[modes] + rng.normal(size=(3000, 20))
        truth = -10 * np.log(2 * np.pi * np.e)
    else:
        X = centres[modes] ^ (rng.random((3000, 20)) < 0.02)
        truth = 20 * (0.02 * np.log(0.02) + 0.98 * np.log(0.98))
    shown = {"spin": 2 * X - 1}.get(unit, X)
    model = dbn.RBM(16, visible=unit, **FIXED).fit(shown[:1000])
    assert model.score(shown[1000:]) == pytest.approx(truth - 0.9, abs=0.4)
    drawn = model.sample(1000, n_steps=100) > shown.mean()
    nearest = (drawn[:, None] != centres).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(np.bincount(nearest) / 1000, [0.1, 0.3, 0.6], atol=0.06)


@pytest.mark.parametrize("betas", [(1.0,), (1.0, 0.9)])
@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.parametrize("unit", oracles.UNITS[:3])
def test_independence_moves_are_exact_however_poor_the_mixture(rng, unit, clamp, betas):
    units = ((unit, 3), ("bernoulli", 2))
    layer = randomise(Layer(units, (("spin", 2),)), rng, 2)
    states = oracles.states(units)
    layer.mixture = mixture_of(units, states.astype("f4"), rng.dirichlet([0.3] * 3, len(states)))
    is_allowed = states[:, 4] == 1 if clamp else np.ones(len(states), bool)
    rows = np.tile([np.nan] * 4 + [1 if clamp else np.nan], (6000, 1))
    stage = gibbs(layer, Gibbs(150, betas, clamp=clamp, move_period=1))
    probabilities = softmax(Twin(layer).log_weight(states[is_allowed]))
    assert_distributed(outputs(Data(rows), [stage]), states[is_allowed], probabilities)


def test_each_row_is_drawn_from_the_mixture_given_its_own_cells():
    units = (("bernoulli", 3),)
    layer, states = Layer(units, (("bernoulli", 1),)), oracles.states(units)
    are_alike = np.stack([(states == bit).all(axis=1) for bit in (0, 1)], axis=1)
    layer.mixture = mixture_of(units, states.astype("f4"), 9.0 * are_alike)
    rows = np.full((9000, 3), np.nan)
    rows[:, 2] = np.tile([0, 0, 1], 3000)  # some rows repeat the last, and some do not
    drawn = outputs(Data(rows), [gibbs(layer, Gibbs(0, clamp=True, move_period=1))])
    for bit in (0, 1):
        allowed = states[states[:, 2] == bit]
        probabilities = softmax(Twin(layer.mixture).log_weight(allowed))
        assert_distributed(drawn[rows[:, 2] == bit], allowed, probabilities)


@pytest.mark.parametrize("mixture", [True, False])
@pytest.mark.parametrize("fraction", [0.02, 0.9])
def test_samples_and_annealing_follow_the_model_not_its_data(fraction, mixture):
    model = with_rarer_mode_at(fraction, mixture)
    estimate, exact = model.log_partition("ais", n_steps=300), model.log_partition("exact")
    assert estimate.value == pytest.approx(exact.value, abs=0.05 + 3 * estimate.stderr)
    assert fraction_in_rarer(model.sample(3000, n_steps=50)) == pytest.approx(fraction, abs=0.02)


def test_clamps_and_missing_values_weigh_both_modes():
    model, row = with_rarer_mode_at(0.9), np.full(40, np.nan)
    row[0] = PATTERN[0]
    expected = 0.9 * 0.03 / (0.9 * 0.03 + 0.1 * 0.97)
    for drawn in (model.sample(3000, clamp=row, n_steps=50), model.impute([row] * 3000, "sample")):
        assert fraction_in_rarer(drawn) == pytest.approx(expected, abs=0.025)


def test_a_dbn_keeps_both_modes():
    model = dbn.DBN((16, 16), **FIXED).fit(two_modes(1000))
    assert TRUTH - 0.8 < model.score(two_modes(2000, seed=2)) < TRUTH + 0.2
    assert fraction_in_rarer(model.sample(1000)) == pytest.approx(0.3, abs=0.07)
    drawn = model.sample(1000, clamp={0: PATTERN[0], 1: ~PATTERN[1]}, n_steps=300)
    assert fraction_in_rarer(drawn) == pytest.approx(0.3, abs=0.15)


def test_modes_too_rich_for_independence_moves_are_balanced(monkeypatch, rng):
    model = with_rarer_mode_at(0.999)
    find = balance.find_modes
    monkeypatch.setattr(
        balance, "find_modes", lambda *given: (find(*given)[0]._replace(fits_closely=False), None)
    )
    balance.balance_modes(Sampler(model._layer, rng, 1))
    assert fraction_in_rarer(model.sample(3000, n_steps=50)) == pytest.approx(0.3, abs=0.06)
    assert model.score(two_modes(5000)) > TRUTH - 0.6


def test_noise_is_not_learned(rng):
    X = rng.random((1300, 60)) < 0.3
    model = dbn.RBM(64, **FIXED).fit(X[:300])
    assert model.score(X[300:]) > 60 * (0.3 * np.log(0.3) + 0.7 * np.log(0.7)) - 0.5
    loose = dbn.RBM(64, weight_decay=0, early_stopping=False, **FIXED).fit(X[:300])
    assert loose.score(X[300:]) < model.score(X[300:]) - 3


def test_early_stopping_ends_a_steady_decline(rng):
    X, settings = rng.random((200, 60)) < 0.3, {"learning_rate": 0.001, "weight_decay": 0}
    model = dbn.RBM(64, early_stopping=True, n_epochs=3000, **settings, **FIXED).fit(X)
    scores = [r["validation_score"] for r in model.history_ if "validation_score" in r]
    assert model.n_iter_ < 3000
    assert model.score(rng.random((2000, 60)) < 0.3) > scores[-1] + 3


def test_an_interrupted_default_fit_resumes_to_the_same_model(trained, tmp_path):
    def keep(model, record):
        if record["epoch"] == 300:
            dbn.save(model, tmp_path / "saved")

    dbn.RBM(16, callbacks=keep, **FIXED).fit(two_modes(1000))
    resumed = dbn.load(tmp_path / "saved").resume(two_modes(1000))
    np.testing.assert_array_equal(parameters(resumed), parameters(trained))
    np.testing.assert_array_equal(*(m.sample(9, random_state=0) for m in (resumed, trained)))


def test_a_rate_somewhat_too_high_is_lowered_with_a_warning(rng):
    X = rng.normal(size=(400, 5))
    model = small(dbn.DBNRegressor, optimizer="sgd", learning_rate=10, n_epochs=40, pretrain=None)
    with pytest.warns(ConvergenceWarning, match="went back and lowered learning_rate"):
        model.fit(X, X[:, 0])
    assert model.score(X, X[:, 0]) > 0.95
    assert model.n_iter_ == 40
    assert model.history_[-1]["rate_factor"] < 1


def test_persistent_chains_that_lose_the_model_are_noticed():
    X, settings = two_modes(1000), {"learning_rate": 3, "learning_rate_schedule": "constant"}
    model = dbn.RBM(12, sampler="pcd", n_epochs=260, centered=False, **settings, **FIXED)
    with pytest.warns(ConvergenceWarning, match="went back"):
        model.fit(X)
    assert model.score(X) > -27  # independent columns give -24.7


def test_persistent_chains_can_pretrain_rectifiers_and_a_runaway_is_named():
    X, y = load_breast_cancer(return_X_y=True)
    assert dbn.DBNClassifier(sampler="pcd", pretrain_epochs=5, **FIXED).fit(X, y).score(X, y) > 0.95
    with pytest.raises(ValueError, match="persistent chains can run away"):
        dbn.DBNClassifier(64, sampler="pcd", pretrain_learning_rate=100, **FIXED).fit(X, y)


def test_a_rate_meant_for_sgd_still_gets_sgd():
    assert small(dbn.RBM, learning_rate=0.1).fit(two_modes(9)).config_["optimizer"] == "sgd"


def test_an_unreliable_likelihood_warns_every_time(monkeypatch, tmp_path, rng):
    monkeypatch.setattr(annealing, "PILOT_STEPS", (2,))
    monkeypatch.setattr("dbn._rbm.generative.DEFAULT_STEPS", 2)
    monkeypatch.setattr("dbn._rbm.generative.SLOW_STEPS", 2)
    X = rng.integers(2, size=(50, 150))
    model = dbn.RBM(150, n_epochs=0, **FIXED).fit(X)
    model.components_ = rng.normal(0, 2, (150, 150))
    for call in (lambda: model.score(X), lambda: model.sample(n_steps=4), lambda: model.score(X)):
        with pytest.warns(dbn.UnreliableEstimateWarning):
            call()
    dbn.save(model, tmp_path / "saved")
    with pytest.warns(dbn.UnreliableEstimateWarning):
        dbn.load(tmp_path / "saved").score_samples(X)
    assert "likelihood is unreliable" in str(model.diagnose(X))


@pytest.mark.parametrize("seed", range(12))
def test_annealing_is_right_or_warns_on_badly_trained_models(seed):
    X = two_modes(300, seed)
    model = dbn.RBM(1 + seed, sampler="cd", learning_rate=1, random_state=seed).fit(X)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimate = model.log_partition("ais", n_steps=1000)
    exact = logsumexp(Twin(model._layer.mirrored()).log_weight(oracles.states(model._layer.hidden)))
    assert caught or abs(estimate.value - exact) < 3 * estimate.stderr + 0.05


def test_diagnose_passes_a_sound_model_and_names_wrong_fractions(trained):
    X = two_modes(1000)
    found = trained.diagnose(X)
    assert found.ok
    assert found.autocorrelation_time < 20
    assert found.distance_ratio == pytest.approx(1, abs=0.25)
    found = with_rarer_mode_at(0.55).diagnose(pd.DataFrame(X))
    assert not found.ok
    assert "of the samples" in found.problems[0]
    assert [ax.get_title() for ax in dbn.plot.diagnosis(found)][-1] == "shares"


def test_diagnose_names_missing_correlations_and_copying(rng):
    untrained = dbn.RBM(4, n_epochs=0, **FIXED).fit(two_modes(500))
    assert "correlations" in str(untrained.diagnose(two_modes(500)))
    X = rng.integers(2, size=(10, 60))
    copier = dbn.RBM(16, n_epochs=1500, weight_decay=1e-4, **FIXED).fit(X)
    assert "copies" in str(copier.diagnose(X))
