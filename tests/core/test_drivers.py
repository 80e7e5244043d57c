import numpy as np
import pytest
from harness import OPTIMIZERS, blobs, parameters, random_layer, small, train, values_of
from oracles import UNITS, Twin

import dbn
import dbncore
from dbn._backend import threads
from dbn._backend.job import Data, outputs
from dbn._backend.settings import Backprop
from dbn._backend.stages import Stage, forward
from dbn._backend.threads import Parallel
from dbn._training import workers


@pytest.fixture(autouse=True)
def threads_however_small_the_model(monkeypatch):
    monkeypatch.setattr(threads, "MIN_WORK_IN_A_BATCH", 1)


MODES = ["sync", "token", "token-async", "hogwild"]


def linear(n_in, n_out, rng):
    layer = random_layer((("gaussian", n_in),), (("gaussian", n_out),), rng)
    layer.buffer[:] = 0
    return layer


@pytest.mark.parametrize("mode", ["token", "token-async", "summed"])
@pytest.mark.parametrize(("workers", "period"), [(2, 1), (3, 4), (16, 2)])
@pytest.mark.parametrize("least_speed_ratio", [0, np.inf])
def test_written_deltas_add_up(rng, trade_above, mode, workers, period, least_speed_ratio):
    trade_above(least_speed_ratio)
    # Each row moves one row of weights. Targets dwarf predictions, so its step is known exactly.
    layer, targets = linear(203, 40, rng), rng.integers(1, 9, (203, 40)).astype("f4")
    layer.hidden_parameters[1] = 6
    data = Data(np.eye(203))._replace(target_size=40, targets=targets)
    stages = [Stage(Backprop(), [layer], learns=True)]
    train(data, stages, [2.0**-20] * 203, parallel=Parallel(mode, workers, period, 1))
    np.testing.assert_allclose(layer.weights * 2**20, targets, rtol=1e-4)
    np.testing.assert_allclose(layer.hidden_bias * 2**20, targets.sum(axis=0), rtol=1e-4)


@pytest.mark.parametrize("catch_up", [0, 0.2])
@pytest.mark.parametrize(("workers", "period", "scale"), [(2, 1, 1), (3, 2, 0.5), (16, 1, 0.25)])
def test_token_mode_is_its_sequential_description(rng, workers, period, scale, catch_up):
    layer, X, Y = linear(30, 50, rng), rng.normal(size=(77, 30)), rng.normal(size=(77, 50))
    data = Data(X)._replace(target_size=50, targets=Y.astype("f4"))
    stages = [Stage(Backprop(), [layer], learns=True)]
    rates = np.linspace(0.01, 0, 77)
    train(data, stages, rates, parallel=Parallel("token", workers, period, scale, catch_up))
    X, shared = np.column_stack([X, np.ones(77)]), np.zeros((31, 50))
    copies, backlogs = [shared] * workers, np.zeros((workers, 31, 50))
    for first in range(0, 77, workers * period):
        for worker, start in enumerate(copies):
            w = start
            for row in range(first + worker, min(77, first + workers * period), workers):
                w = w - rates[row] * np.outer(X[row], X[row] @ w - Y[row])
            if rates[first]:
                backlogs[worker] += (1 - scale) * (w - start) / rates[first]
            paid = catch_up * backlogs[worker]
            backlogs[worker] -= paid
            copies[worker] = shared = shared + scale * (w - start) + rates[first] * paid
    np.testing.assert_allclose(layer.weights, shared[:-1], atol=1e-5)


@pytest.mark.parametrize("mode", ["sync", "token"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_reproducible_modes_do_not_depend_on_where_slices_fall(
    monkeypatch, digits, mode, optimizer
):
    def fit():
        settings = {"pretrain": dbn.Pretraining(optimizer=optimizer), "optimizer": optimizer}
        model = small(dbn.DBNClassifier, hidden_layer_sizes=(40, 20), sampler="pcd", **settings)
        how = dbn.Token(period=2, scale=0.5) if mode == "token" else mode
        return parameters(
            model.set_params(n_jobs=3, parallel=how).fit(digits[0][:400], digits[1][:400])
        )

    whole = fit()
    monkeypatch.setattr(workers, "SLICE_SECONDS", 0)
    monkeypatch.setattr(workers, "FIRST_SLICE_WORK", 0)
    np.testing.assert_array_equal(fit(), whole)


@pytest.mark.parametrize("kind", [dbn.DBNClassifier, dbn.DeepAutoencoder, dbn.DBN])
@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_reclaiming_cache_lines_changes_no_result(digits, kind, precision, optimizer):
    def fit(least_gain):
        model = small(kind, hidden_layer_sizes=(40, 20), batch_size=100, n_jobs=3)
        model.set_params(precision=precision, optimizer=optimizer)
        dbncore.core.reclaim_above(least_gain)
        try:
            return parameters(model.fit(digits[0][:400], digits[1][:400]))
        finally:
            dbncore.core.reclaim_above()

    np.testing.assert_array_equal(fit(0), fit(np.inf))


@pytest.fixture
def trade_above():
    yield dbncore.core.trade_above
    dbncore.core.trade_above()


@pytest.mark.parametrize(("n_jobs", "period"), [(2, 8), (3, 1), (5, 20)])
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_threads_that_trade_workers_change_no_result(
    digits, trade_above, n_jobs, period, precision
):
    def fit(least_speed_ratio):
        trade_above(least_speed_ratio)
        model = small(dbn.DBNClassifier, hidden_layer_sizes=(40, 20), batch_size=4, sampler="pcd")
        model.set_params(precision=precision, n_jobs=n_jobs, parallel=dbn.Token(period))
        return parameters(model.fit(digits[0][:700], digits[1][:700]))

    np.testing.assert_array_equal(fit(0), fit(np.inf))


@pytest.mark.parametrize("kind", [dbn.DBNClassifier, dbn.DeepAutoencoder])
def test_sync_is_the_serial_algorithm(kind):
    settings = {"pretrain": "autoencoder", "hidden_layer_sizes": (50, 33), "parallel": "sync"}
    one, three = (small(kind, n_jobs=n, **settings).fit(*blobs()) for n in (1, 3))
    np.testing.assert_allclose(parameters(three), parameters(one), atol=1e-4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("unit", UNITS)
def test_every_unit_learns_on_every_driver(rng, mode, unit):
    patterns = values_of(((unit, 12),), 2, rng)
    X = patterns[rng.integers(2, size=200)]
    if unit == "categorical":
        X = np.tile(rng.integers(3, size=(200, 1)), 4)
    for settings in ({"visible": unit}, {"hidden": unit}):
        brief, model = (
            dbn.RBM(12, n_epochs=n, n_jobs=2, parallel=mode, random_state=0, **settings).fit(X)
            for n in (1, 15)
        )
        if unit == "relu":  # which has no likelihood
            assert np.mean((model.reconstruct(X) - X) ** 2) < 0.8 * X.var(axis=0).mean()
        elif settings == {"hidden": "gaussian"}:  # facing Gaussians, it would have to be annealed
            assert model.history_[-1]["loss"] < 0.9 * model.history_[0]["loss"]
        else:  # not the loss, which one rare sample of an exponential unit can multiply
            assert model.score(X) > brief.score(X) + 0.005
        assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_sixteen_workers_learn(mode, optimizer):
    X, y = blobs(600)
    how = dbn.Token(1, 1.5 / 16, wait=mode == "token") if "token" in mode else mode
    model = small(dbn.DBNClassifier, hidden_layer_sizes=20, n_epochs=4, pretrain=None)
    model.set_params(batch_size=100 if mode == "sync" else 4, learning_rate=0.1)
    model.set_params(n_jobs=16, parallel=how, optimizer=optimizer)
    assert model.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("mode", MODES)
def test_a_diverging_worker_ends_the_fit(mode):
    model = small(dbn.DBNRegressor, optimizer="sgd", learning_rate=1e6, n_jobs=4, parallel=mode)
    with pytest.raises(ValueError, match="learning_rate"):
        model.fit(*blobs())


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_worker_counts_its_own_steps(optimizer):
    X, settings = blobs(48)[0], {"batch_size": 16, "optimizer": optimizer, "parallel": "token"}
    model = small(dbn.RBM, n_jobs=2, n_epochs=5, sampler="cd", **settings).fit(X)
    assert model._state.progress["rbm"].counts == [10, 5]


def test_a_worker_with_fewer_batches_corrects_adam_by_its_own_count(rng):
    # With a steady gradient, a rightly corrected Adam moves every weight by the rate at each step.
    def second_worker_only(done):
        return np.round(done * 30) % 3 == 1

    X, y = np.ones((48, 1)), np.zeros(48)
    model = small(dbn.DBNClassifier, pretrain=None, batch_size=16, hidden="bernoulli", dropout=0)
    model.set_params(parallel=dbn.Token(1, 1), n_jobs=2, learning_rate=1e-4, n_epochs=0)
    before = model.partial_fit(X[:1], y[:1], [0, 1]).intercepts_[-1].copy()
    model._state.progress.clear()
    model.set_params(n_epochs=10, learning_rate_schedule=second_worker_only, warm_start=True)
    moved = model.fit(X, y).intercepts_[-1] - before
    np.testing.assert_allclose(moved, [1e-3, -1e-3], rtol=0.01)


@pytest.mark.parametrize("n_threads", [1, 2, 3, 7])
@pytest.mark.parametrize("n_rows", [7, 8, 9, 50, 193, 1001])
def test_threads_that_share_out_an_evaluation_reach_every_row(rng, monkeypatch, n_rows, n_threads):
    monkeypatch.setattr(threads, "MIN_WORK_IN_A_CALL", 1)
    layer, X = random_layer((("gaussian", 5),), (("bernoulli", 3),), rng), rng.random((n_rows, 5))
    found = outputs(Data(X), forward([layer]), n_threads)
    np.testing.assert_allclose(found, Twin(layer).up(X), atol=1e-5)
