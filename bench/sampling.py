"""Gibbs sampling and annealing of a trained RBM(500), beside PyTorch, JAX and rbms."""

import copy
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from common import interleave, load_binarised_mnist, median, remembered, report, run_parts, seconds

import dbn
from dbn._backend import Data, Stage, forward, outputs
from dbn._rbm.annealing import anneal
from dbn._rbm.modes import find_modes
from dbn._rbm.sampler import Sampler


@remembered
def _trained() -> tuple[Any, np.ndarray]:
    X, _, X_test, _ = load_binarised_mnist()
    return dbn.RBM(500, random_state=0).fit(X), X_test.astype(np.float32)


def _peers(model: Any, V: np.ndarray, n_steps: int, anneals: bool) -> dict[str, Callable[[], Any]]:
    """Return each peer's run, in whichever of its precisions is faster here."""
    import jax
    import jax_peer
    import torch
    import torch_peer
    from rbms.bernoulli_bernoulli.classes import BBRBM

    torch.set_num_threads(1)
    parts = [model.components_.T.copy(), model.intercept_visible_, model.intercept_hidden_]

    def works(precision: str, count: int) -> dict[str, Callable[[], Any]]:
        *own, v = (torch.tensor(part, dtype=getattr(torch, precision)) for part in (*parts, V))
        *arrays, start = (jax.numpy.asarray(part, precision) for part in (*parts, V))
        peer = BBRBM(*own)
        chains = peer.init_chains(len(V), start_v=v)
        return {
            "PyTorch": lambda: torch_peer.gibbs(own, v, count, anneals),
            "JAX": lambda: jax.block_until_ready(jax_peer.gibbs(arrays, start, count, anneals)),
        } | ({} if anneals else {"rbms": lambda: peer.sample_state(chains, count)})

    brief = {precision: works(precision, 5) for precision in ("float32", "bfloat16")}
    best = {}
    for name in brief["float32"]:
        times = {key: min(seconds(own[name]) for _ in range(3)) for key, own in brief.items()}
        best[name] = works(min(times, key=times.__getitem__), n_steps)[name]
        best[name]()  # compiling is not timed
    return best


def _training_seconds(model: Any, V: np.ndarray, n_steps: int) -> float:
    """Time two more updates of PCD-k, whose chains make so many steps in all."""
    model = copy.deepcopy(model).set_params(warm_start=True, n_epochs=2, early_stopping=False)
    model.set_params(batch_size=len(V), gibbs_steps=n_steps // 2, learning_rate=1e-5)
    return sum(record["seconds"] for record in model.fit(V).history_[-2:])


def peers() -> None:
    """Time a sweep of one chain on one core."""
    (model, X), rows = _trained(), []
    sampler = Sampler(model._layer, np.random.default_rng(0), 1)
    base, _ = find_modes(sampler, 1024)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])  # JAX sizes its pool of threads by this
    model.set_params(n_jobs=1)
    jobs = [
        ("`gibbs`", 1, 5000, lambda V, n: seconds(lambda: model.gibbs(V, n))),
        ("`gibbs`", 256, 200, lambda V, n: seconds(lambda: model.gibbs(V, n))),
        ("annealing", 256, 200, lambda V, n: seconds(lambda: anneal(sampler, base, len(V), n))),
        ("PCD-100", 256, 200, functools.partial(_training_seconds, model)),
    ]
    for work, n_chains, n_steps, own in jobs:
        others = _peers(model, X[:n_chains], n_steps, work == "annealing")
        times = interleave(
            {"dbn": functools.partial(own, X[:n_chains], n_steps)}
            | {name: functools.partial(seconds, other) for name, other in others.items()}
        )
        ours, fastest = times["dbn"], min(list(times.values())[1:], key=np.median)
        rows.append(
            {"work": work, "chains": n_chains}
            | {f"{name}, µs": median(1e6 * t / n_chains / n_steps) for name, t in times.items()}
            | {"speed-up": median(fastest / ours)}
        )
    os.sched_setaffinity(0, cores)
    report("sampling", rows)


def threads() -> None:
    """Time two threads against one."""
    (model, X), rows = _trained(), []
    works = {
        "`gibbs`, 256 chains": lambda: model.gibbs(X[:256], 1000, random_state=0),
        "`sample(1000)`": lambda: model.sample(1000, random_state=0),
    }
    for name, work in works.items():
        work()  # a model's first sample also finds its modes
        times = interleave(
            {n: lambda n=n, w=work: model.set_params(n_jobs=n) and seconds(w) for n in (1, 2)}, 9
        )
        speed_up = median(times[1] / times[2], 2)
        rows.append(
            {"work": name, "seconds on one core": median(times[1]), "speed-up on two": speed_up}
        )
    report("sampling-threads", rows)


def rounding() -> None:
    """Measure how far the rounded weights move the log-likelihood of each test row."""
    model, X = _trained()
    # A unit that is on alone gives its row of the weights, as the chains see it.
    linear = dbn._backend.Layer(model._layer.visible, model._layer.hidden)
    linear.weights[:] = model._layer.weights
    stage = Stage(forward([linear])[0].objective, [linear], connections=["flips"])
    means = outputs(Data(np.eye(784 + 1, 784, dtype=np.float32)), [stage]).astype(float)
    inputs = np.log(means / (1 - means))
    weights, biases = inputs[:-1] - inputs[-1], model.intercept_hidden_ + inputs[-1]
    rounded = dbn.RBM.from_parameters(weights.T, model.intercept_visible_, biases)
    changes = model.free_energy(X) - rounded.free_energy(X)
    # Log Z changes by the log of the mean of their exponentials over the model's samples.
    drawn = model.sample(2000, random_state=0)
    shift = np.log(np.exp(model.free_energy(drawn) - rounded.free_energy(drawn)).mean())
    row = {
        "largest change of a weight": f"{np.abs(weights - model.components_.T).max():.4f}",
        "change of log Z": f"{shift:.4f}",
        "of the mean log-likelihood": f"{changes.mean() - shift:.4f}",
        "of a row's, root mean square": f"{np.sqrt(np.mean((changes - shift) ** 2)):.4f}",
    }
    report("rounding", [row], timed=False)


if __name__ == "__main__":
    run_parts(peers, threads, rounding)
