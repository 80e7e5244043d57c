"""An ensemble's members as blocks of one ordinary network, whose output is the mean of theirs.

Each hidden layer's units are divided in order, and no weight joins two members.
"""

import numpy as np
from scipy.special import expit

from dbn._backend import MAX_SCALE, Layer, Layers, Shape, Shapes, size_of


def _is_cut(name: str) -> tuple[bool, bool]:
    """Tell whether a layer's visible and its hidden units are divided among the members."""
    return name != "hidden0", name.startswith("hidden")


def _block(name: str, part: Layer, index: int) -> tuple[slice, slice]:
    below, above = (
        slice(index * size, (index + 1) * size) if is_cut else slice(None)
        for size, is_cut in zip((part.n_visible, part.n_hidden), _is_cut(name), strict=True)
    )
    return below, above


def part_of(name: str, shape: Shape, count: int) -> Shape:
    """Return the shape of one member's part of a layer."""
    pairs = zip(shape, _is_cut(name), strict=True)
    return Shape(*(((u[0][0], u[0][1] // count),) if is_cut else u for u, is_cut in pairs))


def shapes_of_a_member(shapes: Shapes, count: int) -> Shapes:
    """Divide the hidden layers among the members."""
    if count == 1:
        return shapes
    if any(size_of(shape.hidden) % count or shape.hidden_type != "relu" for shape in shapes):
        raise ValueError(
            f"n_members={count} needs relu hidden layers, whose sizes are multiples of {count}."
        )
    return [part_of(f"hidden{index}", shape, count) for index, shape in enumerate(shapes)]


def split(name: str, whole: Layer, count: int) -> Layers:
    """Return a copy of each member's part of a layer."""
    shape = part_of(name, whole.shape, count)
    parts = [Layer(*shape) for _ in range(count)]
    for index, part in enumerate(parts):
        below, above = _block(name, part, index)
        part.weights[:] = whole.weights[below, above] * (1 if _is_cut(name)[1] else count)
        part.hidden_bias[:] = whole.hidden_bias[above]
        part.visible_bias[:], part.base[:] = whole.visible_bias[below], whole.base[below]
    return parts


def join(name: str, parts: Layers, whole: Layer, scale_gain: float = 0) -> None:
    """Write the members' parts into a layer, with any scales that they learned for its input."""
    is_output = not _is_cut(name)[1]
    for index, part in enumerate(parts):
        below, above = _block(name, part, index)
        factors = np.full(part.n_visible, 1 / len(parts) if is_output else 1, np.float32)
        if name == "hidden0" and scale_gain:
            factors = MAX_SCALE * expit(scale_gain * part.visible_bias)
        np.multiply(part.weights, factors[:, None], out=whole.weights[below, above])
        whole.hidden_bias[above] = part.hidden_bias
    if is_output:
        whole.hidden_bias[:] = np.mean([part.hidden_bias for part in parts], axis=0)
