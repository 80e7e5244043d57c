"""Gives back the signal to a layer that pretraining has left nearly constant.

An RBM has no use for units where its input is as simple as its visible units already are. It then
shrinks their weights or switches them off, and fine-tuning has nothing to work with.
"""

import numpy as np

from dbn._backend import Layer, forward
from dbn._data import subsample
from dbn._training import Fit, NewLayer
from dbn._types import Array

ROWS = 300
MIN_STD = 0.5  # of a unit's output over the rows, beside that of a random one
MAX_DEAD = 0.5  # the fraction of a sound layer's units that may fall short of that


def reinitialise_dead_units(random: NewLayer, fit: Fit) -> None:
    """If most units of a layer are dead, replace those with random ones."""
    layer, fresh = fit.layers[random.name], random.build(fit)
    stages = [*(random.feed or []), *forward(["top"])]
    rows = subsample(fit.dataset.training, ROWS)

    def stds(top: Layer) -> Array:
        own = fit.aside({"top": top}).outputs(stages, rows)
        return fit.dataset.stacked(np.nan_to_num(own)).std(axis=0)

    is_dead = stds(layer) < MIN_STD * np.median(stds(fresh))
    if is_dead.mean() > MAX_DEAD:
        layer.weights[:, is_dead] = fresh.weights[:, is_dead]
        layer.hidden_parameters[:, is_dead] = fresh.hidden_parameters[:, is_dead]
        fit.state.history[-1]["revived"] = True
