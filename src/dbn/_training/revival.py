"""Gives back the signal to a layer that pretraining has left nearly constant.

An RBM has no use for units where its input is as simple as its visible units already are. It then
shrinks their weights or switches them off, and fine-tuning has nothing to work with.
"""

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs
from dbn._engine.layer import Layer
from dbn._engine.stages import forward
from dbn._training import growth
from dbn._training.state import State
from dbn._training.steps import NewLayer

ROWS = 300
LEAST_SPREAD = 0.5  # of a unit's output over the rows, beside that of a random one
MOST_FAINT = 0.5  # the share of a sound layer's units that may fall short of that


def revive(step: NewLayer, state: State, dataset: Dataset) -> bool:
    """If most units of the layer are faint, replace those with the step's random ones."""
    network, layer = state.network, state.network.layers[step.name]
    fresh = growth.new_layer(step, network, dataset, state.seed)
    data, rows = dataset.data(network.encoding), spread_over(dataset.training, ROWS)

    def spreads(top: Layer) -> np.ndarray:
        stages = network.bind(step.feed or []) + forward([top])
        own = np.nan_to_num(outputs(data, stages, top.n_hidden, rows=rows))
        return np.asarray(np.vstack(dataset.ranks.gather(own)).std(axis=0))

    is_faint = spreads(layer) < LEAST_SPREAD * np.median(spreads(fresh))
    if is_faint.mean() <= MOST_FAINT:
        return False
    layer.weights[:, is_faint] = fresh.weights[:, is_faint]
    layer.hidden_bias[is_faint] = fresh.hidden_bias[is_faint]
    layer.hidden_log_precision[is_faint] = 0
    return True
