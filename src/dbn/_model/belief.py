"""What a deep belief network says of rows. With one hidden layer it is an RBM."""

import numpy as np
from scipy.special import logsumexp, softmax

from dbn._engine.job import Data, outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.seeds import key_from, seeded
from dbn._engine.settings import AppendLabel, Betas, BoundStep, DeepClamp, FreeEnergy, Gibbs
from dbn._engine.stages import Stage, anneal, forward, gibbs
from dbn._model.likelihood import require_energy
from dbn._model.network import Network

BOUND_DRAWS = 8
LABEL_STEPS = 20


def _with_each_label(network: Network, data: Data) -> list[Data]:
    if network.classes is None:
        return [data]
    n_classes, n_rows = network.n_classes, data.table.shape[0]
    return [
        data._replace(labels=np.full(n_rows, label, np.int32), target_size=n_classes)
        for label in range(n_classes)
    ]


def _join_label(network: Network) -> list[Stage[Layer]]:
    return [] if network.classes is None else [Stage(AppendLabel(), network.hidden[-1:])]


def codes_over_labels(network: Network, below: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return a labelled top RBM's hidden means, averaged over the label that nobody gave.

    `below` holds the means of the layer under it: (n_rows, n_units).
    """
    top, join = network.hidden[-1], _join_label(network)
    labelled = _with_each_label(network, Data.of_units(below))
    weights = [scores(data, [*join, Stage(FreeEnergy(), [top])], n_jobs) for data in labelled]
    codes = np.zeros((len(below), top.n_hidden), np.float32)
    for data, chances in zip(labelled, softmax(weights, axis=0), strict=True):
        means = outputs(data, join + forward([top]), top.n_hidden, n_jobs)
        codes += chances[:, None].astype(np.float32) * means
    return codes


def unnormalised_bound(network: Network, data: Data, seed: int, n_jobs: int | None) -> np.ndarray:
    """Estimate each row's variational bound on log p(x), plus the top RBM's log Z."""
    *recognition, top = network.hidden
    require_energy(*network.hidden)
    pairs = zip(recognition, network.generative, strict=True)
    stages = [Stage(BoundStep(), pair) for pair in pairs]
    stages += [*_join_label(network), Stage(FreeEnergy(), [top])]
    labelled, draws = _with_each_label(network, data), []
    for draw in range(BOUND_DRAWS):
        # The same key gives every label the same upward pass, and every row its own noise.
        key = key_from(seeded(seed, "bound", draw))
        draws.append(logsumexp([scores(each, stages, n_jobs, key) for each in labelled], axis=0))
    return np.asarray(np.mean(draws, axis=0) + network.encoding.log_jacobian)


def top_states(network: Network, data: Data, seed: int, n_jobs: int | None) -> Data:
    """Return states of the top RBM's visible units that stand for these rows."""
    *recognition, top = network.hidden
    if not recognition:
        return data
    key, width = key_from(seeded(seed, "reverse")), recognition[-1].n_hidden
    states = np.full((data.table.shape[0], top.n_visible), np.nan, np.float32)
    states[:, :width] = outputs(data, forward(recognition, draw=True), width, n_jobs, key)
    draw_label = gibbs(top, Gibbs(LABEL_STEPS, clamp=True))
    return Data.of_units(outputs(Data.of_units(states), [draw_label], top.n_visible, n_jobs, key))


def free_chain(
    network: Network, n_samples: int, labels: np.ndarray | None, steps: int, betas: Betas
) -> tuple[Data, list[Stage[Layer]]]:
    """Return the job that runs the top RBM's chain, and samples down from it."""
    top, down = network.hidden[-1], forward(network.generative[::-1], draw=True)
    if labels is None:
        chain = [anneal(top, steps - steps // 2), gibbs(top, Gibbs(steps // 2, betas))]
        return Data.unobserved(n_samples, top.n_visible), chain + down
    start = np.full((n_samples, top.n_visible), np.nan, np.float32)
    start[:, -network.n_classes :] = np.eye(network.n_classes)[labels]
    return Data.of_units(start), [gibbs(top, Gibbs(steps, betas, clamp=True)), *down]


def clamped_chain(
    network: Network, data: Data, labels: np.ndarray | None, steps: int, betas: Betas
) -> tuple[Data, list[Stage[Layer]]]:
    """Return the job that draws the NaN cells of `data`, given the others."""
    *recognition, top = network.hidden
    if not recognition:
        return data, [gibbs(top, Gibbs(steps, betas, clamp=True))]
    if labels is not None:
        data = data._replace(labels=labels, target_size=network.n_classes)
    layers = [*recognition, *network.generative, top, top.mirrored()]
    return data, [Stage(DeepClamp(steps, fixed_label=labels is not None), layers)]
