"""Where the time goes, by `perf`, and how near the kernels come to the machine's limits."""

import ctypes
import functools
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from blas import padded
from common import HERE, interleave, median, report, run_parts, seconds
from scipy import sparse
from throughput import ours

import dbn
import dbncore

KERNELS = {
    "sparse product": r"sparse_\w+",
    "dense product": r"dense_\w+",
    "transposing": "dbn_transpose",
    "listing non-zeros": "list_rows|dbn_operand_of",
    "units and noise": "activate|backward|log_normaliser|dbn_log_weight",
    "reading rows": r"read_\w+|scale_\w+|dbn_(encode|prefetch)_row|dbn_summarise",
}


@functools.cache
def _workloads() -> dict[str, tuple[Any, int]]:
    """Return each piece of work, and the examples in it."""
    X, y, _, _ = dbn.datasets.load_mnist()
    X, y = X[:20_000], y[:20_000]
    small, csr = X.reshape(-1, 28, 28)[:, 10:18, 10:18].reshape(-1, 64), sparse.csr_matrix(X)
    rbm = functools.partial(dbn.RBM, n_epochs=1, batch_size=32, weight_decay=0, n_jobs=1)
    fitted = ours("supervised", 32, n_jobs=1).set_params(visible="auto").fit(X, y)
    return {
        "RBM 784x500": (lambda: rbm(500).fit(X), len(X)),
        "RBM 784x500, CSR": (lambda: rbm(500).fit(csr), len(X)),
        "RBM 784x500, batch 1": (lambda: rbm(500, batch_size=1).fit(X[:4000]), 4000),
        "RBM 64x100": (lambda: rbm(100, n_epochs=10).fit(small), 10 * len(X)),
        "RBM 784x4000": (lambda: rbm(4000).fit(X[:6000]), 6000),
        "SGD 784-800-10": (lambda: fitted.fit(X, y), len(X)),
        "predict, one row": (lambda: [fitted.predict(X[i : i + 1]) for i in range(2000)], 2000),
    }


def _shares(name: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        record = ["perf", "record", "-q", "-e", "cpu-clock", "-o", f"{folder}/data", "-p"]
        with subprocess.Popen(
            [sys.executable, __file__, "spin", name], stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()  # it has loaded its data
            subprocess.check_call([*record, str(child.pid), "sleep", "2"])
            child.kill()
        listing = subprocess.check_output(
            ["perf", "report", "-i", f"{folder}/data", "--stdio", "--sort", "symbol"], text=True
        )
    shares: Counter[str] = Counter()
    for share, symbol in re.findall(r"([\d.]+)%\s+\[.\] (\w+)", listing):
        kernel = next((k for k, pattern in KERNELS.items() if re.fullmatch(pattern, symbol)), "")
        shares[kernel] += float(share)
    found = {kernel: shares[kernel] for kernel in KERNELS}
    return {
        f"{k}, %": f"{v:.0f}" for k, v in (found | {"the rest": 100 - sum(found.values())}).items()
    }


def profile() -> None:
    """Time each workload on one thread, and share the time out among the kernels."""
    workloads = _workloads()
    times = interleave(
        {name: functools.partial(seconds, work) for name, (work, _) in workloads.items()}
    )
    rows = [
        {"work": name, "µs an example": median(times[name] / count * 1e6)} | _shares(name)
        for name, (_, count) in workloads.items()
    ]
    report("profile", rows)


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


if __name__ == "__main__" and sys.argv[1:2] == ["spin"]:
    work = _workloads()[sys.argv[2]][0]
    print(flush=True)
    while True:
        work()
elif __name__ == "__main__":
    run_parts(profile, limits)
