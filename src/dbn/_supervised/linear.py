"""Mixes a linear model into a network's output, through a skip connection of its own units.

Two rectifiers in each hidden layer carry each of the linear model's outputs z up the network:
z = relu(z) - relu(-z). An epoch of a small fit here may be several passes, since on few rows its
overhead would outweigh its updates.
"""

from math import ceil, sqrt

import numpy as np

from dbn._backend import (
    Backprop,
    Layer,
    Layers,
    Shapes,
    Stage,
    Stages,
    fill,
    outputs,
    random_layer,
    seeded,
    size_of,
    statistics,
)
from dbn._data import Dataset
from dbn._training import IMPUTATION, Fit, OptimizerSettings, Phase, State, clip
from dbn._types import Array, Untyped

from .defaults import for_fine_tuning

SWITCHED_OFF = -1e4  # a bias at which a rectifier passes on nothing, and learns nothing
MAX_ROWS = 10_000  # so that the cost of these fits does not grow with the table
LINEAR_UPDATES, MIN_PASSES, MAX_PASSES = 200, 8, 60
TRIAL_WIDTH, TRIAL_EPOCHS, TRIAL_EXAMPLES = 64, 4, 20_000
HELD_OUT_FRACTION, MIN_HELD_OUT = 0.25, 3


def has_room_to_skip(shapes: Shapes, n_outputs: int) -> bool:
    """Tell whether the layers are rectifiers that can spare two for each output."""
    return all(s.hidden_type == "relu" and size_of(s.hidden) >= 3 * 2 * n_outputs for s in shapes)


def reserve_skip_connection(fit: Fit) -> None:
    """Switch off the last units of each hidden layer, which keeps them out of fine-tuning."""
    count = 2 * fit.layers["output"].n_hidden
    for layer in fit.network.hidden:
        layer.weights[:, -count:], layer.hidden_bias[-count:] = 0, SWITCHED_OFF


def blend(state: State, linear: Layer, fraction: float) -> None:
    """Make the output layer's input a `fraction` the linear model's, and the rest its own."""
    (first, *middle), output = state.network.hidden, state.network.layers["output"]
    signs = np.hstack([np.eye(linear.n_hidden), -np.eye(linear.n_hidden)])
    count = 2 * linear.n_hidden
    first.weights[:, -count:] = linear.weights @ signs
    first.hidden_bias[-count:] = linear.hidden_bias @ signs
    for layer in middle:
        layer.weights[-count:] = layer.weights[:, -count:] = layer.hidden_bias[-count:] = 0
        layer.weights[-count:, -count:] = np.eye(count)
    output.weights *= 1 - fraction
    output.hidden_bias *= 1 - fraction
    output.weights[-count:] = fraction * signs.T
    if state.history:
        state.history[-1] = state.history[-1] | {"linear_share": fraction}


def fit_linear(fit: Fit, feed: Stages, rows: Array) -> Layer:
    """Fit ridge or logistic regression on the visible units."""
    network, rows = fit.network, fit.dataset.some(rows, MAX_ROWS)
    n_rows, encoding = fit.dataset.total(rows), network.encoding
    batch_size = clip(n_rows * MIN_PASSES / LINEAR_UPDATES, 32, 256)
    passes = np.clip(LINEAR_UPDATES * batch_size / n_rows, MIN_PASSES, MAX_PASSES)
    # For classes, the prior expects logits of one size however many columns add up to them.
    rate, penalty = (0.15, 1.0) if network.classes is None else (0.4, encoding.n_columns / 16)
    settings = OptimizerSettings(
        n_epochs=clip(n_rows / 100, 2, MIN_PASSES),
        batch_size=batch_size,
        learning_rate=rate * min(1, sqrt(16 / size_of(encoding.units))),
        learning_rate_schedule="quadratic",  # a quiet end, to settle at the optimum
        momentum=0.9,
        weight_decay=penalty / n_rows,
        optimizer="adam",
    )
    linear = Layer(encoding.units, network.target_units)
    stages = [*feed, Stage(network.loss.settings, ["linear"], learns=True)]
    repeated = np.tile(rows, round(passes / settings.n_epochs))
    phase = Phase("trial", stages, repeated, settings, l2_penalty=True)
    phase(fit.aside({"linear": linear}))
    return linear


def blend_linear_model(feed: Stages, fraction: float, fit: Fit) -> None:
    """Train a linear model, and mix it into the network's output."""
    blend(fit.state, fit_linear(fit, feed, fit.dataset.training), fraction)


def _fit_narrow_network(fit: Fit, feed: Stages, rows: Array, objective: Backprop) -> Layers:
    """Fit it as the real one is fine-tuned, for a third to two thirds as long."""
    rng, hidden = seeded(fit.seed, "trial"), (("relu", TRIAL_WIDTH),)
    encoding, n_rows = fit.encoding, fit.dataset.total(rows)
    layers = {
        "first": random_layer(encoding.units, hidden, rng),
        "second": random_layer(hidden, hidden, rng),
        "last": random_layer(hidden, fit.network.target_units, rng, 0.5 / TRIAL_WIDTH**0.5),
    }
    layers["first"].center(encoding.means)
    shapes = [layer.shape for layer in layers.values()]
    given = {"batch_size": clip(max(n_rows / 12, size_of(encoding.units) / 4), 16, 128)}
    usual = for_fine_tuning(shapes, n_rows, False, 0, given)
    passes = np.clip(TRIAL_EXAMPLES / n_rows, usual.n_epochs / 3, usual.n_epochs * 2 / 3)
    stages = [*feed, Stage(objective, list(layers), learns=True)]
    repeated = np.tile(rows, ceil(passes / TRIAL_EPOCHS))
    phase = Phase("trial", stages, repeated, usual.resolve({"n_epochs": TRIAL_EPOCHS}))
    phase(fit.aside(layers))
    return list(layers.values())


def raw_outputs(fit: Fit, feed: Stages, layers: Layers, dataset: Dataset, rows: Array) -> Array:
    """Return the logits or standardised targets that some layers give."""
    network = fit.network
    stages = [*network.bind(feed), Stage(network.loss.settings.noiseless, layers)]
    return outputs(dataset.data(network.encoding), stages, fit.n_jobs, rows=rows)


def search_linear_share(fit: Fit, objective: Backprop) -> Untyped:
    """Weigh a linear model against a narrow network, on rows that neither has seen."""
    dataset = fit.dataset
    if fit.network.hidden:  # an interrupted fit has made its choice
        return fit.state.config.get("linear_share", 0.0)
    rows = dataset.some(dataset.training, MAX_ROWS)
    rng = seeded(fit.seed, "linear path")
    kept, held = statistics.hold_out(rows, dataset.supervision.labels, HELD_OUT_FRACTION, rng)
    if min(dataset.ranks.gather(len(held))) < MIN_HELD_OUT:
        return 0.0
    fit = fit.aside({IMPUTATION: fit.network.independent_model})  # the real one is not trained yet
    needs_filling = dataset.profile.allow_nan and not fit.encoding.fills
    feed = [fill(IMPUTATION, draw=False)] * needs_filling
    models = _fit_narrow_network(fit, feed, kept, objective), [fit_linear(fit, feed, kept)]
    found = (dataset.stacked(raw_outputs(fit, feed, layers, dataset, held)) for layers in models)
    return statistics.linear_share(dataset.supervision_of(held), *found)
