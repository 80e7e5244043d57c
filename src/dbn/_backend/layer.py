"""A layer's parameters, as views on the flat buffer that the core trains (model/layer.h)."""

import copy
from collections.abc import Sequence

import numpy as np

import dbncore
from dbn._types import Array, Generator, Tree

from .memory import fits_in_memory
from .units import Shape, Units, resting_inputs, size_of, trait_by_unit


class Layer:
    """Visible units, hidden units and the weights between them, all zero at first.

    `arrays` holds the parameters by the core's names: `weights`, which is (n_visible, n_hidden),
    the biases, and those that the unit types declare. `visible_parameters` and `hidden_parameters`
    view them again with a column for each unit: its bias, and then what its type declares.

    `base` and `hidden_base` hold the units' inputs in the independent model at the hot end of
    tempering. An RBM's `mixture` is a layer over the same visible units with one categorical hidden
    variable, which proposes its chains' independence moves.
    """

    def __init__(self, visible: Units, hidden: Units) -> None:
        self.visible, self.hidden = visible, hidden
        self.n_visible, self.n_hidden = size_of(visible), size_of(hidden)
        self.shape, self.hidden_type = Shape(visible, hidden), hidden[0][0]
        size, table = dbncore.core.layer_table(visible, hidden)
        fits_in_memory(f"A {self.n_visible} x {self.n_hidden} layer", 4 * size, "Use fewer units.")
        self.buffer = dbncore.core.zeros(size)
        self.arrays = arrays = {
            name: np.ndarray(shape, np.float32, self.buffer, offset, strides)
            for name, (offset, shape, strides) in table.items()
        }
        self.weights = arrays["weights"]
        self.visible_bias, self.hidden_bias = arrays["visible_bias"], arrays["hidden_bias"]
        self.visible_parameters = arrays.pop("visible_parameters")
        self.hidden_parameters = arrays.pop("hidden_parameters")
        self.base, self.hidden_base = resting_inputs(visible), resting_inputs(hidden)
        self.mixture: Layer | None = None
        self.prepared: Tree = {}  # the core's copy of the weights for long chains

    def copy(self) -> "Layer":
        """Return an independent layer with the same parameters."""
        twin = Layer(*self.shape)
        twin.buffer[:], twin.base[:] = self.buffer, self.base
        twin.mixture = self.mixture  # which is never changed
        return twin

    def center(self, input_means: Array) -> None:
        """Move the hidden biases, so that the mean row adds nothing to them."""
        self.hidden_bias -= np.einsum("v,vh->h", input_means.astype(np.float32), self.weights)

    def with_mixture(self, mixture: "Layer | None") -> "Layer":
        """Return a view of the same parameters, with another mixture."""
        view = copy.copy(self)
        view.mixture = mixture
        return view

    def mirrored(self) -> "Layer":
        """Return a copy that is upside down, so that going up it is going down this one."""
        mirror = Layer(self.hidden, self.visible)
        mirror.weights[:] = self.weights.T
        mirror.hidden_parameters[:] = self.visible_parameters
        mirror.visible_parameters[:] = self.hidden_parameters
        return mirror


Layers = Sequence[Layer]


def random_layer(visible: Units, hidden: Units, rng: Generator, std: float | None = None) -> Layer:
    """Return a layer with uniform random weights of standard deviation `std`.

    The default is Glorot and Bengio's (2010).
    """
    layer = Layer(visible, hidden)
    weights = layer.weights
    # Each 64-bit draw gives four weights. On a short fit, drawing floats would show.
    draws = rng.bit_generator.random_raw(weights.size // 4 + 1).view(np.int16)
    noise = draws[: weights.size].reshape(weights.shape)
    glorot = trait_by_unit(hidden, "gain") * np.sqrt(2 / sum(weights.shape))
    np.multiply(noise, np.float32(np.sqrt(12) * (std or glorot) / 2**16), out=weights)
    layer.hidden_bias[:] = layer.hidden_base
    return layer
