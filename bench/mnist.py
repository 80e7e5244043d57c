"""The whole MNIST job, on threads, on MPI ranks and in PyTorch."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from common import CORES, DBN_RECIPE, mean, median, report, run_parts

import dbn
from dbn._cli.demo import MNIST_RECIPE

IN_FLOATS = DBN_RECIPE | {"precision": "float32"}  # as PyTorch runs it
SEEDS = range(3)
X, y, X_test, y_test = dbn.datasets.load_mnist()


def _result(started: float, predict: Any) -> tuple[float, float]:
    return time.perf_counter() - started, 100 * float(np.mean(predict(X_test) != y_test))


def _ours(seed: int, comm: Any = None, **settings: Any) -> tuple[float, float]:
    own = slice(None) if comm is None else slice(comm.rank, None, comm.size)
    model = dbn.DBNClassifier(**settings, random_state=seed)
    started = time.perf_counter()
    return _result(started, model.fit(X[own], y[own], comm=comm).predict)


def _on_two_ranks(seed: int) -> tuple[float, float]:
    launcher = Path(sys.executable).with_name("mpiexec")
    return json.loads(
        subprocess.check_output([launcher, "-n", "2", sys.executable, __file__, "rank", str(seed)])
    )


def _one_rank(seed: int) -> None:
    from mpi4py import MPI

    result = _ours(seed, MPI.COMM_WORLD, n_jobs=1, **IN_FLOATS)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(result))


def _pytorch(seed: int) -> tuple[float, float]:
    import torch_peer

    started = time.perf_counter()
    return _result(started, torch_peer.train_dbn(X, y, DBN_RECIPE, seed))


def job() -> None:
    """Run every contender on each seed in turn."""
    contenders = {
        "recipe, one thread": lambda seed: _ours(seed, n_jobs=1, **IN_FLOATS),
        f"recipe, {CORES} threads": lambda seed: _ours(seed, **IN_FLOATS),
        f"recipe in 8 bits, {CORES} threads": lambda seed: _ours(seed, **DBN_RECIPE),
        "recipe, two MPI ranks of one thread": _on_two_ranks,
        f"recipe in PyTorch, {CORES} threads": _pytorch,
        f"`DBNClassifier()`, {CORES} threads": _ours,
    }
    results = np.array([[run(seed) for run in contenders.values()] for seed in SEEDS])
    times, errors = results.T
    peer = times[list(contenders.values()).index(_pytorch)]
    rows = [
        {
            "run": name,
            "test error, %": mean(errors[index]),
            "seconds": median(times[index], 0),
            "time / one thread": median(times[index] / times[0], 2),
            "time / PyTorch": median(times[index] / peer, 2),
        }
        for index, name in enumerate(contenders)
    ]
    report("mnist", rows, results)


def demo() -> None:
    """Run the recipe of `dbn demo mnist`."""
    times, errors = np.transpose([_ours(seed, **MNIST_RECIPE) for seed in SEEDS])
    report("mnist-demo", [{"test error, %": mean(errors), "seconds": median(times, 0)}], errors)


if __name__ == "__main__" and sys.argv[1:2] == ["rank"]:
    _one_rank(int(sys.argv[2]))
elif __name__ == "__main__":
    run_parts(job, demo)
