"""Examples a second, beside scikit-learn, PyTorch and JAX doing the same work."""

import functools
import itertools
import multiprocessing
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from common import Row, interleave, median, picture, report, run_parts, seconds

import dbn

ROWS, RATE = 12_800, 0.05
PEERS = ("scikit-learn", "PyTorch", "JAX")


def ours(task: str, batch: int, **settings: Any) -> Any:
    """Return the estimator that does one epoch of a task."""
    settings = {"n_epochs": 1, "batch_size": batch, "learning_rate": RATE} | settings
    settings |= {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "hidden": "bernoulli"}
    if task == "RBM":
        return dbn.RBM(500, sampler="cd", visible="bernoulli", **settings)
    plain = {"dropout": 0, "input_dropout": 0, "label_smoothing": 0}
    return dbn.DBNClassifier(800, visible="bernoulli", pretrain=None, **plain, **settings)


def inputs() -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return MNIST, rows that are half non-zero and dense rows, and labels."""
    X, y, _, _ = dbn.datasets.load_mnist()
    dense = np.random.default_rng(0).random((ROWS, 784), np.float32)
    rows = {"MNIST": X[:ROWS] / np.float32(255), "half": (2 * dense - 1).clip(0), "dense": dense}
    return rows, y[:ROWS].astype(np.int64)


def _peers(task: str, X: np.ndarray, y: np.ndarray, batch: int) -> dict[str, Callable[[], Any]]:
    import jax
    import jax_peer
    import torch
    import torch_peer
    from sklearn.neural_network import BernoulliRBM, MLPClassifier

    tensors, arrays = [torch.from_numpy(a) for a in (X, y)], jax.device_put([X, y])
    order = jax.device_put(np.random.default_rng(0).permutation(ROWS))
    shared = {"batch_size": batch}
    if task == "RBM":
        model = BernoulliRBM(500, learning_rate=RATE, n_iter=1, **shared)
        by_hand = functools.partial(torch_peer.train_rbm, tensors[0], 500)
        compiled = functools.partial(jax_peer.train_rbm, arrays[0], order, 500)
    else:
        shared |= {"solver": "sgd", "momentum": 0, "alpha": 0, "max_iter": 1}
        model = MLPClassifier(800, "logistic", learning_rate_init=RATE, **shared)
        by_hand = functools.partial(torch_peer.train_mlp, *tensors, 800)
        compiled = functools.partial(jax_peer.train_mlp, *arrays, order, 800)
    jax.block_until_ready(compiled(batch, RATE))  # compiling is not timed
    works = {
        "scikit-learn": lambda: model.fit(X[: ROWS // 4], y[: ROWS // 4]),
        "PyTorch": lambda: by_hand(batch, RATE),
        "JAX": lambda: jax.block_until_ready(compiled(batch, RATE)),
    }
    if torch.cpu._is_avx512_bf16_supported():  # anywhere else it is emulated, and slower
        in_bf16 = functools.partial(torch_peer.in_bfloat16, by_hand, batch, RATE)
        works["PyTorch"] = min(works["PyTorch"], in_bf16, key=seconds)
    return works


def _rate(name: str, work: Callable[[], Any]) -> float:
    return (ROWS // 4 if name == "scikit-learn" else ROWS) / seconds(work) / 1000


def _measure(threads: int) -> list[Row]:
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    (data, y), cells = inputs(), []
    for task, name, batch in itertools.product(["RBM", "supervised"], data, [16, 32, 128]):
        if batch != 32 and (name == "half" or threads > 1):
            continue
        fit = functools.partial(ours(task, batch, n_jobs=threads).fit, data[name], y)
        works = {"dbn": fit} | _peers(task, data[name], y, batch)
        rates = interleave(
            {who: functools.partial(_rate, who, work) for who, work in works.items()}, 3
        )
        cells.append({"task": task, "input": name, "batch": batch, "threads": threads} | rates)
    return cells


def _on_cores(threads: int) -> list[Row]:
    """Measure in a new process that sees only so many cores, which every library respects."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:threads])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        os.sched_setaffinity(0, allowed)
        return pool.apply(_measure, (threads,))


def _chart(cells: list[Row]) -> None:
    from matplotlib import pyplot

    shown = [c for c in cells if (c["input"], c["batch"], c["threads"]) == ("MNIST", 32, 1)]
    figure, axes = pyplot.subplots(1, 2, figsize=(8, 1.9), sharey=True, layout="constrained")
    for ax, cell, title in zip(axes, shown, ["RBM, 784x500, CD-1", "SGD, 784-800-10"], strict=True):
        names = [*PEERS, "dbn"]
        rates = [np.median(cell[name]) for name in names]
        ax.bar_label(ax.barh(names, rates, color=["#aab"] * 3 + ["#c33"]), fmt=" %.0f")
        ax.set(title=title, xticks=[], xlabel="thousand MNIST examples a second, one core")
        ax.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(picture("throughput"), dpi=100)


def peers() -> None:
    """Measure the whole table."""
    cells, rows = _on_cores(1) + _on_cores(2), []
    for cell in cells:
        fastest = max(PEERS, key=lambda peer, cell=cell: np.median(cell[peer]))
        row = cell | {name: f"{np.median(cell[name]):.1f}" for name in ("dbn", *PEERS)}
        rows.append(row | {"dbn / fastest peer": median(cell["dbn"] / cell[fastest], 2)})
    report("throughput", rows, cells)
    _chart(cells)


if __name__ == "__main__":
    run_parts(peers)
