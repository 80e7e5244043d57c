"""Runs Gibbs chains on one RBM."""

from typing import NamedTuple

import numpy as np

from dbn._backend import (
    BoundStages,
    Data,
    Gibbs,
    Layer,
    Stage,
    forward,
    gibbs,
    has_input_limit,
    key_from,
    outputs,
)
from dbn._types import Array, Generator, Jobs

NOISE_LEVELS = (-3, -1, 0, 1, 3)  # hidden inputs, from nearly all off to nearly all on


def from_mixture(layer: Layer) -> Stage[Layer]:
    """Draw each NaN cell from the layer's mixture, or if it has none give it its mean."""
    return Stage(Gibbs(0, clamp=True, move_period=1), [layer])


class Sampler(NamedTuple):
    """An RBM, with the random numbers and the threads for its chains."""

    layer: Layer
    rng: Generator
    n_jobs: Jobs

    def run(self, rows: Data, stages: BoundStages) -> Array:
        """Return the states in which some stages leave the rows."""
        return outputs(rows, stages, self.n_jobs, key_from(self.rng))

    def hidden(self, visible: Array, draw: bool = True) -> Array:
        """Return draws, or else means, of the hidden units: (n_rows, n_hidden)."""
        return self.run(Data(visible), forward([self.layer], draw))

    def from_data(self, n_chains: int, chain: Gibbs) -> Array:
        """Return where chains end that start like the training rows."""
        layer = self.layer
        rows = Data.unobserved(n_chains, layer.n_visible)
        return self.run(rows, [from_mixture(layer), gibbs(layer, chain)])

    def from_noise(self, n_chains: int, chain: Gibbs) -> Array:
        """Return where they end from random hidden states, sparse and dense."""
        layer = self.layer
        mirror = layer.mirrored()
        stages = [Stage(Gibbs(0), [mirror]), *forward([mirror], draw=True), gibbs(layer, chain)]
        groups = np.array_split(range(n_chains), len(NOISE_LEVELS))

        ends = []
        for level, chains in zip(NOISE_LEVELS, groups, strict=True):
            mirror.base[:] = -np.exp(level) if has_input_limit(layer.hidden) else level
            ends.append(self.run(Data.unobserved(len(chains), layer.n_hidden), stages))
        return np.vstack(ends)
