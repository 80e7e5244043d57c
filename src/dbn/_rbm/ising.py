"""An RBM of binary or spin units as an Ising model, with its hidden spins or without them."""

import itertools

import numpy as np

from dbn._backend import Layer, Units, fits_in_memory, trait_by_unit, units_in
from dbn._checks import needing
from dbn._types import Untyped

MAX_FREQUENCY = 12  # beyond it the integrand below is under 1e-8
MARGIN = 20  # between a hidden unit's largest input and the period of the midpoint rule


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
    """Return the coefficients of products of spins in log p, once the hidden ones are summed out.

    Each hidden unit adds log cosh(c + w.s). That is the integral over k > 0 of
    (1 - cos(k (c + w.s))) / (k sinh(pi k / 2)), and the cosine factors over the spins. So the
    coefficients are exact, where Decelle et al. (2024) take the other spins' sum for a Gaussian.
    """
    weights, _, biases, _ = in_spins(layer)
    size = layer.n_visible
    fits_in_memory("The result", 16.0 * size**order, "Use order=2.")
    found = np.zeros((size,) * order)
    for own, bias in zip(weights.T, biases, strict=True):
        step = 2 * np.pi / (abs(bias) + min(np.abs(own).sum(), 7 * np.linalg.norm(own)) + MARGIN)
        frequencies = np.arange(step / 2, MAX_FREQUENCY, step)
        angles = np.outer(own, frequencies)
        tangents, phases = np.tan(angles), np.cos(frequencies * bias + (order - 2) * np.pi / 2)
        measure = step / (frequencies * np.sinh(np.pi * frequencies / 2))
        terms = measure * phases * np.cos(angles).prod(axis=0)
        leading = tangents if order == 2 else tangents[:, None] * tangents
        found += (leading * terms) @ tangents.T
    for one, other in itertools.combinations(np.indices(found.shape, sparse=True), 2):
        found *= one != other  # no spin is coupled to itself
    return found
