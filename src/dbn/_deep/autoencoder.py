"""The deep auto-encoder of Hinton and Salakhutdinov (2006)."""

from dataclasses import field
from functools import partial
from typing import Self

import numpy as np

from dbn._backend import Backprop, Layer, Shapes, Stage, scores, size_of
from dbn._base import Unsupervised, new_unsupervised_state
from dbn._data import Dataset, Inputs
from dbn._options import Pretraining
from dbn._rbm import (
    Stack,
    StackConfig,
    StackSettings,
    feed,
    for_pretraining,
    given_for_pretraining,
    hidden_names,
    hidden_units,
    pretraining_steps,
    read_pretrain,
    rectifier_rate,
    resolve_pretraining,
    stack_choices,
    stack_shapes,
)
from dbn._training import (
    Defaults,
    Given,
    Phase,
    Plan,
    State,
    add_copy,
    clip,
    epochs_for,
    read_given,
)
from dbn._types import ArrayLike, Auto, PerLayer


class DeepAutoencoder(Stack, Unsupervised):
    """A pretrained stack, unrolled into an encoder and a decoder and fine-tuned to reconstruct.

    The last of `hidden_layer_sizes` is the code, which is linear unless `hidden` lists every layer.
    ``hidden="bernoulli", pretrain="rbm"`` is the original recipe, which learns more slowly.
    """

    hidden_layer_sizes: PerLayer[int] | Auto = field(default=(256, 64, 8), kw_only=False)
    hidden: PerLayer[str] = "relu"
    pretrain: str | Pretraining | None = "autoencoder"

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        dataset = self._read(inputs, state)
        state = state or new_unsupervised_state(settings, settings.hidden, dataset)
        config = _resolve_defaults(settings, state, dataset)
        return self._run(_plan(config, state, dataset), config, state, dataset)

    def score(self, X: ArrayLike, y: ArrayLike = None) -> float:
        """Return the mean of ``log P(x | code(x))`` over the scaled columns: no likelihood."""
        unrolled = Stage(Backprop(reconstruct=True), self._network.stack)
        return float(-scores(self._data(X), [*self._fill_stages(), unrolled], self.n_jobs).mean())


def _for_fine_tuning(shapes: Shapes, n_rows: int, given: Given) -> Defaults:
    """Backpropagate a loss that is summed over the columns."""
    batch_size = given.get("batch_size", clip(n_rows / 16, 8, 128))
    n_epochs = epochs_for(7000, n_rows, batch_size, 10, 200)
    sgd_rate = min(0.05, 4 / size_of(shapes[0].visible))
    return Defaults("adam", batch_size, n_epochs, sgd_rate, rectifier_rate(shapes))


def _resolve_defaults(settings: StackSettings, state: State, dataset: Dataset) -> StackConfig:
    network, hidden = state.network, hidden_units(settings, state)
    if isinstance(settings.hidden, str):  # the code is linear, as were those that it outgrew
        codes = [n for n, layer in enumerate(network.hidden) if layer.hidden_type == "gaussian"]
        for index in {*codes, len(hidden) - 1} & set(range(len(hidden))):
            hidden[index] = "gaussian", hidden[index][1]
    shapes, given = stack_shapes(hidden, state, dataset), read_given(vars(settings))
    tuning = _for_fine_tuning(shapes, dataset.n_expected, given).resolve(given)
    pretrain = read_pretrain(settings.pretrain)
    by_layer = given_for_pretraining(settings, len(shapes))
    defaults_for = partial(for_pretraining, dataset, pretrain)
    pretraining = resolve_pretraining(settings, shapes, by_layer, defaults_for, state, dataset)
    return StackConfig(
        **stack_choices(settings, state, dataset, shapes, pretrain, [*pretraining, tuning]),
        fixed_hidden_parameter=True,  # noise of unit variance makes a linear code grow wide
    )


def _decoder_of(layer: Layer) -> Layer:
    """Mirror a layer. With unit variance, real columns get plain squared error."""
    decoder = layer.mirrored()
    _, declared = decoder.hidden_parameters
    variance = np.exp(-declared)
    decoder.weights *= variance
    decoder.hidden_bias *= variance
    declared[:] = 0
    return decoder


def _plan(config: StackConfig, state: State, dataset: Dataset) -> Plan:
    encoder = hidden_names(len(config.shapes))
    decoder = [f"decoder{index}" for index in range(len(encoder))]
    unrolled = Stage(Backprop(reconstruct=True), encoder + decoder[::-1], learns=True)
    stages = [*feed(config), unrolled]
    return [
        *pretraining_steps(config, state, dataset),
        *(partial(add_copy, *pair, _decoder_of) for pair in zip(decoder, encoder, strict=True)),
        Phase("fine-tune", stages, dataset.training, config.tuning, is_last=True),
    ]
