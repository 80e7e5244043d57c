"""An RBM's weights as a researcher reads them: in a fixed gauge, and as couplings of columns."""

import numpy as np

from dbn._backend import UNITS, Gibbs, Layer, has_energy, spans
from dbn._data import Encoding
from dbncore import statistics

from .sampler import Sampler

CHAINS, STEPS = 4000, 20


def zero_sum_weights(layer: Layer) -> np.ndarray:
    """Return the weights, (n_visible, n_hidden), less their mean within each one-hot group."""
    weights = layer.weights.astype(np.float64)
    for name, span in spans(layer.visible):
        if UNITS[name].one_hot:
            weights[span] -= weights[span].mean(axis=0)
    return weights


def _hidden_covariance(sampler: Sampler) -> np.ndarray:
    """Return the mean of Cov(h | v) over the model's states: (n_hidden, n_hidden)."""
    layer = sampler.layer
    states = sampler.from_data(CHAINS, Gibbs(STEPS, move_period=int(has_energy(*layer.shape))))
    noise = (sampler.hidden(states) - sampler.hidden(states, draw=False)).astype(float)
    if UNITS[layer.hidden_type].one_hot:
        return noise.T @ noise / CHAINS
    return np.diag((noise**2).mean(axis=0))


def coupling_strengths(sampler: Sampler, encoding: Encoding, corrected: bool) -> np.ndarray:
    """Return the norm of each pair of columns' block of W Cov(h | v) W'.

    That matrix is the mean second derivative of log p(v).
    """
    weights, columns = zero_sum_weights(sampler.layer).T, encoding.column
    for column, levels in encoding.levels.items():
        if "-" in levels:  # an alignment's gaps come in runs, whatever the structure
            weights[:, np.flatnonzero(columns == column)[levels.index("-")]] = 0
    weighted = _hidden_covariance(sampler) @ weights
    return statistics.coupling_strengths(weighted, weights, columns, corrected)
