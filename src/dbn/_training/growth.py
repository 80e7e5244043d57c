"""Makes the layers that a plan asks for."""

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs
from dbn._engine.layer import Layer, random_layer
from dbn._engine.seeds import seeded
from dbn._engine.units import inputs_for_means, size_of
from dbn._model.network import Network
from dbn._training.steps import NewCopy, NewLayer

ROWS_FOR_MEANS = 500


def _input_means(step: NewLayer, network: Network, dataset: Dataset) -> np.ndarray:
    if not step.feed:
        return network.encoding.means
    feed = network.bind(step.feed)
    rows = spread_over(dataset.with_unlabelled(dataset.rows), ROWS_FOR_MEANS)
    codes = outputs(dataset.data(network.encoding), feed, feed[-1].layers[0].n_hidden, rows=rows)
    means = np.mean(dataset.ranks.gather(codes.mean(axis=0, dtype=np.float64)), axis=0)
    n_labels = size_of(step.visible) - len(means)
    return np.append(means, np.ones(n_labels) / n_labels)


def new_layer(step: NewLayer, network: Network, dataset: Dataset, seed: int) -> Layer:
    """Return a layer with random weights."""
    rng = seeded(seed, step.name)
    if step.feed is None:
        return random_layer(step.visible, step.hidden, rng, step.spread)
    means = _input_means(step, network, dataset)
    layer = random_layer(step.visible, step.hidden, rng, step.spread, means)
    layer.hidden_bias += step.head_start
    layer.base[:] = layer.visible_bias[:] = inputs_for_means(step.visible, means, step.n_rows)
    if step.tied_to:
        _tie(layer, network.layers[step.tied_to])
    return layer


def _tie(layer: Layer, below: Layer) -> None:
    """Start a new top RBM as the old one upside down, where it has the units for that.

    The model's distribution is then unchanged and its bound tight; training releases the tie.
    """
    count = below.n_visible
    if below.visible != ((layer.hidden[0][0], count),) or layer.n_hidden < count:
        return
    layer.weights[:, :count] = below.weights.T
    layer.weights[:, count:] *= 0.1
    layer.hidden_bias[:count] = below.visible_bias
    layer.hidden_log_precision[:count] = below.visible_log_precision
    layer.visible_bias[:] = below.hidden_bias
    layer.visible_log_precision[:] = below.hidden_log_precision


def new_copy(step: NewCopy, network: Network) -> Layer:
    """Return a layer that starts as another."""
    source = network.layers[step.source]
    layer = source.mirrored() if step.mirrored else source.copy()
    if step.unit_variance:
        layer.fold_hidden_precision()
    return layer


def with_linear_model(layers: list[Layer], linear: Layer, share: float) -> list[Layer]:
    """Return wider layers, whose output's input is `share` linear's and the rest their own.

    Two rectifiers carry each linear output z up the layers: z = relu(z) - relu(-z).
    """
    count = linear.n_hidden
    signs = np.hstack([np.eye(count), -np.eye(count)])
    widened: list[Layer] = []
    for layer in layers:
        is_output = layer is layers[-1]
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
