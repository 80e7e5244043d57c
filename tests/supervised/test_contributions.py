"""What each column adds to a prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import dbn

ONE = {"random_state": 0, "n_jobs": 1}


@pytest.fixture
def shops(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["strong", "weak", "noise"])
    X["town"] = rng.choice([f"town {n}" for n in range(100)], 1500)
    X["note"] = [f"note {n}" for n in range(1500)]
    effects = pd.Series(rng.normal(0, 2, 100), X["town"].unique())
    parts = np.c_[3 * X["strong"], X["weak"], np.zeros(1500), effects[X["town"]], np.zeros(1500)]
    return X.set_axis(X.index + 7), parts


def test_contributions_recover_the_terms_of_a_sum(shops):
    X, parts = shops
    model = dbn.DBNRegressor(**ONE).fit(X, 100 + parts.sum(axis=1))
    found = model.explain(X)
    assert found.index.equals(X.index)
    assert found.columns.equals(X.columns)
    assert (np.std(found.to_numpy() - parts, axis=0) < 0.45).all()
    sizes = np.abs(parts - parts.mean(axis=0)).mean(axis=0)
    np.testing.assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.04)
    assert model.feature_importances_[-1] == 0

    far = pd.concat([X[:20], X[:20].assign(strong=9.0, weak=np.nan, town="new")])
    assert np.ptp(model.predict(far) - model.explain(far).sum(axis=1)) < 1e-3


@pytest.mark.parametrize("settings", [{}, {"hidden_layer_sizes": (9, 7), "hidden": "bernoulli"}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_add_up_to_the_log_odds(settings, n_classes, rng):
    X = rng.normal(size=(300, 4))
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(size=300), [0, 1][: n_classes - 1])
    model = dbn.DBNClassifier(**settings, **ONE).fit(X, y)
    found, probabilities = model.explain(X).sum(axis=1), model.predict_proba(X)
    if n_classes == 2:
        assert np.ptp(logit(probabilities[:, 1]) - found) < 1e-3
    else:
        assert np.ptp(np.diff(np.log(probabilities) - found), axis=0).max() < 1e-3


def test_importances_are_saved_and_a_stream_has_none(rng, tmp_path):
    X = rng.normal(size=(200, 3))
    model = dbn.DBNClassifier(**ONE).fit(X, X[:, 1] > 0)
    dbn.save(model, tmp_path / "model.dbn")
    assert dbn.load(tmp_path / "model.dbn").feature_importances_[1] > 0.7
    assert not hasattr(model.partial_fit(X, X[:, 1] > 0), "feature_importances_")


def test_a_trend_goes_on_only_where_tied_columns_leave_their_ranges_together(rng):
    x = rng.uniform(0, 10, 500)
    model = dbn.DBNRegressor(**ONE).fit(np.c_[x, x + rng.normal(0, 0.1, 500)], 2 * x)
    together, alone, edge = model.predict([[25, 25], [5, 50], [5, 13]])
    assert together == pytest.approx(50, rel=0.2)
    assert alone == pytest.approx(edge, abs=0.1)


def test_probabilities_of_images_are_calibrated(rng):
    patterns = np.repeat(rng.random((10, 30)) < 0.5, 4, axis=1)
    y = rng.integers(10, size=6000)
    X = patterns[y] ^ np.repeat(rng.random((6000, 30)) < 0.1, 4, axis=1)
    model = dbn.DBNClassifier((64,), **ONE).fit(X[:3000], y[:3000])
    assert model.config_["label_smoothing"] == 0.05
    confidence = model.predict_proba(X[3000:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.015)
    again = dbn.DBNClassifier(**model.config_).fit(X[:3000], y[:3000])
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))
