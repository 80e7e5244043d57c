"""What Python must know of each unit type. Their maths is in the core."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import dbncore

Segments = tuple[tuple[str, int], ...]
"""One side of a layer, as runs of (unit type, count). Each categorical run is one variable."""


def _logit(chance: np.ndarray) -> np.ndarray:
    return np.log(chance / (1 - chance))


class Unit(NamedTuple):
    """A row of the table of unit types."""

    input_for_mean: Callable[[np.ndarray], np.ndarray]  # roughly; it only sets starting biases
    gain: float = 1.0  # scales random starting weights, to offset a shallow slope
    states: tuple[float, ...] = ()  # if it has finitely many
    continuous: bool = False
    resting_input: float = 0.0
    head_start: float = 0.0  # over the resting input, for a type that stops learning when low


UNITS = {
    "bernoulli": Unit(_logit, gain=4, states=(0, 1)),
    "spin": Unit(np.arctanh, states=(-1, 1)),
    "categorical": Unit(np.log, gain=4),
    "gaussian": Unit(lambda mean: mean, continuous=True),
    "exponential": Unit(lambda mean: -1 / mean, gain=0.1, continuous=True, resting_input=-1),
    "truncated_exponential": Unit(lambda m: 1 / (1 - m) - 1 / m, gain=12, continuous=True),
    "relu": Unit(lambda mean: mean, continuous=True, head_start=1.5),
}


def size_of(side: Segments) -> int:
    """Count a side's units."""
    return sum(count for _, count in side)


def spans(side: Segments) -> list[tuple[str, slice]]:
    """Give each run's type and columns."""
    ends = np.cumsum([count for _, count in side]).tolist()
    return [(name, slice(end - count, end)) for (name, count), end in zip(side, ends, strict=True)]


def resting_inputs(side: Segments) -> np.ndarray:
    """Return the input of units that nothing drives."""
    return np.concatenate([np.full(n, UNITS[name].resting_input, np.float32) for name, n in side])


def inputs_for_means(side: Segments, means: np.ndarray, n_rows: int) -> np.ndarray:
    """Return inputs at which independent units have about these means, seen over `n_rows`."""
    inputs = np.empty(len(means), np.float32)
    doubt = max(1 / (n_rows + 2), 1e-4)  # one imaginary row at each end keeps them finite
    for name, span in spans(side):
        low, high = dbncore.core.support(name)
        margin = doubt if np.isfinite(high) else 0.01
        inputs[span] = UNITS[name].input_for_mean(np.clip(means[span], low + margin, high - margin))
    return inputs
