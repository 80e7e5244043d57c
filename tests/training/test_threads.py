"""Threads, forks and signals, mostly in processes of their own."""

import importlib.util
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import blobs, parameters, small, succeeds
from joblib import Parallel, delayed
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import dbn
from dbn._backend.threads import Parallelism, available_threads, choose_parallel

FIT = """
import zlib, dbn
from dbn._backend.threads import Parallel
from harness import blobs, parameters, small
def fit(mode):
    mode = Parallel(mode, 4, 2, 0.375)  # so many workers, however small the model and the data
    model = small(dbn.DBNClassifier, n_jobs=4, parallel=mode).fit(*blobs())
    return zlib.crc32(parameters(model))
"""


def test_training_in_a_child_forked_after_threads_ran():
    code = """
import multiprocessing
expected = [fit("sync"), fit("token")]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, ["sync", "token"]) == expected)
"""
    assert succeeds(FIT + code) == "True\n"


def test_importing_in_a_child_forked_after_another_library_ran_threads():
    code = f"""
import ctypes, os
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 4, 0)
if os.fork() == 0:
    import signal
    signal.alarm(100)
    exec({FIT!r})
    print(fit("token") == fit("token"))
else:
    os.wait()
"""
    assert succeeds(code) == "True\n"


@pytest.mark.parametrize("limit", ["OMP_THREAD_LIMIT=1", "OMP_THREAD_LIMIT=3", "OMP_DYNAMIC=true"])
def test_fewer_threads_than_workers_give_the_same_token_model(limit):
    code = FIT + "print([fit(mode) for mode in ('token', 'sync', 'token-async', 'hogwild')][0])"
    here = {}
    exec(FIT, here)
    assert int(succeeds(code, env=os.environ | dict([limit.split("=")]))) == here["fit"]("token")


def test_limits_from_threadpoolctl_and_joblib_are_respected():
    with threadpool_limits(1):
        assert available_threads() == 1
    assert Parallel(-1)(delayed(available_threads)() for _ in range(2)) == [1, 1]
    assert choose_parallel(Parallelism("sync", 8), 64 * 100, 32, 1000, 0).workers == 1


@pytest.mark.parametrize(
    ("workers", "n_rows", "period"),
    [(2, 2000, 16), (2, 9600, 25), (2, 10**6, 32), (16, 50_000, 2), (16, 10**6, 4)],
)
def test_token_turns_are_longer_where_the_rows_bear_it(workers, n_rows, period):
    chosen = choose_parallel(Parallelism("token", workers), 10**5, 32, n_rows, 0.45)
    assert chosen.period == period


def test_importing_and_fitting_leave_other_libraries_alone():
    code = f"""
import os, numpy, scipy.linalg, sklearn.svm, threadpoolctl
def pools():
    return {{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
before, environment = pools(), dict(os.environ)
{FIT}
fit("token")
assert before.items() <= pools().items() and os.environ == environment
assert numpy.float32(1e-38) * numpy.float32(0.01) > 0  # denormals are not flushed out here
import ctypes
assert not hasattr(ctypes.CDLL(None), "dbn_sgemm_")
"""
    succeeds(code)


def test_import_is_light():
    code = "import sys, dbn; print(*sys.modules)"
    assert not {"matplotlib", "onnx", "safetensors", "mpi4py", "pooch"} & set(
        succeeds(code).split()
    )


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
@pytest.mark.parametrize("order", ["torch, dbn", "dbn, torch"])
def test_beside_torch(order):
    code = "print(fit('token') == fit('token'), torch.ones(300, 300).matrix_power(2).max().item())"
    assert succeeds(f"import {order}\n{FIT}{code}") == "True 300.0\n"


@pytest.mark.parametrize(
    "call",
    [
        "dbn.RBM(2000, n_epochs=10**6, gibbs_steps=20, n_jobs=2).fit(X)",
        "model.sample(200, n_steps=10**7)",
        "if os.fork(): os.wait(); os._exit(0)\n    later(); model.sample(200, n_steps=10**7)",
        "model.log_partition('ais', n_steps=10**7)",
    ],
)
def test_ctrl_c_is_heard_inside_a_long_call(call):
    # No call can finish, or even end an epoch, before the deadline that the harness sets.
    code = f"""
import os, signal, threading, numpy, dbn
X = numpy.broadcast_to(numpy.arange(300) % 2, (10**6, 300))
model = dbn.RBM(500, n_epochs=0).fit(X[:9])
signal.signal(signal.SIGINT, signal.default_int_handler)
def later():
    threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call if "later" in call else "later(); " + call}
except KeyboardInterrupt:
    print("stopped")
"""
    assert succeeds(code) == "stopped\n"


def test_python_threads_share_a_model_and_train_their_own(digits):
    model = small(dbn.DBNClassifier, hidden_layer_sizes=200, n_jobs=2).fit(*digits)
    parts = np.array_split(digits[0], 4) * 5

    def fit(_):
        return parameters(small(dbn.RBM, n_jobs=2, parallel="token").fit(blobs()[0]))

    with ThreadPoolExecutor(4) as pool:
        for found, part in zip(pool.map(model.predict_proba, parts), parts, strict=True):
            np.testing.assert_array_equal(found, model.predict_proba(part))
        np.testing.assert_array_equal(list(pool.map(fit, range(4))), [fit(0)] * 4)


@pytest.mark.parametrize("first", ["dbncore", "sklearn.ensemble"])
@pytest.mark.parametrize("binding", ["OMP_PROC_BIND=true", "OMP_PLACES=cores"])
def test_binding_threads_leaves_every_core_in_use(first, binding):
    code = f"import {first}, dbn; print(dbn._backend.threads.available_threads())"
    assert succeeds(code, env=os.environ | dict([binding.split("=")])) == succeeds(code)


def test_token_workers_on_few_rows_learn_as_well_as_one(digits):
    X, y = digits
    one, many = (
        dbn.DBNClassifier(parallel="token", n_jobs=n, random_state=0).fit(X[::2], y[::2])
        for n in (1, 16)
    )
    assert many.config_["n_jobs"] == 2
    assert many.config_["n_epochs"] == one.config_["n_epochs"]
    assert many.score(X[1::2], y[1::2]) > one.score(X[1::2], y[1::2]) - 0.015
    again = clone(many).set_params(**many.config_).fit(X[::2], y[::2])
    np.testing.assert_array_equal(again.predict_proba(X), many.predict_proba(X))


@pytest.mark.parametrize(
    ("kind", "parallel", "n_jobs"),
    [
        (dbn.RBM, "sync", 2),
        (dbn.RBM, "token", 1),
        (dbn.RBM, dbn.Token(scale=0.5), 2),
        (dbn.DBNClassifier, "token", 2),
    ],
)
def test_other_modes_are_kept(kind, parallel, n_jobs):
    config = small(kind, parallel=parallel, n_jobs=n_jobs).fit(*blobs()).config_
    assert (config["n_jobs"], config["parallel"] == "sync") == (n_jobs, parallel == "sync")


def test_token_defaults_give_way_to_settings(rng):
    X = rng.normal(size=(27_000, 3))

    def config(parallel):
        model = dbn.DBNClassifier(8, n_epochs=1, pretrain=None, parallel=parallel, n_jobs=16)
        found = model.fit(X, X[:, 0] > 0).config_
        return found["n_jobs"], found["batch_size"], found["momentum"]

    assert config("token") == (9, 113, 0)
    assert config(dbn.Token(period=2)) == (16, 64, 0)
    assert config(dbn.Token(scale=0.1)) == (16, 128, 0.9)


def test_sixteen_workers_that_catch_up_learn_as_much_in_a_pass_as_one(rng):
    X = rng.uniform(-1, 1, (9000, 4))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3]

    def error(parallel, n_jobs):
        model = dbn.DBNRegressor(64, hidden="relu", pretrain=None, linear_share=0, random_state=0)
        model.set_params(optimizer="sgd", momentum=0, learning_rate=0.05, batch_size=8, n_epochs=6)
        model.set_params(parallel=parallel, n_jobs=n_jobs)
        return 1 - model.fit(X[:8000], y[:8000]).score(X[8000:], y[8000:])

    one = error("sync", 1)
    assert error(dbn.Token(2), 16) < 1.1 * one
    assert error(dbn.Token(2, scale=1.5 / 16), 16) > 1.5 * one  # damping alone falls behind


@pytest.mark.parametrize("parallel", ["token", "token-async", dbn.Token(period=2)])
@pytest.mark.parametrize("n_jobs", [2, 4])
@pytest.mark.parametrize("kind", [dbn.RBM, dbn.DBN])
def test_a_density_model_shares_its_batches_where_the_token_would_cost_it(kind, parallel, n_jobs):
    model, shared = (
        small(kind, parallel=mode, n_jobs=n_jobs).fit(blobs()[0]) for mode in (parallel, "sync")
    )
    assert model.config_["parallel"] == "sync"
    np.testing.assert_array_equal(parameters(model), parameters(shared))
