"""What "auto" means for fine-tuning. bench/defaults.py and bench/tables.py measure these rules."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, log2, sqrt

import numpy as np

from dbn._backend import ROWS_IN_A_ROUND, Backprop, Parallelism, Shapes, is_bounded, size_of
from dbn._data import Dataset
from dbn._options import AdaptiveDecay
from dbn._training import Defaults, Given, Network, State, clip, epochs_for

SCALE_GAIN, SCALE_COST = 12.0, 12.0
NARROW, WIDE = 128, 256
MANY_ROWS, SEVERAL_OUTPUTS, MANY_OUTPUTS = 50_000, 6, 16
MEMBER_RATE, MEMBER_SHRINKAGE = 0.014, 0.025  # the second is the rate times the weight decay
MEMBER_EPOCHS, MIN_MEMBER_EPOCHS, MAX_MEMBER_EPOCHS = 35, 10, 59  # the first is for USUAL_ROWS
USUAL_ROWS, LARGEST_BATCH = 3000, 128
WEIGHT_EPOCHS = 3e6  # the most that a member's weights times its epochs may come to
MIN_TOKEN_BATCH = 32


def default_layers(state: State, dataset: Dataset, consistency: float) -> tuple[str, list[int]]:
    """Return the hidden unit type and the layers' sizes, with all the members' units."""
    if state.images:
        return "relu" if consistency else "bernoulli", [500, 500]
    n_rows, n_outputs = dataset.n_expected, dataset.supervision.size
    if state.n_members == 1:
        return "relu", [clip(2 ** round(log2(2 * sqrt(n_rows))), NARROW, WIDE)] * 2
    sizes = (NARROW, NARROW) if n_rows >= MANY_ROWS or n_outputs >= SEVERAL_OUTPUTS else (96, 64)
    sizes = (WIDE, WIDE) if n_outputs >= MANY_OUTPUTS else sizes
    return "relu", [state.n_members * size for size in sizes]


def for_fine_tuning(
    shapes: Shapes, n_rows: int, images: bool, linear_share: float, given: Given
) -> Defaults:
    """Backpropagate through a stack and its output layer, the less the more of it is linear."""
    batch_size = given.get("batch_size", clip(n_rows / 16, 8, LARGEST_BATCH))
    sgd_rate = 0.5
    if not is_bounded(shapes[-1].hidden):
        sgd_rate = min(sgd_rate, 4 / max(size_of(shape.visible) for shape in shapes))
    # Sigmoids need large weights to bend at all, so only rectifiers are shrunk.
    is_shrunk = shapes[0].hidden_type == "relu" and not images
    decay = AdaptiveDecay(2 * min(2, sqrt(USUAL_ROWS / n_rows)))
    return Defaults(
        "adam",
        batch_size,
        ceil((1 - 0.75 * linear_share) * epochs_for(4000, n_rows, batch_size, 10, 60)),
        sgd_rate * min(1, batch_size / 64),
        0.003 if images else 0.01,
        adaptive_decay=decay if is_shrunk else 0.0,
    )


def for_members(shapes: Shapes, usual: Defaults, n_rows: int) -> Defaults:
    """Fine-tune the members of an ensemble, each of these shapes.

    A rate that warms up can go higher, and then fewer epochs do. Many classes share out the rows.
    """
    scarcity = USUAL_ROWS / n_rows
    n_epochs = MEMBER_EPOCHS * (scarcity * max(1, size_of(shapes[-1].hidden) / 4)) ** 0.4
    n_epochs = min(n_epochs, WEIGHT_EPOCHS / sum(shape.n_weights for shape in shapes))
    rate = MEMBER_RATE * min(1, usual.batch_size / LARGEST_BATCH) ** 0.25
    return usual._replace(
        n_epochs=clip(n_epochs, MIN_MEMBER_EPOCHS, MAX_MEMBER_EPOCHS),
        adaptive_rate=rate,
        adaptive_decay=AdaptiveDecay(MEMBER_SHRINKAGE / rate * min(2, scarcity)),
        schedule="triangular",
    )


def for_workers(
    defaults_for: Callable[[Given], Defaults], given: Given, parallelism: Parallelism
) -> Defaults:
    """Let token workers catch up: Adam with no momentum, on batches that fit in a turn."""
    if not parallelism.has_untuned_token:
        return defaults_for(given)
    usual, largest = defaults_for({}), max(MIN_TOKEN_BATCH, ROWS_IN_A_ROUND // parallelism.n_jobs)
    smaller = defaults_for({"batch_size": min(usual.batch_size, largest)} | given)
    n_epochs = max(usual.n_epochs, smaller.n_epochs)
    return smaller._replace(optimizer="adam", momentum=0.0, n_epochs=n_epochs)


def default_smoothing(state: State, dataset: Dataset, is_ensemble: bool) -> float:
    """Return the label smoothing. On a table it is one imaginary row, so rare events stay rare.

    An ensemble smooths only among many common classes, where calibration can undo it.
    """
    labels, n_classes = dataset.supervision.labels, dataset.supervision.size
    if labels is None:
        return 0.0
    if state.images:
        return 0.05
    if not is_ensemble:
        return min(0.05, 1 / dataset.n_expected)
    counts = dataset.ranks.sum(np.bincount(labels[dataset.rows], minlength=n_classes))
    return round(min(0.05, 0.005 * max(0, n_classes - 2)) * float(counts.min() / counts.mean()), 4)


def with_learned_scales(objective: Backprop, network: Network, n_rows: int) -> Backprop:
    """Give each kind of feature of each column one scale to learn."""
    changes = np.diff([network.encoding.column, network.encoding.kind]).any(axis=0)
    cost = SCALE_COST * max(1, network.n_classes / 5) / n_rows  # with many, a unit fits more noise
    groups = (0, *np.cumsum(changes).tolist())
    return replace(objective, scale_gain=SCALE_GAIN, scale_cost=cost, scale_groups=groups)
