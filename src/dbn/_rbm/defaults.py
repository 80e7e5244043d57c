"""What "auto" means for one layer. bench/defaults.py measures these rules."""

import math

from dbn._backend import UNITS, Shape, Shapes, gaussian_units, is_bounded, size_of, units_in
from dbn._data import Dataset
from dbn._options import Pretraining
from dbn._training import Defaults, Given, clip, epochs_for
from dbn._types import Array

ROWS_FOR_MORE_UPDATES = 10_000


def _range_of(shape: Shape) -> float:
    """Return how far the visible and hidden values range, together: spins twice as far as bits."""
    ranges = ([unit.high - unit.low for unit in units_in(units)] for units in shape)
    return math.prod(max([1, *filter(math.isfinite, each)]) for each in ranges)


def _sgd_rate(shape: Shape, for_bits: float) -> float:
    if not is_bounded(*shape):
        return min(for_bits / 4, 2 / shape.widest)
    return for_bits / _range_of(shape) ** 2


def rectifier_rate(shapes: Shapes) -> float:
    """Return a rate for Adam, which moves a wide layer's output further."""
    return min(0.003, 1 / max(shape.widest for shape in shapes))


def _affordable_gibbs_steps(shape: Shape) -> int:
    return clip(1e5 / shape.n_weights, 1, 3)


def gibbs_steps_for(shapes: Shapes, dataset: Dataset) -> int:
    """Let small RBMs' chains go further between updates, unless the rows bear more updates."""
    if any(shape.hidden_type == "drelu" for shape in shapes):  # whose two modes mix slowly
        return 5
    has_many = not dataset.streaming and dataset.n_rows >= ROWS_FOR_MORE_UPDATES
    return 1 if has_many else min(map(_affordable_gibbs_steps, shapes))


def for_likelihood(shape: Shape, dataset: Dataset, given: Given) -> Defaults:
    """Train an RBM that is itself the model, with a persistent chain for each row of a batch."""
    n_rows = dataset.n_expected
    batch_size = given.get("batch_size", min(n_rows, 128))
    n_updates = min(150 * math.sqrt(n_rows), 25_000, max(3000, 6e9 / shape.n_weights))
    if n_rows >= ROWS_FOR_MORE_UPDATES:  # a Gibbs step costs half an update
        n_updates *= (1 + _affordable_gibbs_steps(shape)) / 2
    # Adam moves every weight alike, so a wide layer's energies move further.
    rate = min(0.02, 2.5 / size_of(shape.visible)) / _range_of(shape)
    if shape.hidden_type == "drelu":  # measured on alignments, where a site sets one unit of many
        n_variables = sum(1 if UNITS[name].one_hot else count for name, count in shape.visible)
        rate = min(0.05, 2.5 / n_variables) / _range_of(shape)
        n_updates = min(n_updates, 2200)
    if not is_bounded(shape.hidden):
        rate /= 5
    if n_gaussian := int(gaussian_units(shape.visible).sum()):  # which the precisions magnify
        rate = min(rate, 0.6 / n_gaussian)
    if dataset.streaming or given.get("learning_rate_schedule") == "constant":
        rate /= 5  # since nothing will quieten its end
    decay = min(4, n_rows / 200) / n_rows
    # A rate far beyond Adam's was meant for SGD.
    is_for_sgd = is_bounded(*shape) and given.get("learning_rate", 0) > 0.025
    return Defaults(
        "sgd" if is_for_sgd else "adam",
        batch_size,
        epochs_for(n_updates, n_rows, batch_size, 2, 600),
        for_contrastive_divergence(shape, n_rows, {"batch_size": min(batch_size, 32)}).sgd_rate,
        rate,
        decay,
        decay,
        schedule="quadratic",  # with a quiet end, in which the modes' weights settle
        momentum=0.0,  # which would carry the weights on past what the chains have seen
    )


def for_contrastive_divergence(shape: Shape, n_rows: int, given: Given) -> Defaults:
    """Train an RBM that is itself the model, with chains that start at the data."""
    batch_size = given.get("batch_size", clip(n_rows / 16, 8, 32))
    narrow = min(3, max(1, math.sqrt(784 / size_of(shape.visible))))  # few inputs bear longer steps
    return Defaults(
        "sgd" if is_bounded(*shape) else "adam",
        batch_size,
        epochs_for(10_000, n_rows, batch_size, 10, 100),
        _sgd_rate(shape, 0.1 * narrow * math.sqrt(batch_size / 32)),
        0.003 * narrow,
        2 / n_rows,
        2 / n_rows,
    )


def for_density(dataset: Dataset, by_likelihood: bool, shape: Shape, given: Given) -> Defaults:
    """Train an RBM of the data, or of the layer below, in one of those two ways."""
    if by_likelihood:
        return for_likelihood(shape, dataset, given)
    return for_contrastive_divergence(shape, dataset.n_expected, given)


def for_pretraining(
    dataset: Dataset, pretrain: Pretraining | None, shape: Shape, given: Given
) -> Defaults:
    """Train a layer that only has to give fine-tuning a good start."""
    method = pretrain.method if pretrain else "rbm"
    n_rows = dataset.expected(pretraining_rows(method, dataset))
    batch_size = given.get("batch_size", clip(n_rows / 16, 8, 100))
    if method == "rbm" and shape.hidden_type == "relu":
        # Rectifiers start well at random, and much pretraining makes them forget rare directions.
        n_epochs, rate = epochs_for(100, n_rows, batch_size, 1, 5), 0.0003
    elif method != "rbm" and not is_bounded(*shape):
        n_epochs, rate = epochs_for(1000, n_rows, batch_size, 2, 50), rectifier_rate([shape])
    else:
        n_epochs, rate = epochs_for(2000, n_rows, batch_size, 4, 50), 0.003
    optimizer = "sgd" if is_bounded(*shape) and method == "rbm" else "adam"
    sgd_rate = _sgd_rate(shape, min(1, batch_size / 100))
    return Defaults(optimizer, batch_size, n_epochs, sgd_rate, rate, sgd_decay=2e-4)


def pretraining_rows(method: str, dataset: Dataset) -> Array:
    """Return the rows that a method of pretraining can learn from."""
    return dataset.training if method == "supervised" else dataset.with_unlabelled(dataset.training)


def initial_std(shape: Shape) -> float:
    """Return the standard deviation of an RBM's first weights: 0.01 (Hinton 2010), or more.

    With only a few bits, small weights would take many epochs to tell the hidden units apart.
    """
    if all(unit.gain > 1 for unit in units_in(*shape)):
        return min(0.1, max(0.01, 8 / size_of(shape.visible)))
    return 0.01


def initial_bias_shift(shape: Shape) -> float:
    """Return how far to raise the hidden biases of a new RBM that will be trained at length.

    Over discrete inputs, the first steps push a rectifier below its kink, where it has no gradient
    and stays for good. Over continuous ones few are lost, and raising them only costs accuracy.
    """
    n_discrete = sum(count for name, count in shape.visible if UNITS[name].discrete)
    return UNITS[shape.hidden_type].bias_shift * n_discrete / size_of(shape.visible)
