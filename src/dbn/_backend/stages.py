"""The stages that a batch passes through."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dbn._checks import choice
from dbn._options import Tempering
from dbn._types import Array

from .layer import Layer
from .settings import UNTEMPERED, Betas, Forward, Gibbs, Objective, Regularizer

FILL_STEPS_IN_TRAINING = 4
MEAN_FIELD_STEPS = 10


L = TypeVar("L", Layer, str)  # a plan names layers that do not exist yet


class Stage(NamedTuple, Generic[L]):
    """One of the core's objectives, on some layers."""

    objective: Objective
    layers: Sequence[L]
    learns: bool = False
    connections: Sequence[str] = ()  # one for each layer, unless all are "dense"
    regularizer: Regularizer | None = None  # on the first layer
    norm_limits: Array | None = None  # (n_layers,)
    allows_sparse: bool = False  # in training, the core may give it the sparse connection


Stages = list[Stage[str]]
BoundStages = list[Stage[Layer]]


def work_in(stages: BoundStages) -> int:
    """Estimate the multiply-adds that one row costs on the way through."""
    return sum(
        stage.objective.passes * layer.buffer.size for stage in stages for layer in stage.layers
    )


def betas_of(sampler: object) -> Betas:
    """Return the inverse temperatures at which an estimator's `sampler` keeps chains."""
    if isinstance(sampler, Tempering):
        return tuple(np.linspace(1, 0, sampler.n_temperatures).tolist())
    if choice("sampler", sampler, ("auto", "cd", "pcd", "pt")) == "pt":
        return betas_of(Tempering())
    return UNTEMPERED


def forward(layers: Sequence[L], draw: bool = False) -> list[Stage[L]]:
    """Pass means, or samples, up through fixed layers."""
    return [Stage(Forward(draw), [layer]) for layer in layers]


def fill(layer: L, draw: bool) -> Stage[L]:
    """Fill missing cells: by sampling, for the likelihood's gradient, or else by mean field."""
    steps = FILL_STEPS_IN_TRAINING if draw else MEAN_FIELD_STEPS
    return Stage(Gibbs(steps, clamp=True, mean_field=not draw), [layer])


def gibbs(layer: Layer, settings: Gibbs) -> Stage[Layer]:
    """Run chains on fixed weights, which pay only for the units that flip."""
    return Stage(settings, [layer], connections=["dense" if settings.mean_field else "flips"])
