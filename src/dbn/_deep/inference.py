"""What a deep belief network says of rows: their codes, and a bound on their likelihood."""

import numpy as np
from scipy.special import softmax

from dbn._backend import (
    AppendLabel,
    BoundStages,
    BoundStep,
    Data,
    FreeEnergy,
    Stage,
    forward,
    key_from,
    outputs,
    scores,
    seeded,
)
from dbn._rbm import require_energy
from dbn._training import Network
from dbn._types import Array, Jobs


def _with_each_label(network: Network, data: Data) -> list[Data]:
    count = network.n_classes
    labels = (np.full(data.n_rows, label, np.int32) for label in range(count))
    return [data._replace(labels=own, target_size=count) for own in labels] or [data]


def _join_label(network: Network) -> BoundStages:
    return [] if network.classes is None else [Stage(AppendLabel(), network.hidden[-1:])]


def codes_over_labels(network: Network, below: Array, n_jobs: Jobs) -> Array:
    """Return a labelled top RBM's hidden means, averaged over the label that nobody gave.

    `below` holds the means of the layer under it: (n_rows, n_units).
    """
    top, join = network.top, _join_label(network)
    labelled = _with_each_label(network, Data(below))
    weights = [scores(data, [*join, Stage(FreeEnergy(), [top])], n_jobs) for data in labelled]
    codes = np.zeros((len(below), top.n_hidden), np.float32)
    for data, probabilities in zip(labelled, softmax(weights, axis=0), strict=True):
        means = outputs(data, join + forward([top]), n_jobs)
        codes += probabilities[:, None].astype(np.float32) * means
    return codes


def unnormalised_bound(
    network: Network, data: Data, n_draws: int, seed: int, n_jobs: Jobs
) -> Array:
    """Estimate each row's importance-weighted bound on log p(x), plus the top RBM's log Z."""
    *recognition, top = network.hidden
    require_energy(*network.hidden)
    pairs = zip(recognition, network.generative, strict=True)
    stages = [Stage(BoundStep(), pair) for pair in pairs]
    stages += [*_join_label(network), Stage(FreeEnergy(), [top])]
    labelled, total = _with_each_label(network, data), np.full(data.n_rows, -np.inf)
    n_draws = n_draws if recognition else 1
    for draw in range(n_draws):
        # The same key gives every label the same upward pass, and every row its own noise.
        key = key_from(seeded(seed, "bound", draw))
        for each in labelled:
            total = np.logaddexp(total, scores(each, stages, n_jobs, key))
    return total - np.log(n_draws) + network.encoding.log_jacobian
