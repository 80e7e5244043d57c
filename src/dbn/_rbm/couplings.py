"""An RBM's weights as a researcher reads them: in a fixed gauge, and as couplings of columns."""

import numpy as np

from dbn._backend import (
    UNITS,
    Gibbs,
    Layer,
    ends_by_unit,
    fits_in_memory,
    has_energy,
    is_binary,
    spans,
    statistics,
)
from dbn._checks import needing
from dbn._data import Encoding
from dbn._types import Array, Untyped

from .sampler import Sampler

CHAINS, STEPS = 4000, 20


def zero_sum_weights(layer: Layer) -> Array:
    """Return the weights, (n_visible, n_hidden), less their mean within each one-hot group."""
    weights = layer.weights.astype(float)
    for name, span in spans(layer.visible):
        if UNITS[name].one_hot:
            weights[span] -= weights[span].mean(axis=0)
    return weights


def _hidden_covariance(sampler: Sampler) -> Array:
    """Return the mean of Cov(h | v) over the model's states: (n_hidden, n_hidden)."""
    layer = sampler.layer
    states = sampler.from_data(CHAINS, Gibbs(STEPS, move_period=int(has_energy(*layer.shape))))
    noise = (sampler.hidden(states) - sampler.hidden(states, draw=False)).astype(float)
    if UNITS[layer.hidden_type].one_hot:
        return noise.T @ noise / CHAINS
    return np.diag((noise**2).mean(axis=0))


def coupling_strengths(sampler: Sampler, encoding: Encoding, corrected: bool) -> Array:
    """Return the norm of each pair of columns' block of W Cov(h | v) W'.

    That matrix is the mean second derivative of log p(v).
    """
    weights, columns = zero_sum_weights(sampler.layer).T, encoding.column
    for column, levels in encoding.levels.items():
        if "-" in levels:  # an alignment's gaps come in runs, whatever the structure
            weights[:, np.flatnonzero(columns == column)[levels.index("-")]] = 0
    weighted = _hidden_covariance(sampler) @ weights
    return statistics.coupling_strengths(weighted, weights, columns, corrected)


def _in_spins(layer: Layer) -> tuple[Array, Array, Array, float]:

    if not is_binary(*layer.shape):
        raise ValueError(
            "An Ising model needs visible and hidden units that are bernoulli or spin."
        )
    ends = map(ends_by_unit, layer.shape)
    return statistics.in_spins(layer.weights, layer.visible_bias, layer.hidden_bias, *ends)


def to_ising(layer: Layer) -> Untyped:
    """Return a model with the same energy. Only weights that are not zero become couplings."""
    with needing("to_ising", "dimod"):
        import dimod
    weights, *biases, constant = _in_spins(layer)
    names = [(side, n) for side, own in zip("vh", biases, strict=True) for n in range(len(own))]
    visible, hidden = weights.nonzero()
    pairs = visible, layer.n_visible + hidden, -weights[visible, hidden]
    return dimod.BinaryQuadraticModel.from_numpy_vectors(
        -np.hstack(biases), pairs, -constant, dimod.SPIN, variable_order=names
    )


def effective_couplings(layer: Layer, order: int) -> Array:
    """Return the coefficients of products of spins in log p, with the hidden ones summed out."""
    weights, _, biases, _ = _in_spins(layer)
    fits_in_memory("The result", 16.0 * layer.n_visible**order, "Use order=2.")
    return statistics.spin_couplings(weights, biases, order).reshape([layer.n_visible] * order)
