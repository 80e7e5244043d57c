"""The slides' two BLAS tables, through the core's own seam."""

import ctypes
import glob
import importlib.util
import multiprocessing.pool
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import CORES, HERE, interleave, median, report, run_parts, seconds

import dbn
import dbncore

LIBRARIES = {
    "reference BLAS": "/usr/lib/*/blas/libblas.so.3",
    "ATLAS": "/usr/lib/*/atlas/libblas.so.3",
    "BLIS": "/usr/lib/*/blis-*/libblis.so.4",
    "MKL": f"{sys.prefix}/lib/libmkl_rt.so*",
}
THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
SERIAL = ("naive C", "reference BLAS", "ATLAS")
SIZE, WIDTH, BATCH = 1024, 512, 32


def padded(values: np.ndarray) -> np.ndarray:
    """Copy a matrix into the core's layout."""
    rows, cols = values.shape
    view = dbncore.core.zeros(rows * dbncore.core.stride(cols)).reshape(rows, -1)[:, :cols]
    view[:] = values
    return view


def _trial(name: str, path: str, threads: int, network: bool) -> float:
    """Return GFLOP/s. Each library lives in a process of its own, since their symbols clash."""
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(threads)))
    library = dbncore.blas.open_library(path) if path else dbncore.blas.library()
    dbncore.core.use_blas(library.sgemm, dbncore.blas.NEVER if name == "dbn kernels" else 2)
    if name == "OpenBLAS":
        dbncore.blas.open_bundled().dbn_openblas_set_num_threads(ctypes.c_int(threads))
    own_threads, rng = threads if name == "dbn kernels" else 1, np.random.default_rng(0)
    repeats = 1 if name in SERIAL else 10
    if network:
        X = rng.normal(size=(BATCH * 20 * repeats, WIDTH)).astype(np.float32)
        model = dbn.RBM(WIDTH, hidden="truncated_exponential", optimizer="sgd", learning_rate=1e-3)
        model.set_params(sampler="cd", precision="float32")
        model.set_params(n_epochs=2, batch_size=BATCH, weight_decay=0, n_jobs=own_threads).fit(X)
        return 5 * 2 * len(X) * WIDTH**2 / model.history_[-1]["seconds"] / 1e9
    left, right, out = (padded(rng.normal(size=(SIZE, SIZE))) for _ in range(3))

    def multiply(rows: slice, count: int = repeats) -> None:
        dbncore.core.multiply(left[rows], right, out[rows], blas=True, repeats=count)

    multiply(slice(64), 1)
    parts = [
        slice(SIZE * i // own_threads, SIZE * (i + 1) // own_threads) for i in range(own_threads)
    ]
    with multiprocessing.pool.ThreadPool(own_threads) as pool:
        return 2 * repeats * SIZE**3 / seconds(lambda: pool.map(multiply, parts)) / 1e9


def cpu() -> None:
    """Compare every library that is installed."""
    with tempfile.TemporaryDirectory() as folder:
        naive = Path(folder, "naive.so")
        subprocess.check_call(
            ["cc", "-O2", "-shared", "-fPIC", HERE / "naive_sgemm.c", "-o", naive]
        )
        found = {
            name: next(iter(sorted(glob.glob(where))), None) for name, where in LIBRARIES.items()
        }
        paths = {"naive C": str(naive)} | found | {"OpenBLAS": "", "dbn kernels": ""}
        trials: dict[Any, Any] = {}
        for name, path in paths.items():
            for threads in range(1, 2 if name in SERIAL else CORES + 1) if path is not None else ():
                pool = multiprocessing.get_context("spawn").Pool(1)
                for network in (False, True):
                    arguments = name, path, threads, network
                    trials[name, threads, network] = lambda p=pool, a=arguments: p.apply(_trial, a)
        rates = interleave(trials, 5)
    rows: list[dict[str, Any]] = []
    for name, threads in dict.fromkeys(key[:2] for key in rates):
        rows.append({"library": name, "threads": threads})
        for network, title in enumerate(["1024-cubed product", "512x512 network, batch 32"]):
            own = rates[name, threads, bool(network)]
            rows[-1][f"{title}, GFLOP/s"] = median(own)
            rows[-1][f"over naive C ({'product' if not network else 'network'})"] = (
                f"{np.median(own / rates['naive C', 1, bool(network)]):.0f}"
            )
    report(
        "blas", rows + [{"library": f"{name}: not installed"} for name in found if not found[name]]
    )


def gpu() -> None:
    """Time cuBLAS on the same shapes, with the operands already on the card."""
    if not importlib.util.find_spec("cupy"):
        report(
            "cublas",
            [{"library": "cuBLAS: not measured, since CuPy is not installed"}],
            timed=False,
        )
        return
    import cupy

    def rate(rows: int, size: int) -> float:
        left, right = (cupy.random.rand(n, size, dtype="f4") for n in (rows, size))
        out, device = left @ right, cupy.cuda.Device()
        device.synchronize()
        took = seconds(
            lambda: ([cupy.matmul(left, right, out=out) for _ in range(200)], device.synchronize())
        )
        return 400 * rows * size**2 / took / 1e9

    rates = interleave(
        {"1024-cubed": lambda: rate(SIZE, SIZE), "32x512x512": lambda: rate(BATCH, WIDTH)}
    )
    row = {"library": f"cuBLAS, {cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}"}
    report(
        "cublas",
        [row | {f"{n} product, GFLOP/s": median(r, 0) for n, r in rates.items()}],
        timed=False,
    )


if __name__ == "__main__":
    run_parts(cpu, gpu)
