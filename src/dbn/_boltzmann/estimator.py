"""The deep Boltzmann machine of Salakhutdinov and Hinton (2009)."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from dbn._backend import Data, Stage, forward, log_weights, means_above, outputs
from dbn._base import read_codes
from dbn._data import Inputs, in_batches
from dbn._rbm import Generative, new_density_state, resolve_on_held_out_rows
from dbn._training import State
from dbn._types import Array, ArrayLike, RandomState

from .joined import biases_of, blocks_of, entropy_of, levels_of, mean_field
from .training import DBMSettings, plan, resolve_defaults

INFERENCE_STEPS, ROWS_AT_A_TIME = 20, 4096


class DBM(DBMSettings, Generative):
    """A deep Boltzmann machine: undirected layers, pretrained greedily and then trained jointly.

    Joint training takes the data's statistics from mean field and the model's from persistent
    chains. `n_epochs` and `learning_rate` are those of that stage.
    """

    _is_feed_forward = False

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        dataset = self._read(inputs, state)
        state = state or new_density_state(settings, "bernoulli", dataset)
        config, dataset = resolve_on_held_out_rows(resolve_defaults, settings, state, dataset)
        return self._run(plan(config, state, dataset), config, state, dataset)

    @property
    def _levels(self) -> list[slice]:
        return levels_of(self._layer.shape, self._encoding.n_units)

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights from the bottom up, with a row for each unit below it; editable."""
        return blocks_of(self._layer.weights, self._levels)

    @property
    def intercepts_(self) -> list[Array]:
        """Each hidden layer's biases, from the bottom up; editable."""
        return biases_of(self._layer, self._levels)[1:]

    @property
    def intercept_visible_(self) -> Array:
        """The visible units' biases; editable."""
        return biases_of(self._layer, self._levels)[0]

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[-1])

    def _even_layers(self, data: Data) -> Iterator[Array]:
        """Yield some rows at a time, with the mean field of the even hidden layers beside them."""
        stages = self._network.bind([mean_field(INFERENCE_STEPS)])
        for rows in in_batches(range(data.n_rows), ROWS_AT_A_TIME):
            yield outputs(data, stages, self.n_jobs, rows=rows)

    def _encode(self, X: ArrayLike) -> Array:
        *below, top = self._levels
        parts = self._even_layers(self._data(X))
        if len(below) % 2:
            parts = (means_above(self._layer, part, self.n_jobs) for part in parts)
        return np.vstack([part[:, top].copy() for part in parts])

    def inverse_transform(self, X: ArrayLike) -> ArrayLike:
        """Return the visible units' mean field when the top layer is held at each row of codes."""
        codes, layer = read_codes(X, self._n_features_out), self._layer
        *below, top = self._levels

        held = layer.mirrored() if len(below) % 2 else layer
        units = np.full((len(codes), held.n_visible), np.nan, np.float32)
        units[:, top] = codes
        stages = [
            Stage(mean_field(INFERENCE_STEPS).objective, [held]),
            *forward([held] * (len(below) % 2)),
        ]
        return self._encoding.rows_of(outputs(Data(units), stages, self.n_jobs))

    def reconstruct(self, X: ArrayLike) -> ArrayLike:
        """Return the visible units' means, given the mean field of the first hidden layer."""
        layer = self._layer
        down = forward([layer, layer.mirrored()])
        parts = [
            outputs(Data(part), down, self.n_jobs) for part in self._even_layers(self._data(X))
        ]
        return self._encoding.rows_of(np.vstack(parts))

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the mean-field lower bound on each row's log-likelihood, in nats.

        Its error is that of `log_partition`, which gives a standard error and a reverse estimate.
        """
        layer, encoding, data = self._layer, self._encoding, self._complete_data(X)
        bounds = [
            log_weights(layer, part, self.n_jobs) + entropy_of(part[:, encoding.n_units :])
            for part in self._even_layers(data)
        ]
        folding = encoding.log_folding(data, layer, self.n_jobs)
        return np.concatenate(bounds) + encoding.log_jacobian + folding - self._log_z()

    def sample(
        self,
        n_samples: int | None = None,
        *,
        clamp: ArrayLike = None,
        n_steps: int = 1000,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Draw rows, each from a chain of its own. The arguments are those of `RBM.sample`."""
        clamped, count = self._clamped(clamp, n_samples)
        return self._sample(count, None, clamped, n_steps, self.sampler, random_state)
