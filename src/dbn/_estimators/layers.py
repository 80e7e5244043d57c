"""Making the layers and stages that RBM training needs, alone or in a stack."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbn._checks import flag, whole
from dbn._engine import chains
from dbn._engine.job import Stage, seeded
from dbn._engine.layer import Layer, random_layer
from dbn._engine.units import UNITS, Segments, inputs_for_means, size_of
from dbn._training.state import State


def starting_spread(visible: Segments, hidden: Segments) -> float:
    """Return the spread of an RBM's first weights: 0.01 (Hinton 2010), or more on a few bits.

    With so few inputs, small weights would take many epochs to tell the hidden units apart.
    """
    shallow = all(UNITS[name].gain > 1 for name, _ in (*visible, *hidden))
    return min(0.1, max(0.01, 8 / size_of(visible))) if shallow else 0.01


def new_rbm(
    state: State,
    name: str,
    visible: Segments,
    hidden: Segments,
    means: np.ndarray,
    n_rows: int,
    glorot: bool = False,
    at_length: bool = False,
) -> Layer:
    """Return a layer that starts near the independent model of its input.

    `at_length` says that it will be trained as a density model, not just briefly pretrained.
    """
    types = [{unit for unit, _ in side} for side in (visible, hidden)]
    if any("exponential" in one and "gaussian" in other for one, other in (types, types[::-1])):
        raise ValueError(
            "Exponential units cannot face Gaussian ones: no weights would keep their input "
            "negative. Use truncated_exponential for one side."
        )
    lift = head_start(visible, hidden) if at_length else 0
    # Raised units are noisy, and would drown the signal of small weights.
    spread = None if glorot or lift else starting_spread(visible, hidden)
    layer = random_layer(visible, hidden, seeded(state.seed, name), spread, means)
    layer.hidden_bias += lift
    layer.base[:] = layer.visible_bias[:] = inputs_for_means(visible, means, n_rows)
    return layer


def head_start(visible: Segments, hidden: Segments) -> float:
    """Return how far to raise the hidden biases of a new RBM that will be trained at length.

    Over discrete inputs, the first steps push a rectifier below its kink, where it has no gradient
    and stays for good. Over continuous ones few are lost, and a head start only costs accuracy.
    """
    n_discrete = sum(count for name, count in visible if not UNITS[name].continuous)
    return UNITS[hidden[0][0]].head_start * n_discrete / size_of(visible)


def contrastive(estimator: Any, layers: Sequence[Layer], **settings: Any) -> Stage:
    """Return the stage that trains the first of `layers` with an estimator's sampler."""
    settings = chain_settings(estimator) | layers[0].path() | settings
    return Stage("contrastive", layers, settings, learns=True)


def chain_settings(estimator: Any) -> dict[str, Any]:
    """Read an estimator's `sampler`, `gibbs_steps` and `centered`."""
    return {
        "steps": whole("gibbs_steps", estimator.gibbs_steps, most=10_000),
        "centered": flag("centered", estimator.centered),
        **chains.sampler_settings(estimator.sampler),
    }
