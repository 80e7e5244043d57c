"""Tempering along the training trajectory, beside this library's annealing from a mixture.

See Béreux, Decelle, Furtlehner and Seoane (2025). Chains swap between models kept from the fit,
with blends of neighbouring ones added until one swap in four is accepted.
"""

import copy
import itertools
import os
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, load_binarised_mnist, report
from scipy.special import logsumexp
from sklearn.decomposition import PCA

import dbn

CHAINS, STEPS_IN_A_ROUND, SECONDS, MIN_ACCEPTANCE = 256, 10, 15, 0.25
PARAMETERS = ("components_", "intercept_visible_", "intercept_hidden_")


def blend(first: Any, second: Any, fraction: float) -> Any:
    model = copy.deepcopy(second)
    for name in PARAMETERS:
        setattr(
            model, name, (1 - fraction) * getattr(first, name) + fraction * getattr(second, name)
        )
    return model


def swap_odds(first: Any, second: Any, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the log-ratio of each model's probabilities of the two sets of chains, by row."""
    return np.array([first.free_energy(rows) - second.free_energy(rows) for rows in (one, other)])


def ladder_of(kept: list[Any], rng: np.random.Generator) -> tuple[list[Any], list[np.ndarray]]:
    """Walk along the trajectory in the longest steps whose swaps are accepted often enough."""
    models, chains, place, step = [kept[0]], [kept[0].sample(CHAINS, n_steps=2)], 0.0, 0.1
    while place < len(kept) - 1:
        index, fraction = divmod(min(place + step, len(kept) - 1 - 1e-9), 1)
        model = blend(*kept[int(index) : int(index) + 2], fraction)
        moved = model.gibbs(chains[-1], 5 * STEPS_IN_A_ROUND, random_state=rng)
        odds = np.subtract(*swap_odds(models[-1], model, chains[-1], moved))
        if np.exp(odds.clip(max=0)).mean() < MIN_ACCEPTANCE:
            step /= 2
            continue
        models.append(model)
        chains.append(moved)
        place, step = place + step, 1.5 * step
    return models, chains


def compare(name: str, X: Any, **settings: Any) -> list[Row]:
    kept: list[Any] = []
    model = dbn.RBM(random_state=0, n_jobs=1, n_epochs=60, **settings)
    start = copy.deepcopy(model).set_params(n_epochs=0).fit(X)
    start.components_[:] = 0
    model.set_params(callbacks=lambda own, _: kept.append(own.set_params(callbacks=None))).fit(X)
    model.callbacks, rng = None, np.random.default_rng(0)
    modes = PCA(1).fit(model.transform(X))
    reference = copy.deepcopy(model).log_partition(n_runs=512, n_steps=20_000, random_state=1)

    def side(rows: np.ndarray) -> np.ndarray:
        return modes.transform(model.transform(rows))[:, 0] > 0

    def row(method: str, changes: float, took: float, log_z: float) -> Row:
        figures = {"mode changes a second": f"{changes / took:.0f}"}
        return {
            "data": name,
            "method": method,
            **figures,
            "error of log Z": f"{log_z - reference.value:.2f}",
        }

    models, chains = ladder_of([start, *kept[:-1], model], rng)
    started, sides, ratios = time.perf_counter(), [], []
    while time.perf_counter() - started < SECONDS:
        chains = [
            m.gibbs(c, STEPS_IN_A_ROUND, random_state=rng)
            for m, c in zip(models, chains, strict=True)
        ]
        ratios.append([])
        for index, pair in enumerate(itertools.pairwise(models)):
            one, other = chains[index : index + 2]
            odds = swap_odds(*pair, one, other)
            ratios[-1].append(odds[0])
            swaps = np.log(rng.random(CHAINS)) < odds[0] - odds[1]
            one[swaps], other[swaps] = other[swaps], one[swaps]
        sides.append(side(chains[-1]))
    late = np.hstack(ratios[len(ratios) // 2 :])
    log_z = start.log_partition().value + (logsumexp(late, axis=1) - np.log(late.shape[1])).sum()
    rows = [row(f"trajectory, {len(models)} models", np.diff(sides, axis=0).sum(), SECONDS, log_z)]

    started = time.perf_counter()
    changes = np.diff(side(model.sample(4000))).sum()
    rows.append(
        row("annealing", changes, time.perf_counter() - started, model.log_partition().value)
    )
    print(rows, reference, flush=True)
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    images, digits, _, _ = load_binarised_mnist()
    family = dbn.datasets.read_alignment(
        Path(os.environ["DBN_DATA"], "proteins", "kunitz.fasta.gz")
    )
    codes = family.fillna("-").apply(lambda site: site.cat.codes).to_numpy()
    found = compare("MNIST's zeros and ones", images[digits < 2], n_components=100)
    report("trajectory", found + compare("Kunitz", codes, n_components=100, categories=21))
