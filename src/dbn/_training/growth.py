"""Makes the layers that a plan asks for."""

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs
from dbn._engine.layer import Layer, random_layer
from dbn._engine.seeds import key_from, seeded
from dbn._engine.units import inputs_for_means, size_of
from dbn._model.mixture import fit_mixture
from dbn._model.network import Network
from dbn._training import members
from dbn._training.steps import NewCopy, NewLayer, NewMixture

ROWS_FOR_MEANS = 500
SWITCHED_OFF = -1e4  # a bias at which a rectifier passes on nothing, and learns nothing


def _input_means(step: NewLayer, network: Network, dataset: Dataset) -> np.ndarray:
    if not step.feed:
        return network.encoding.means
    feed = network.bind(step.feed)
    rows = dataset.rows if step.n_members > 1 else dataset.with_unlabelled(dataset.rows)
    rows = spread_over(rows, ROWS_FOR_MEANS)
    codes = outputs(dataset.data(network.encoding), feed, feed[-1].layers[0].n_hidden, rows=rows)
    means = np.mean(dataset.ranks.gather(codes.mean(axis=0, dtype=np.float64)), axis=0)
    n_labels = size_of(step.visible) - len(means)
    return np.append(means, np.ones(n_labels) / n_labels)


def _random_members(step: NewLayer, means: np.ndarray | None, rng: np.random.Generator) -> Layer:
    whole, count = Layer(step.visible, step.hidden), step.n_members
    sides = members.sides_of(step.name, step.visible, step.hidden, count)
    parts = [random_layer(*sides, rng, step.spread) for _ in range(count)]
    members.join(step.name, parts, whole)
    if means is not None and step.name != "hidden0":  # whose inputs will be scaled, and lie near 0
        whole.hidden_bias -= np.einsum("v,vh->h", means.astype(np.float32), whole.weights)
    return whole


def new_layer(step: NewLayer, network: Network, dataset: Dataset, seed: int) -> Layer:
    """Return a layer with random weights."""
    rng = seeded(seed, step.name)
    means = None if step.feed is None else _input_means(step, network, dataset)
    if step.n_members == 1:
        layer = random_layer(step.visible, step.hidden, rng, step.spread, means)
    else:
        layer = _random_members(step, means, rng)
    if means is None:
        return layer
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
    has_the_units = below.visible == ((layer.hidden[0][0], count),) and layer.n_hidden >= count
    if not has_the_units or layer.visible != below.hidden:  # the latter, if it takes a label too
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


def new_mixture(
    step: NewMixture, network: Network, dataset: Dataset, seed: int, n_jobs: int
) -> Layer:
    """Return a mixture that is the same on every rank."""
    layer, rng = network.layers[step.layer], seeded(seed, step.layer, "mixture")
    data, feed = dataset.data(network.encoding), network.bind(step.feed)
    own = outputs(data, feed, layer.n_visible, n_jobs, key_from(rng), step.rows)
    units = np.vstack(dataset.ranks.gather(own))
    if np.isnan(units).any():
        units = np.where(np.isnan(units), network.encoding.means.astype(np.float32), units)
    weights = np.concatenate(dataset.ranks.gather(dataset.supervision.weights_of(step.rows)))
    weights = (weights / weights.mean()).astype(np.float32)
    return fit_mixture(
        layer.visible, units, weights, step.most_components, step.n_iterations, rng, n_jobs
    )


def reserve_carriers(layers: list[Layer]) -> None:
    """Switch off the last units of each hidden layer, which will carry a linear model.

    `layers` end with the output layer. Two rectifiers carry each of the linear model's outputs z up
    the layers: z = relu(z) - relu(-z).
    """
    count = 2 * layers[-1].n_hidden
    for layer in layers[:-1]:
        layer.weights[:, -count:], layer.hidden_bias[-count:] = 0, SWITCHED_OFF


def blend(layers: list[Layer], linear: Layer, share: float) -> None:
    """Make the output layer's input `share` the linear model's, and the rest its own."""
    first, *middle, output = layers
    signs = np.hstack([np.eye(linear.n_hidden), -np.eye(linear.n_hidden)])
    count = 2 * linear.n_hidden
    first.weights[:, -count:] = linear.weights @ signs
    first.hidden_bias[-count:] = linear.hidden_bias @ signs
    for layer in middle:
        layer.weights[-count:] = layer.weights[:, -count:] = layer.hidden_bias[-count:] = 0
        layer.weights[-count:, -count:] = np.eye(count)
    output.weights *= 1 - share
    output.hidden_bias *= 1 - share
    output.weights[-count:] = share * signs.T
