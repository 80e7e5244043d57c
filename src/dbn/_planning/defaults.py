"""What "auto" means. These rules never see the targets; bench/defaults.py measures them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dbn._engine.units import UNITS, Side, gaussian_units, is_bounded, size_of, units_in
from dbn._options import AdaptiveDecay
from dbn._planning.arguments import Request

ROWS_FOR_MORE_UPDATES = 10_000
DRAWS = 5  # for each row, in reweighted wake-sleep
LEAST_BATCH_FOR_MOMENTUM = 64  # below it the velocity would cost as much as the gradient


class Shape(NamedTuple):
    """A layer's units."""

    visible: Side
    hidden: Side

    @property
    def widest(self) -> int:
        """The size of the larger side."""
        return max(size_of(self.visible), size_of(self.hidden))

    @property
    def n_weights(self) -> int:
        """The number of weights between the sides."""
        return size_of(self.visible) * size_of(self.hidden)

    @property
    def is_rectified(self) -> bool:
        """Whether the hidden units are rectifiers."""
        return self.hidden[0][0] == "relu"


class Defaults(NamedTuple):
    """The automatic settings of one phase."""

    optimizer: str
    batch_size: int
    n_epochs: int
    sgd_rate: float  # without momentum
    adaptive_rate: float  # Adam's and TONGA's
    sgd_decay: float = 0.0
    adaptive_decay: float | AdaptiveDecay = 0.0
    momentum: float = 0.9
    schedule: str = "linear"


Rule = Callable[[int | None], Defaults]
"""Gives the defaults of a phase, from its batch size if that is set."""


def _within(value: float, least: int, most: int) -> int:
    return int(min(most, max(least, value)))


def _epochs_for(steps: float, n_rows: int, batch_size: int, least: int, most: int) -> int:
    return _within(math.ceil(steps / math.ceil(n_rows / batch_size)), least, most)


def least_stable(shapes: Sequence[Shape]) -> int:
    """Return the number of the layer that must choose an optimiser which serves them all."""
    return min(range(len(shapes)), key=lambda index: is_bounded(*shapes[index]))


def _swing(shape: Shape) -> float:
    """Return how far the two sides' values range, together: spins twice as far as bits."""
    ranges = ([unit.high - unit.low for unit in units_in(side)] for side in shape)
    return math.prod(max([1, *filter(math.isfinite, each)]) for each in ranges)


def _rbm_sgd_rate(shape: Shape, for_bits: float) -> float:
    if not is_bounded(*shape):
        return min(for_bits / 4, 2 / shape.widest)
    return for_bits / _swing(shape) ** 2


def _rectifier_rate(shapes: Sequence[Shape]) -> float:
    # Adam moves every weight alike, so a wide layer's output moves further.
    return min(0.003, 1 / max(shape.widest for shape in shapes))


def for_likelihood(shape: Shape, n_rows: int, asked: Request, batch_size: int | None) -> Defaults:
    """Train an RBM that is itself the model, with a persistent chain for each row of a batch."""
    batch_size = batch_size or min(n_rows, 128)
    steps = min(150 * math.sqrt(n_rows), 25_000, max(3000, 6e9 / shape.n_weights))
    if n_rows >= ROWS_FOR_MORE_UPDATES:  # a Gibbs step costs half an update
        steps *= (1 + _affordable_gibbs_steps([shape])) / 2
    # Adam moves every weight alike, so a wide layer's energies move further.
    rate = min(0.02, 2.5 / size_of(shape.visible)) / _swing(shape)
    if shape.hidden[0][0] == "drelu":  # measured on alignments, where a site sets one unit of many
        n_variables = sum(1 if UNITS[name].one_hot else count for name, count in shape.visible)
        rate, steps = min(0.05, 2.5 / n_variables) / _swing(shape), min(steps, 2200)
    if not is_bounded(shape.hidden):
        rate /= 5
    if n_gaussian := int(gaussian_units(shape.visible).sum()):  # which the precisions magnify
        rate = min(rate, 0.6 / n_gaussian)
    if asked.learning_rate_schedule == "constant":  # nothing will quieten its end
        rate /= 5
    decay = min(4, n_rows / 200) / n_rows
    # A rate far beyond Adam's was meant for SGD.
    is_for_sgd = is_bounded(*shape) and (asked.learning_rate or 0) > 0.025
    return Defaults(
        "sgd" if is_for_sgd else "adam",
        batch_size,
        _epochs_for(steps, n_rows, batch_size, 2, 600),
        for_density(shape, n_rows, min(batch_size, 32)).sgd_rate,
        rate,
        decay,
        decay,
        schedule="quadratic",  # with a quiet end, in which the modes' weights settle
        momentum=0.0,  # which would carry the weights on past what the chains have seen
    )


def _affordable_gibbs_steps(shapes: Sequence[Shape]) -> int:
    return _within(1e5 / max(shape.n_weights for shape in shapes), 1, 3)


def gibbs_steps_for(shapes: Sequence[Shape], n_rows: int) -> int:
    """Let small RBMs' chains go further between updates, unless the rows bear more updates."""
    if any(shape.hidden[0][0] == "drelu" for shape in shapes):  # whose two modes mix slowly
        return 5
    return 1 if n_rows >= ROWS_FOR_MORE_UPDATES else _affordable_gibbs_steps(shapes)


def for_density(shape: Shape, n_rows: int, batch_size: int | None) -> Defaults:
    """Train an RBM that is itself the model, by contrastive divergence."""
    batch_size = batch_size or _within(n_rows / 16, 8, 32)
    narrow = min(3, max(1, math.sqrt(784 / size_of(shape.visible))))  # few inputs bear longer steps
    return Defaults(
        "sgd" if is_bounded(*shape) else "adam",
        batch_size,
        _epochs_for(10_000, n_rows, batch_size, 10, 100),
        _rbm_sgd_rate(shape, 0.1 * narrow * math.sqrt(batch_size / 32)),
        0.003 * narrow,
        2 / n_rows,
        2 / n_rows,
    )


def for_pretraining(shape: Shape, method: str, n_rows: int, batch_size: int | None) -> Defaults:
    """Train a layer that only has to give fine-tuning a good start."""
    batch_size = batch_size or _within(n_rows / 16, 8, 100)
    if method == "rbm" and shape.is_rectified:
        # Rectifiers start well at random, and much pretraining makes them forget rare directions.
        n_epochs, adaptive_rate = _epochs_for(100, n_rows, batch_size, 1, 5), 0.0003
    elif method != "rbm" and not is_bounded(*shape):
        n_epochs = _epochs_for(1000, n_rows, batch_size, 2, 50)
        adaptive_rate = _rectifier_rate([shape])
    else:
        n_epochs, adaptive_rate = _epochs_for(2000, n_rows, batch_size, 4, 50), 0.003
    optimizer = "sgd" if is_bounded(*shape) and method == "rbm" else "adam"
    sgd_rate = _rbm_sgd_rate(shape, min(1, batch_size / 100))
    return Defaults(optimizer, batch_size, n_epochs, sgd_rate, adaptive_rate, sgd_decay=2e-4)


def for_fine_tuning(
    shapes: Sequence[Shape], n_rows: int, images: bool, linear_share: float, batch_size: int | None
) -> Defaults:
    """Backpropagate through a stack and its output layer, the less the more of it is linear."""
    decay = None
    # Sigmoids need large weights to bend at all, so only rectifiers are shrunk.
    if shapes[0].is_rectified and not images:
        decay = AdaptiveDecay(2 * min(2, math.sqrt(3000 / n_rows)))
    batch_size = batch_size or _within(n_rows / 16, 8, 128)
    sgd_rate = 0.5
    if not is_bounded(shapes[-1].hidden):
        sgd_rate = min(sgd_rate, 4 / max(size_of(shape.visible) for shape in shapes))
    return Defaults(
        "adam",
        batch_size,
        math.ceil((1 - 0.75 * linear_share) * _epochs_for(4000, n_rows, batch_size, 10, 60)),
        sgd_rate * min(1, batch_size / 64),
        0.003 if images else 0.01,
        adaptive_decay=decay or 0.0,
    )


def for_unrolled(shapes: Sequence[Shape], n_rows: int, batch_size: int | None) -> Defaults:
    """Fine-tune a deep auto-encoder, whose loss is summed over its columns."""
    batch_size = batch_size or _within(n_rows / 16, 8, 128)
    n_epochs = _epochs_for(7000, n_rows, batch_size, 10, 200)
    sgd_rate = min(0.05, 4 / size_of(shapes[0].visible))
    return Defaults("adam", batch_size, n_epochs, sgd_rate, _rectifier_rate(shapes))


def for_up_down(for_rbm: Defaults, pretrain_epochs: int) -> Defaults:
    """Fine-tune a DBN as a generative model: gently, since every layer is already trained."""
    return for_rbm._replace(
        n_epochs=min(15, pretrain_epochs // 10),  # more would overfit few rows
        sgd_rate=for_rbm.sgd_rate / 5,
        adaptive_rate=for_rbm.adaptive_rate / 5,
    )


def momentum_for(optimizer: object, auto: Defaults) -> float:
    """Return the momentum, or Adam's first decay rate."""
    if optimizer == "sgd" and auto.batch_size < LEAST_BATCH_FOR_MOMENTUM:
        return 0.0
    return auto.momentum


def held_out_for_likelihood(n_rows: int) -> float:
    """Return the share of an RBM's rows to hold out, or 0 if they are too few to spare any."""
    return 0 if n_rows < 50 else _within(n_rows / 10, min(n_rows // 5, 100), 1500) / n_rows


def layers_for(predicts: bool, images: bool, n_rows: int) -> tuple[str, tuple[int, ...]]:
    """Return the hidden unit type and the layers' sizes."""
    if not predicts:
        return "bernoulli", (256, 256)
    if images:
        return "bernoulli", (500, 500)
    width = _within(2 ** round(math.log2(2 * math.sqrt(n_rows))), 128, 256)
    return "relu", (width, width)


def filler_for(visible: Side) -> Shape:
    """Return the RBM that fills in a stack's missing cells."""
    return Shape(visible, (("bernoulli", _within(8 * size_of(visible), 64, 512)),))


def input_dropout_for(images: bool) -> float:
    """Return the share of inputs to drop. A table's columns are too few to spare any."""
    return 0.2 if images else 0.0


def smoothing_for(images: bool, n_rows: int) -> float:
    """Return the label smoothing. On a table it is one imaginary row, so rare events stay rare."""
    return 0.05 if images else min(0.05, 1 / n_rows)


def starting_spread(shape: Shape) -> float:
    """Return the spread of an RBM's first weights: 0.01 (Hinton 2010), or more on a few bits.

    With so few inputs, small weights would take many epochs to tell the hidden units apart.
    """
    if all(unit.gain > 1 for unit in units_in(*shape)):
        return min(0.1, max(0.01, 8 / size_of(shape.visible)))
    return 0.01


def head_start(shape: Shape) -> float:
    """Return how far to raise the hidden biases of a new RBM that will be trained at length.

    Over discrete inputs, the first steps push a rectifier below its kink, where it has no gradient
    and stays for good. Over continuous ones few are lost, and a head start only costs accuracy.
    """
    n_discrete = sum(count for name, count in shape.visible if UNITS[name].discrete)
    return UNITS[shape.hidden[0][0]].head_start * n_discrete / size_of(shape.visible)
