"""Each training method does what it is for."""

import numpy as np
import pytest
from harness import blobs, parameters, small
from sklearn import datasets
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestCentroid

import dbn
from dbncore import statistics


@pytest.fixture(scope="module")
def split(digits):
    return train_test_split(*digits, random_state=0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pretrain": None},
        {"pretrain": "autoencoder", "hidden": "bernoulli"},
        {"pretrain": dbn.Pretraining("autoencoder", corruption=0.3)},
        {"pretrain": dbn.Pretraining(propagation="sample"), "hidden": "bernoulli"},
        {"pretrain": "supervised"},
        {"schedule": "simultaneous", "hidden": "bernoulli"},
        {"partial_supervision": True},
        {"optimizer": "sgd"},
        {"optimizer": "tonga"},
        {"optimizer": dbn.Tonga(blocks="layer")},
        {"optimizer": dbn.Tonga(blocks="model")},
        {"optimizer": dbn.Tonga(blocks="kronecker")},
        {"continuation": "norm"},
        {"continuation": "curriculum"},
    ],
    ids=str,
)
def test_digits_are_learned(split, settings):
    X, X_test, y, y_test = split
    model = dbn.DBNClassifier((64, 64), n_epochs=30, random_state=0, **settings)
    assert model.fit(X, y).score(X_test, y_test) > 0.94
    if model.pretrain is None:
        return
    # Fine-tuning alone would get that far, so look at what each layer learned before it.
    untrained = clone(model).set_params(n_epochs=0, pretrain_epochs=0).fit(X, y)
    pretrained = clone(model).set_params(n_epochs=0).fit(X, y)
    for before, after in zip(untrained.coefs_[:2], pretrained.coefs_[:2], strict=True):
        assert np.linalg.norm(after - before) > 0.02 * np.linalg.norm(before)
    losses = [r["loss"] for r in pretrained.history_ if r["stage"] == model.history_[0]["stage"]]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"pretrain": "rbm"},
        {"pretrain": dbn.Pretraining(propagation="sample")},
        {"pretrain": "autoencoder"},
        {"pretrain": "supervised"},
        {"schedule": "simultaneous"},
    ],
    ids=str,
)
def test_pretraining_gives_features_that_few_labels_can_use(split, settings):
    X, X_test, y, y_test = split

    def accuracy(**more):
        model = dbn.DBNClassifier((40, 12), hidden="bernoulli", n_epochs=0, random_state=0)
        model.set_params(pretrain_epochs=200, **settings | more).fit(X, y)
        centroids = NearestCentroid().fit(model.transform(X[:100]), y[:100])
        return centroids.score(model.transform(X_test), y_test)

    assert accuracy() > accuracy(pretrain=None) + 0.05


@pytest.mark.parametrize("problem", ["xor", "moons", "checkerboard"])
def test_defaults_learn_what_no_line_separates(rng, problem):
    X = rng.uniform(-2, 2, (2000, 2))
    y = (X[:, 0] * X[:, 1] > 0) if problem == "xor" else np.floor(X).sum(axis=1) % 2
    if problem == "moons":
        X, y = datasets.make_moons(2000, noise=0.1, random_state=0)
    model = dbn.DBNClassifier(random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.88


def test_unlabelled_rows_shape_the_features(split):
    X, X_test, y, _ = split
    settings = {"hidden": "bernoulli", "n_epochs": 0, "pretrain_epochs": 10, "random_state": 0}
    few, many = (
        dbn.DBNClassifier(40, **settings).fit(X[:30], y[:30], X_unlabeled=extra)
        for extra in (None, X)
    )
    assert many.transform(X_test).var(axis=0).mean() > 5 * few.transform(X_test).var(axis=0).mean()


def test_partial_supervision_finds_a_target_that_the_inputs_do_not_reveal(rng):
    X = rng.normal(size=(2000, 20))
    settings = {"hidden": "bernoulli", "n_epochs": 0, "pretrain_epochs": 10, "random_state": 0}
    shares = []
    for weight in (0, 5):
        model = dbn.DBNRegressor(4, partial_supervision=weight, **settings).fit(X, np.sin(X[:, 0]))
        squares = (model.coefs_[0] ** 2).sum(axis=1)
        shares.append(squares[0] / squares.sum())
    assert shares[0] < 0.3 < 0.7 < shares[1]


def test_the_stopping_rule_ends_a_layer_when_reconstruction_stalls(split):
    model = dbn.DBN((30,), pretrain=dbn.Pretraining(tol=0.005), pretrain_epochs=99, random_state=0)
    errors = np.array([record["validation_loss"] for record in model.fit(split[0]).history_])
    gains = 1 - errors[1:] / errors[:-1]
    assert gains[-1] <= 0.005 < gains[:-1].min()


def test_growing_a_stack_keeps_the_lower_layers():
    X, y = blobs()
    model = small(dbn.DBNClassifier, warm_start=True).fit(X, y)
    before = model.coefs_[1].copy()
    model.set_params(hidden_layer_sizes=(9, 5, 6), n_epochs=0).fit(X, y)
    np.testing.assert_array_equal(model.coefs_[1], before)
    assert [weights.shape[1] for weights in model.coefs_] == [9, 5, 6, 3]
    with pytest.raises(ValueError, match="only add layers"):
        model.set_params(hidden_layer_sizes=(8, 5, 6)).fit(X, y)


def test_the_norm_limit_holds_and_is_then_lifted(split):
    norms = []

    def watch(model, record):
        norms.append(np.linalg.norm(model.coefs_[0], axis=0).max())

    limit = dbn.NormContinuation(until=0.5, pace=np.zeros_like)
    model = small(dbn.DBNClassifier, pretrain=None, continuation=limit, n_epochs=6, callbacks=watch)
    model.set_params(weight_decay=0).fit(split[0], split[2])
    assert norms[2] == pytest.approx(norms[0], rel=1e-4)
    assert norms[5] > 1.1 * norms[0]
    assert model.history_[0]["share_at_limit"] > 0 == model.history_[5]["share_at_limit"]


def test_a_curriculum_starts_easy_starves_no_class_and_ends_uniform(split):
    losses, classes = np.arange(1000.0), np.arange(1000) // 500
    chances = statistics.curriculum_probabilities(4, losses, classes)
    assert chances[:500].sum() == pytest.approx(0.5)
    assert 1 / (chances**2).sum() == pytest.approx(482, abs=1)
    plain, eased, ended = (
        small(dbn.DBNClassifier, n_epochs=6, continuation=how).fit(split[0], split[2])
        for how in (None, "curriculum", dbn.Curriculum(until=0.1))
    )
    assert eased.history_[5]["loss"] < plain.history_[5]["loss"]
    np.testing.assert_array_equal(parameters(ended), parameters(plain))


@pytest.mark.parametrize(
    ("settings", "weights", "expected"),
    [
        ({}, None, 0.2),
        ({"class_weight": "balanced"}, None, 0.5),
        ({"class_weight": {1: 16}}, None, 0.8),
        ({}, [0.25] * 4 + [1.5], 0.6),
    ],
)
def test_weights_shift_the_odds(settings, weights, expected):
    X, y = np.ones((500, 1)), np.tile([0, 0, 0, 0, 1], 100)
    model = small(dbn.DBNClassifier, n_epochs=30, label_smoothing=0, **settings)
    model.fit(X, y, weights and np.tile(weights, 100))
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "settings",
    [{}, {"sampler": "pcd"}, {"sampler": "pt"}, {"centered": True}, {"optimizer": "tonga"}],
    ids=str,
)
def test_every_sampler_raises_the_likelihood(split, settings):
    X, X_test = split[0] > 7, split[1] > 7
    independent, trained = (
        dbn.RBM(14, n_epochs=n, random_state=0, **settings).fit(X) for n in (0, 40)
    )
    assert trained.score(X_test) > independent.score(X_test) + 3
    if settings.get("sampler") == "pt":
        assert 0.2 < min(trained.history_[-1]["swap_rates"]) < 1


def test_a_deep_autoencoder_beats_pca(split):
    X, X_test = split[:2]
    model = dbn.DeepAutoencoder((64, 32, 4), n_epochs=80, random_state=0).fit(X)
    pca, codes = PCA(4).fit(X), model.transform(X_test)
    linear = np.mean((pca.inverse_transform(pca.transform(X_test)) - X_test) ** 2)
    assert np.mean((model.inverse_transform(codes) - X_test) ** 2) < 0.8 * linear
    assert codes.min() < 0  # the code is linear


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("optimizer", ["auto", "tonga"])
def test_defaults_on_unscaled_letter(optimizer):
    X, y, X_test, y_test = dbn.datasets.load_letter()
    model = dbn.DBNClassifier(optimizer=optimizer, n_epochs=8, random_state=0)
    assert model.fit(X, y).score(X_test, y_test) > 0.94


@pytest.mark.usefixtures("real_data")
def test_defaults_on_nltcs():
    X, _, X_test = dbn.datasets.load_nltcs()
    assert dbn.RBM(32, random_state=0, n_jobs=1).fit(X).score(X_test) > -6.15


@pytest.mark.parametrize("kind", [dbn.RBM, dbn.DBN])
def test_rectifiers_over_pixels_stay_alive(digits, kind):
    codes = kind(20, hidden="relu", random_state=0).fit_transform(digits[0])
    assert codes.any(axis=0).sum() >= 17
