"""An RBM of binary or spin units as an Ising model, with its hidden spins or without them."""

import numpy as np

from dbn._backend import Layer, Units, fits_in_memory, trait_by_unit, units_in
from dbn._checks import needing
from dbn._types import Untyped
from dbncore import statistics


def _midpoints_and_radii(units: Units) -> tuple[np.ndarray, np.ndarray]:
    if not all(unit.discrete and not unit.one_hot for unit in units_in(units)):
        raise ValueError(
            "An Ising model needs visible and hidden units that are bernoulli or spin."
        )
    low, high = trait_by_unit(units, "low"), trait_by_unit(units, "high")
    return (high + low) / 2, (high - low) / 2


def in_spins(layer: Layer) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the weights, both biases and the constant of minus the energy, if units are ±1."""
    (v, visible_radii), (h, hidden_radii) = map(_midpoints_and_radii, layer.shape)
    visible_bias = layer.visible_bias + layer.weights @ h
    hidden_bias = layer.hidden_bias + v @ layer.weights
    weights = layer.weights * np.outer(visible_radii, hidden_radii)
    constant = layer.visible_bias @ v + hidden_bias @ h
    return weights, visible_radii * visible_bias, hidden_radii * hidden_bias, constant


def to_ising(layer: Layer) -> Untyped:
    """Return a model with the same energy. Only weights that are not zero become couplings."""
    with needing("to_ising", "dimod"):
        import dimod
    weights, *biases, constant = in_spins(layer)
    names = [(side, n) for side, own in zip("vh", biases, strict=True) for n in range(len(own))]
    visible, hidden = weights.nonzero()
    pairs = visible, layer.n_visible + hidden, -weights[visible, hidden]
    return dimod.BinaryQuadraticModel.from_numpy_vectors(
        -np.hstack(biases), pairs, -constant, dimod.SPIN, variable_order=names
    )


def effective_couplings(layer: Layer, order: int) -> np.ndarray:
    """Return the coefficients of products of spins in log p, with the hidden ones summed out."""
    weights, _, biases, _ = in_spins(layer)
    fits_in_memory("The result", 16.0 * layer.n_visible**order, "Use order=2.")
    return statistics.spin_couplings(weights, biases, order).reshape([layer.n_visible] * order)
