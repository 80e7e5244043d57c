"""Blends a linear model into a network of rectifiers, as far as held-out rows support it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from dbn._data.rows import hold_out
from dbn._engine.job import seeded
from dbn._engine.layer import Layer
from dbn._engine.units import size_of
from dbn._training.state import State
from dbn._training.trials import Trials, trial_rows

SHARES = np.linspace(0, 1, 11)
LEAST_SHARE = 0.05
HELD_OUT, LEAST_HELD_OUT = 0.25, 3
LEAST_EFFORT = 0.25
FEW_MISTAKES = 0.005
MOST_OUTPUTS = 32


class Blend(NamedTuple):
    """The linear model's share of the output, and the share of its epochs the network needs."""

    share: float = 0.0
    effort: float = 1.0


def choose_blend(trials: Trials, noise: dict[str, Any], loss_range: tuple[float, float]) -> Blend:
    """Weigh a linear model against a small network, on rows that neither has seen.

    The share is the posterior mean under a flat prior, so a few held-out rows cannot push it to
    either end.
    """
    task = trials.task
    labels = task.supervision.get("labels")
    kept, held = hold_out(trial_rows(task), labels, HELD_OUT, seeded(trials.seed, "linear path"))
    n_held = task.ranks.gather(len(held))
    if min(n_held) < LEAST_HELD_OUT or size_of(trials.output) > MOST_OUTPUTS:
        return Blend()
    curved = trials.predict(trials.network(kept, noise, loss_range), held)
    straight = trials.predict([trials.linear(kept)], held)
    evidence = [trials.evidence(curved + share * (straight - curved), held) for share in SHARES]
    share = float((softmax(evidence) * SHARES).sum())
    share = share if share >= LEAST_SHARE else 0.0
    mistakes = len(held) if labels is None else (straight.argmax(axis=1) != labels[held]).sum()
    separable = sum(task.ranks.gather(mistakes)) + 1 <= FEW_MISTAKES * sum(n_held)
    effort = LEAST_EFFORT if separable else 1 - (1 - LEAST_EFFORT) * share
    return Blend(share, effort)


def with_path(network: list[Layer], linear: Layer, share: float) -> list[Layer]:
    """Return a wider network whose output's input is `share` linear's, and the rest its own.

    Two rectifiers carry each linear output z up the layers: z = relu(z) - relu(-z).
    """
    count = linear.n_hidden
    signs = np.hstack([np.eye(count), -np.eye(count)])
    widened: list[Layer] = []
    for layer in network:
        is_output = layer is network[-1]
        hidden = layer.hidden if is_output else (("relu", layer.n_hidden + 2 * count),)
        wide = Layer(widened[-1].hidden if widened else layer.visible, hidden)
        old_in, old_out = layer.n_visible, layer.n_hidden
        kept = 1 - share if is_output else 1
        wide.weights[:old_in, :old_out] = kept * layer.weights
        wide.hidden_bias[:old_out] = kept * layer.hidden_bias
        wide.visible_bias[:old_in], wide.base[:old_in] = layer.visible_bias, layer.base
        wide.visible_log_precision[:old_in] = layer.visible_log_precision
        if is_output:
            wide.weights[old_in:] = share * signs.T
        elif widened:
            wide.weights[old_in:, old_out:] = np.eye(2 * count)
        else:
            wide.weights[:, old_out:] = np.hstack([linear.weights, -linear.weights])
            wide.hidden_bias[old_out:] = np.hstack([linear.hidden_bias, -linear.hidden_bias])
        widened.append(wide)
    return widened


def add_linear_path(state: State, trials: Trials, share: float) -> None:
    """Fit the linear model on all the rows, and put it into the state's trained network."""
    names = [*(f"hidden{index}" for index in range(len(state.stack()))), "output"]
    linear = trials.linear(trial_rows(trials.task))
    blended = with_path([state.layers[name] for name in names], linear, share)
    state.layers.update(zip(names, blended, strict=True))
    state.history[-1] = state.history[-1] | {"linear_share": share}
