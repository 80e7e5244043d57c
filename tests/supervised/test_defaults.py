"""What a predictor with nothing set makes of a table."""

import numpy as np
import pytest
from harness import parameters
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import dbn
from dbn._backend.layer import random_layer
from dbn._supervised import linear as skip
from dbn._training.network import Network
from dbn._training.state import State
from dbn._training.steps import Fit

PREDICTORS = [dbn.DBNClassifier, dbn.DBNRegressor]


def linear_table(kind, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    y = (X * np.linspace(-1, 1, 10)).sum(axis=1) + 0.5 * rng.normal(size=n_rows)
    return X, y > 0 if kind is dbn.DBNClassifier else y


def output_inputs(weights, biases, X):
    for W, b in zip(weights[:-1], biases[:-1], strict=True):
        X = np.maximum(X @ W.astype(float) + b, 0)
    return X @ weights[-1] + biases[-1]


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_blend_gives_the_weighted_mean_of_two_models(rng, n_outputs):
    units = [(("gaussian", 5),), (("relu", 16),), (("relu", 9),), (("gaussian", n_outputs),)]
    network = [random_layer(*units[i : i + 2], rng) for i in range(3)]
    linear, X = random_layer(units[0], units[-1], rng), 100 * rng.normal(size=(50, 5))
    for layer in (*network, linear):
        layer.hidden_bias[:] = rng.normal(size=layer.n_hidden)
    state = State(
        0, Network(None, dict(zip(["hidden0", "hidden1", "output"], network, strict=True)))
    )
    skip.reserve_skip_connection(Fit(state, None, None))

    def through(parts):
        return output_inputs([p.weights for p in parts], [p.hidden_bias for p in parts], X)

    nonlinear, linear_part = through(network), through([linear])
    skip.blend(state, linear, 0.3)
    blended = through(network)
    np.testing.assert_allclose(blended, 0.7 * nonlinear + 0.3 * linear_part, atol=1e-3)


@pytest.mark.parametrize("kind", PREDICTORS)
def test_the_linear_model_ends_near_its_penalised_optimum(monkeypatch, kind):
    X, y = linear_table(kind, 100)
    fits, blend = [], skip.blend
    monkeypatch.setattr(skip, "blend", lambda *given: fits.append(given[1]) or blend(*given))
    kind(n_members=1, random_state=0).fit(X, y)
    found, units = fits[-1].weights, (X - X.mean(axis=0)) / X.std(axis=0)
    if kind is dbn.DBNRegressor:
        found, expected = found[:, 0], Ridge(1).fit(units, y / y.std()).coef_
    else:  # two softmax columns each bear half of the difference between them
        found = found[:, 1] - found[:, 0]
        expected = LogisticRegression(C=2 / (10 / 16)).fit(units, y).coef_[0]
    assert np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected)


@pytest.mark.parametrize("kind", PREDICTORS)
def test_a_linear_target_is_learned_as_well_as_by_a_linear_model(kind):
    (X, y), test = linear_table(kind, 600), linear_table(kind, 20_000, seed=1)
    peer = LogisticRegression() if kind is dbn.DBNClassifier else LinearRegression()
    blended, plain, best = (
        1 - model.fit(X, y).score(*test)
        for model in (kind(random_state=0), kind(linear_share=0, random_state=0), peer)
    )
    assert blended < 1.07 * best < plain


def test_a_nonlinear_target_gets_the_plain_network(rng):
    X = rng.normal(size=(600, 3))
    chosen, plain = (
        dbn.DBNRegressor(linear_share=fraction, random_state=0).fit(X, X[:, 0] * X[:, 1])
        for fraction in ("auto", 0)
    )
    np.testing.assert_array_equal(parameters(chosen), parameters(plain))
    assert "linear_share" not in chosen.history_[-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_layer_sizes": (20, 9, 12)},
        {"n_epochs": 2},
        {"optimizer": dbn.Tonga(blocks="kronecker")},
    ],
    ids=str,
)
def test_other_settings_leave_the_blend_on_and_the_sizes_as_given(settings):
    X, y = linear_table(dbn.DBNRegressor, 300)
    model = dbn.DBNRegressor(random_state=0, **settings).fit(X, y)
    assert model.config_["linear_share"] > 0.5
    assert model.score(X, y) > 0.93
    sizes = settings.get("hidden_layer_sizes", model.config_["hidden_layer_sizes"])
    assert tuple(map(len, model.intercepts_[:-1])) == sizes


def test_a_blended_model_is_an_ordinary_one(tmp_path):
    X, y = linear_table(dbn.DBNClassifier, 200)
    model = dbn.DBNClassifier(visible="gaussian", random_state=0).fit(X, y)
    sizes = model.config_["hidden_layer_sizes"]
    assert [W.shape[1] for W in model.coefs_] == [*sizes, 2]
    probabilities, units = model.predict_proba(X), (X - X.mean(axis=0)) / X.std(axis=0)
    by_hand = softmax(output_inputs(model.coefs_, model.intercepts_, units), axis=1)
    np.testing.assert_allclose(probabilities, by_hand, atol=1e-4)
    dbn.save(model, tmp_path / "saved")
    loaded = dbn.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict_proba(X), probabilities)
    assert loaded.history_[-1]["linear_share"] == model.history_[-1]["linear_share"]
    loaded.partial_fit(X, y).set_params(warm_start=True).fit(X, y)
    assert loaded.score(X, y) > 0.9
    assert loaded.transform(X).shape == (200, sizes[-1])


@pytest.mark.parametrize("records_before", [3, 12, None])
def test_a_checkpoint_resumes_to_the_same_blend(tmp_path, rng, records_before):
    X = rng.standard_t(1.5, (200, 2))
    y = X[:, 0] + np.arcsinh(X[:, 1])

    def keep(model, record):
        if records_before in (None, len(model.history_)):
            dbn.Checkpoint(tmp_path / "saved")(model, record)

    whole = dbn.DBNRegressor(random_state=0, callbacks=keep).fit(X, y)
    assert whole.history_[-1]["linear_share"] > 0
    resumed = dbn.load(tmp_path / "saved").set_params(callbacks=None).resume(X, y)
    np.testing.assert_array_equal(parameters(resumed), parameters(whole))


def test_a_compressed_column_takes_back_its_own_extremes(rng):
    X = np.exp(12 * rng.normal(size=(300, 1)))
    model = dbn.DBNRegressor(random_state=0).fit(X, np.log1p(X[:, 0]))
    assert model.score(X, np.log1p(X[:, 0])) > 0.9


def test_many_one_hot_columns_are_a_table(rng):
    levels = rng.integers(8, size=(2500, 15))
    X = np.eye(8)[levels].reshape(2500, -1)
    y = rng.normal(size=(15, 8))[np.arange(15), levels].sum(axis=1) + rng.normal(size=2500)
    model = dbn.DBNRegressor(random_state=0).fit(X[:1000], y[:1000])
    best = LinearRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert model.score(X[1000:], y[1000:]) > best - 0.01


def test_rare_words_are_a_table(rng):
    X = rng.random((300, 3000)) < 0.002
    model = dbn.DBNClassifier(n_epochs=0, pretrain=None).fit(X, np.arange(300) % 2)
    assert (model.config_["hidden"], model.config_["input_dropout"]) == ("relu", 0)


@pytest.mark.parametrize("n_rows", [1, 200])
def test_pixels_are_an_image_in_any_order(rng, n_rows):
    X, y = dbn.datasets.make_rectangles(n_rows, random_state=0)
    model = dbn.DBNClassifier(random_state=0).partial_fit(rng.permutation(X, axis=1), y, [0, 1])
    assert [W.shape[1] for W in model.coefs_] == [500, 500, 2]


@pytest.mark.parametrize("kind", PREDICTORS)
def test_the_blend_heeds_weights_and_missing_values(rng, kind):
    (X, y), test = linear_table(kind, 400), linear_table(kind, 2000, seed=1)
    X[rng.random(X.shape) < 0.02] = np.nan
    X[200:] *= -1  # rows that say the opposite
    weights = np.repeat([1.5, 0.001], 200)
    smoothing = {"label_smoothing": 0.05} if kind is dbn.DBNClassifier else {}
    model = kind(n_members=1, missing="marginalize", random_state=0, **smoothing).fit(X, y, weights)
    assert model.history_[-1]["linear_share"] > 0.3
    assert model.score(*test) > 0.88
    assert kind(random_state=0).fit(X, y, weights).score(*test) > 0.88
