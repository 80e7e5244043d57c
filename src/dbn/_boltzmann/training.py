"""A deep Boltzmann machine's arguments, their defaults, and the plan that trains it."""

from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import cast

import numpy as np
from scipy.special import logit

from dbn._backend import Layer, Regularizer, Stage, has_energy, seeded, size_of
from dbn._checks import one_of, or_auto, resolve, whole
from dbn._data import Dataset, subsample
from dbn._options import Pretraining, Tempering
from dbn._rbm import (
    SHARED,
    GenerativeSettings,
    LikelihoodMonitor,
    StackConfig,
    add_mixture,
    check_sizes,
    contrastive,
    feed,
    for_likelihood,
    given_for_pretraining,
    monitored,
    pretraining_steps,
    settle_modes,
    stack_choices,
    stack_shapes,
    with_early_stopping,
)
from dbn._training import Fit, Network, Phase, Plan, State, read_given
from dbn._types import Array, Auto, PerLayer

from .joined import biases_of, blocks_of, entropy_of, joined_shape, levels_of, mean_field

UPPER_SCALE = 0.2  # of the pretrained weights above the first layer
# Beside those of an RBM. An epoch of the first layer costs a tenth of a joint one.
FIRST_EPOCHS, UPPER_EPOCHS, JOINT_EPOCHS, JOINT_RATE = 3, 0.1, 0.7, 0.4
GIBBS_STEPS = 4  # since a deep chain mixes slowly
JOINT = "joint training"


class DBMSettings(GenerativeSettings):
    """The arguments of `DBM`.

    Parameters
    ----------
    hidden_layer_sizes
        Bernoulli units in each hidden layer, from the bottom up.
    pretrain_epochs
        Epochs of greedy pretraining as RBMs: one number, or one for each layer.
    pretrain_learning_rate
        Learning rate of pretraining: one, or one for each layer.
    gibbs_steps
        Steps of the persistent chains for each joint update. "auto" is 4. Pretraining takes one.
    mean_field_steps
        Rounds of mean-field inference for each batch in training. Scoring takes more.
    """

    hidden_layer_sizes: PerLayer[int] = field(default=(256, 256), kw_only=False)
    pretrain_epochs: PerLayer[int] | Auto = "auto"
    pretrain_learning_rate: PerLayer[float] | Auto = "auto"
    mean_field_steps: int = 2

    _checks = GenerativeSettings._checks | {
        "hidden_layer_sizes": check_sizes,
        "sampler": or_auto(one_of("pcd", "pt", Tempering)),
        "mean_field_steps": whole,
    }


@dataclass(frozen=True, kw_only=True)
class DBMConfig(StackConfig):
    """Its `tuning` is the joint training."""

    mean_field_steps: int
    shown_by_layer = SHARED


def resolve_defaults(settings: DBMSettings, state: State, dataset: Dataset) -> DBMConfig:
    """Choose whatever the arguments leave open, from the data's size and kind."""
    hidden = [("bernoulli", size) for size in cast(list[int], settings.hidden_layer_sizes)]
    shapes = stack_shapes(hidden, State(0, Network(state.encoding)), dataset)
    if not has_energy(*shapes[0]):
        raise ValueError("relu units have no exact energy, which a DBM needs. Use another type.")
    if is_joined(state) and state.network.top.shape != joined_shape(shapes):
        raise ValueError("hidden_layer_sizes cannot change while training continues. Fit afresh.")
    given, pretraining = given_for_pretraining(settings, len(shapes), follows=SHARED), []
    for index, own in enumerate(given):
        usual = for_likelihood(shapes[index], dataset, own)
        n_epochs = ceil((UPPER_EPOCHS if index else FIRST_EPOCHS) * usual.n_epochs)
        pretraining.append(usual._replace(n_epochs=n_epochs).resolve(own))
    for_joint = read_given(vars(settings), len(shapes))
    joint = for_likelihood(shapes[0], dataset, for_joint)
    joint = joint.at_rate(JOINT_RATE)._replace(n_epochs=ceil(JOINT_EPOCHS * joint.n_epochs))
    phases = [*pretraining, joint.resolve(for_joint)]
    choices = stack_choices(
        settings,
        state,
        dataset,
        shapes,
        Pretraining(),
        phases,
        models_density=True,
        by_likelihood=True,
    )
    choices["gibbs_steps"] = resolve(settings.gibbs_steps, GIBBS_STEPS)
    config = DBMConfig(**choices, mean_field_steps=settings.mean_field_steps)
    return with_early_stopping(config, settings, [*given, for_joint], dataset)


def is_joined(state: State) -> bool:
    """Tell whether pretraining is over, so that the network is the joined RBM."""
    return state.usable or state.inherited > 0


def join_layers(config: DBMConfig, fit: Fit) -> None:
    """Put the joined RBM in the place of the pretrained ones.

    The first RBM already models its hidden units, and the second would count that again. So the
    upper weights are scaled down, and the biases are set so that every unit keeps its mean.
    """
    first, *upper = stack = fit.network.hidden
    rows = subsample(fit.dataset.training, 1000)
    means = [
        fit.dataset.stacked(fit.outputs(feed(config, depth + 1), rows))
        .mean(axis=0)
        .clip(1e-3, 1 - 1e-3)
        for depth in range(len(stack))
    ]
    joined = Layer(*joined_shape(config.shapes))
    levels = levels_of(joined.shape, first.n_visible)
    blocks, biases = blocks_of(joined.weights, levels), biases_of(joined, levels)
    blocks[0][:], biases[1][:] = first.weights, first.hidden_bias
    joined.visible_parameters[:, levels[0]] = first.visible_parameters
    joined.base[levels[0]] = first.base
    for index, layer in enumerate(upper, 1):
        blocks[index][:] = UPPER_SCALE * layer.weights
        biases[index] -= np.einsum("vh,h->v", blocks[index], means[index])
        from_below = np.einsum("v,vh->h", means[index - 1], blocks[index])
        biases[index + 1][:] = logit(means[index]) - from_below
        if index % 2:
            joined.base[levels[index + 1]] = logit(means[index])
    fit.network.layers = {"hidden0": joined}


class BoundMonitor(LikelihoodMonitor):
    """Follows the variational bound. Its feed gives the even hidden layers' means."""

    def units_of(self, rows: Array, fit: Fit) -> Array:
        units = super().units_of(rows, fit)
        latent = units[:, fit.encoding.n_units :]
        latent[:] = seeded(fit.seed, "latent").random(latent.shape) < latent
        return units

    def log_weights_of(self, rows: Array, fit: Fit) -> Array:
        means = fit.outputs(self.feed, rows)[:, fit.encoding.n_units :]
        return super().log_weights_of(rows, fit) + entropy_of(means)


def plan(config: DBMConfig, state: State, dataset: Dataset) -> Plan:
    """Pretrain the layers one by one, join them, and train them together."""
    steps: Plan = []
    if not is_joined(state):
        steps = [
            *pretraining_steps(replace(config, gibbs_steps=1), state, dataset),
            partial(join_layers, config),
        ]
    shape, regularizer = joined_shape(config.shapes), None
    if len(config.shapes) > 2:  # then some blocks of the RBM's weights join no neighbours
        mask = np.zeros(list(map(size_of, shape)), bool)
        for block in blocks_of(mask, levels_of(shape, size_of(config.shapes[0].visible))):
            block[:] = True
        regularizer = Regularizer(mask=mask)
    inference = [mean_field(config.mean_field_steps)]
    objective = contrastive(replace(config, regularizer=regularizer), config.tuning)
    stages = [*inference, Stage(objective, ["hidden0"], learns=True, regularizer=regularizer)]
    phase = Phase(JOINT, stages, dataset.training, config.tuning, l2_penalty=True, is_last=True)
    phase = monitored(phase, config, 0, dataset)
    if isinstance(phase.monitor, LikelihoodMonitor):
        monitor = BoundMonitor(**vars(replace(phase.monitor, feed=inference)))
        phase = replace(phase, monitor=monitor, afterwards=[partial(settle_modes, monitor, False)])
    return [*steps, partial(add_mixture, config, 0, JOINT, feed=inference), phase]
