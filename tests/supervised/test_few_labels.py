"""Unlabelled rows help where neighbours share a class, and are left alone where they do not."""

import numpy as np
import pytest
from harness import parameters
from sklearn.datasets import make_moons
from sklearn.neighbors import NearestNeighbors

import dbn
from dbncore import statistics

FIXED = {"random_state": 0, "n_jobs": 1}


def spirals(n_rows, rng):
    y, turn = np.arange(n_rows) % 2, rng.uniform(1.5, 14, n_rows)
    arms = turn[:, None] * np.column_stack([np.cos(turn + np.pi * y), np.sin(turn + np.pi * y)])
    return arms + rng.normal(0, 0.15, arms.shape), y


def test_the_classes_are_those_of_poissons_equation(rng):
    distances, others = NearestNeighbors(n_neighbors=7).fit(rng.normal(size=(80, 3))).kneighbors()
    weights, labels = np.zeros((80, 80)), np.r_[0, 0, 0, 1, 2, 2, np.full(74, -1)]
    np.put_along_axis(weights, others, np.exp(-4 * (distances / distances[:, -1:]) ** 2), axis=1)
    weights = weights + weights.T
    sources = (labels[:, None] == np.arange(3)) / [3, 1, 2]
    sources -= sources.mean(axis=1, keepdims=True)
    exact = np.linalg.solve((1 + 1e-5) * np.diag(weights.sum(axis=1)) - weights, sources)
    margins = np.diff(np.sort(exact))[:, -1]
    guesses, is_sure = statistics.spread_labels((distances, others), labels, 3)
    np.testing.assert_array_equal(guesses, exact.argmax(axis=1))
    for own in guesses == np.arange(3)[:, None]:
        assert is_sure[own].sum() == np.ceil(0.8 * own.sum())
        assert margins[own & is_sure].min() > margins[own & ~is_sure].max(initial=0) - 0.02


def test_a_part_of_the_graph_with_no_label_gets_none(rng):
    points = rng.normal(size=(80, 2)) + 100 * (np.arange(80)[:, None] >= 40)
    neighbours = NearestNeighbors(n_neighbors=7).fit(points).kneighbors()
    _, is_sure = statistics.spread_labels(neighbours, np.r_[0, 1, np.full(78, -1)], 2)
    assert is_sure[:40].sum() > 20
    assert not is_sure[40:].any()


def test_labels_spread_along_spirals_and_config_repeats_the_fit(rng):
    (X, y), test = spirals(3000, rng), spirals(1000, rng)
    data = {"X": X[:60], "y": y[:60], "X_unlabeled": X[60:]}
    model = dbn.DBNClassifier(**FIXED).fit(**data)
    assert model.config_["propagation"] is True
    assert model.score(*test) > 0.97
    assert dbn.DBNClassifier(propagation=False, **FIXED).fit(**data).score(*test) < 0.9
    again = dbn.DBNClassifier(**model.config_).fit(**data)
    np.testing.assert_array_equal(parameters(again), parameters(model))


def test_a_graph_of_irrelevant_columns_is_not_used(rng):
    X = rng.normal(size=(3000, 20))
    y = X[:, 0] > 0.8
    model = dbn.DBNClassifier(**FIXED).fit(X[:150], y[:150], X_unlabeled=X[150:2000])
    alone = dbn.DBNClassifier(**FIXED).fit(X[:150], y[:150])
    assert model.config_["propagation"] is False
    assert model.score(X[2000:], y[2000:]) > alone.score(X[2000:], y[2000:]) - 0.01


def test_a_fit_on_spread_labels_resumes_to_the_same_bits(tmp_path):
    X, y = make_moons(400, noise=0.05, random_state=0)
    model = dbn.DBNClassifier((16,), n_epochs=4, propagation=True, **FIXED)
    expected = parameters(model.fit(X[:10], y[:10], X_unlabeled=X[10:]))

    def crash(own, record):
        if (record["stage"], record["epoch"]) == ("fine-tune", 2):
            raise KeyboardInterrupt

    model.set_params(callbacks=[dbn.Checkpoint(tmp_path / "run"), crash])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:10], y[:10], X_unlabeled=X[10:])
    resumed = dbn.load(tmp_path / "run").resume(X[:10], y[:10], X_unlabeled=X[10:])
    np.testing.assert_array_equal(parameters(resumed), expected)


@pytest.mark.parametrize(("n_labelled", "n_others"), [(2, 1), (2, 9), (3, 300), (12, 40)])
@pytest.mark.parametrize("propagation", ["auto", True])
def test_a_handful_of_rows_is_no_trouble(n_labelled, n_others, propagation, rng):
    X, y = rng.normal(size=(n_labelled, 3)), np.arange(n_labelled) % 2
    others = np.where(rng.random((n_others, 3)) < 0.1, np.nan, rng.normal(size=(n_others, 3)))
    model = dbn.DBNClassifier(n_epochs=3, propagation=propagation, **FIXED)
    assert np.isfinite(model.fit(X, y, X_unlabeled=others).predict_proba(X)).all()


def test_a_stream_has_no_graph():
    X, y = make_moons(50, random_state=0)
    with pytest.raises(ValueError, match="propagation needs a whole fit"):
        dbn.DBNClassifier(propagation=True).partial_fit(X, y, classes=[0, 1], X_unlabeled=X)
