"""An ensemble's members as blocks of one ordinary network, whose output is the mean of theirs.

Each hidden layer's units are shared out in order, and no weight joins two members.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from dbn._engine.layer import Layer
from dbn._engine.settings import LARGEST_SCALE
from dbn._engine.units import Side


def _is_cut(name: str) -> tuple[bool, bool]:
    """Tell whether a layer's lower and upper side are shared out."""
    return name != "hidden0", name.startswith("hidden")


def _narrowed(side: Side, count: int) -> Side:
    return ((side[0][0], side[0][1] // count),)


def _block(name: str, part: Layer, index: int) -> tuple[slice, slice]:
    below, above = (
        slice(index * size, (index + 1) * size) if is_cut else slice(None)
        for size, is_cut in zip((part.n_visible, part.n_hidden), _is_cut(name), strict=True)
    )
    return below, above


def sides_of(name: str, visible: Side, hidden: Side, count: int) -> tuple[Side, Side]:
    """Return the sides of one member's part of a layer."""
    below, above = _is_cut(name)
    return (
        _narrowed(visible, count) if below else visible,
        _narrowed(hidden, count) if above else hidden,
    )


def split(name: str, whole: Layer, count: int) -> list[Layer]:
    """Return a copy of each member's part of a layer."""
    parts = [Layer(*sides_of(name, whole.visible, whole.hidden, count)) for _ in range(count)]
    for index, part in enumerate(parts):
        below, above = _block(name, part, index)
        part.weights[:] = whole.weights[below, above] * (1 if _is_cut(name)[1] else count)
        part.hidden_bias[:] = whole.hidden_bias[above]
        part.visible_bias[:], part.base[:] = whole.visible_bias[below], whole.base[below]
    return parts


def join(name: str, parts: Sequence[Layer], whole: Layer, scale_gain: float = 0) -> None:
    """Write the members' parts into a layer, with any scales that they learned for its input."""
    is_output = not _is_cut(name)[1]
    for index, part in enumerate(parts):
        below, above = _block(name, part, index)
        factors = np.full(part.n_visible, 1 / len(parts) if is_output else 1, np.float32)
        if name == "hidden0" and scale_gain:
            factors = LARGEST_SCALE * expit(scale_gain * part.visible_bias)
        np.multiply(part.weights, factors[:, None], out=whole.weights[below, above])
        whole.hidden_bias[above] = part.hidden_bias
    if is_output:
        whole.hidden_bias[:] = np.mean([part.hidden_bias for part in parts], axis=0)
