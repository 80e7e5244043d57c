"""A deep Boltzmann machine as one RBM, between its even layers and its odd ones.

The data's units and the second, fourth and further hidden layers are that RBM's visible units. So a
row is one with missing values, and chains, annealing and persistent training serve as they are.
"""

from itertools import cycle, pairwise

from scipy.special import entr

from dbn._backend import Gibbs, Layer, Shape, Shapes, Stage, spans
from dbn._types import Array


def joined_shape(shapes: Shapes) -> Shape:
    """Return the units of the RBM, from those of the layers."""
    hidden = [shape.hidden[0] for shape in shapes]
    return Shape((*shapes[0].visible, *hidden[1::2]), tuple(hidden[::2]))


def levels_of(joined: Shape, n_data_units: int) -> list[slice]:
    """Return where the data's units lie in the RBM's, and then each hidden layer's."""
    even = [span for _, span in spans(joined.visible) if span.start >= n_data_units]
    levels = [slice(0, n_data_units)] * (1 + len(even) + len(joined.hidden))
    levels[1::2], levels[2::2] = [span for _, span in spans(joined.hidden)], even
    return levels


def blocks_of(weights: Array, levels: list[slice]) -> list[Array]:
    """Return a view of each layer's weights, with a row for each unit below it."""
    return [
        (weights.T if index % 2 else weights)[below, above]
        for index, (below, above) in enumerate(pairwise(levels))
    ]


def biases_of(joined: Layer, levels: list[slice]) -> list[Array]:
    """Return a view of the biases at each level, from the data's up."""
    sides = cycle([joined.visible_bias, joined.hidden_bias])
    return [side[level] for side, level in zip(sides, levels, strict=False)]


def mean_field(n_steps: int) -> Stage[str]:
    """Infer the even hidden layers, and any missing values."""
    return Stage(Gibbs(n_steps, clamp=True, mean_field=True), ["hidden0"])


def entropy_of(means: Array) -> Array:
    """Return each row's entropy under independent Bernoulli units."""
    return (entr(means) + entr(1 - means)).sum(axis=1, dtype=float)
