"""How near the float32 kernels come to the machine's limits."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from blas import padded
from common import HERE, interleave, median, report, run_parts, seconds

import dbn
import dbncore


def limits() -> None:
    """Compare the products with loops that do nothing but their multiply-adds or their loads."""
    rng, X = np.random.default_rng(0), dbn.datasets.load_mnist()[0][:32] / 255
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.check_call(["cc", *flags, HERE / "peak.c", "-o", Path(folder, "peak.so")])
        peak = ctypes.CDLL(f"{folder}/peak.so")
    peak.from_registers.restype = peak.from_cache.restype = ctypes.c_double

    def product(left: np.ndarray, cols: int, update: bool = False) -> float:
        shapes = [(len(left), cols), (left.shape[1], cols)][:: 1 if update else -1]
        right, out = (padded(rng.random(shape)) for shape in shapes)
        options = {
            "transpose_left": update,
            "blend": (1, 1e-6) if update else None,
            "repeats": 1000,
        }
        took = seconds(lambda: dbncore.core.multiply(padded(left), right, out, **options))
        return 2000 * np.count_nonzero(left) * cols / took / 1e9

    def ceiling(loop: Any, *arguments: Any) -> float:
        done: list[float] = []
        return 1e-9 / seconds(lambda: done.append(loop(*arguments))) * done[0]

    bounds = {
        "multiply-adds in registers": functools.partial(ceiling, peak.from_registers),
        "one first-level load for each": functools.partial(ceiling, peak.from_cache, 32 * 1024),
    }
    cases = {
        "dense, 32x784x500": (functools.partial(product, rng.random((32, 784)), 500), 0),
        "dense update, 784x32x500": (
            functools.partial(product, rng.random((32, 784)), 500, True),
            0,
        ),
        "sparse, 32x784x500, MNIST": (functools.partial(product, X, 500), 1),
        "sparse update, 784x32x500, MNIST": (functools.partial(product, X, 500, True), 1),
        "sparse, 32x784x4000, MNIST": (functools.partial(product, X, 4000), 1),
    }
    rates, rows = interleave(bounds | {name: trial for name, (trial, _) in cases.items()}), []
    for name, (_, index) in cases.items():
        bound = list(bounds)[index]
        rows.append({"product": name, "useful GFLOP/s": median(rates[name], 0), "limit": bound})
        rows[-1] |= {
            "limit, GFLOP/s": median(rates[bound], 0),
            "% of limit": median(100 * rates[name] / rates[bound], 0),
        }
    report("limits", rows)


if __name__ == "__main__":
    run_parts(limits)
