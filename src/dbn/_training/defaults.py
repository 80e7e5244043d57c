"""What "auto" means. These rules never see the targets; bench/defaults.py measures them."""

import math

import numpy as np

from dbn._engine.layer import Layer
from dbn._engine.units import Segments
from dbn._training.method import Defaults

UNBOUNDED = {"gaussian", "exponential", "relu"}
LEAST_PIXELS = 100
LEAST_PIXEL_CORRELATION, LEAST_LIT = 0.45, 0.05
LEAST_PROBED_ROWS, PROBED_ROWS, PROBED_COLUMNS = 30, 250, 15


def _within(value: float, least: int, most: int) -> int:
    return int(min(most, max(least, value)))


def _epochs_for(steps: float, n_rows: int, batch_size: int, least: int, most: int) -> int:
    return _within(math.ceil(steps / math.ceil(n_rows / batch_size)), least, most)


def is_bounded(layer: Layer) -> bool:
    """Tell whether all of a layer's units have bounded values, which keeps SGD stable."""
    return not any(name in UNBOUNDED for name, _ in (*layer.visible, *layer.hidden))


def could_be_pixels(visible: Segments) -> bool:
    """Tell whether the units are those of an image: many, and all Bernoulli."""
    return len(visible) == 1 and visible[0][0] == "bernoulli" and visible[0][1] >= LEAST_PIXELS


def is_redundant(sample: np.ndarray) -> bool:
    """Tell whether the busiest columns each rise and fall with another, as pixels do.

    One-hot codes and word counts do not. With no other column to stand in for it, an input cannot
    be dropped out, and an RBM finds little to learn. A few rows cannot tell, and pass for pixels.
    """
    if len(sample) < LEAST_PROBED_ROWS:
        return True
    cells = np.nan_to_num(sample.astype(np.float64))
    lit = (cells != 0).mean(axis=0)
    cells -= cells.mean(axis=0)
    lengths = np.sqrt((cells**2).sum(axis=0))
    cells /= np.where(lengths > 0, lengths, 1)
    busiest = np.argsort(-lengths, kind="stable")[:PROBED_COLUMNS]
    correlations = np.einsum("rp,rc->pc", cells[:, busiest], cells)
    correlations[np.arange(len(busiest)), busiest] = 0
    # Columns that are hardly ever set would match some other by chance.
    closest = correlations.max(axis=1) * (lit[busiest] >= LEAST_LIT)
    return bool(np.median(closest) >= LEAST_PIXEL_CORRELATION)


def _rbm_rates(layer: Layer, sgd: float, adaptive: float) -> dict[str, float]:
    # Spins swing twice as far as bits on each side, and unbounded units have no limit at all.
    spins = sum(any(name == "spin" for name, _ in side) for side in (layer.visible, layer.hidden))
    widest = max(layer.n_visible, layer.n_hidden)
    sgd = sgd / 4**spins if is_bounded(layer) else min(sgd / 4, 2 / widest)
    return {"sgd": sgd, "adam": adaptive, "tonga": adaptive}


def _rectifier_rate(layers: list[Layer]) -> float:
    # Adam moves every weight alike, so a wide layer's output moves further.
    widest = max(max(layer.n_visible, layer.n_hidden) for layer in layers)
    return min(0.003, 1 / widest)


def for_density(layer: Layer, n_rows: int, batch_size: int | None) -> Defaults:
    """Train an RBM that is itself the model."""
    batch_size = batch_size or _within(n_rows / 16, 8, 32)
    narrow = min(3, max(1, math.sqrt(784 / layer.n_visible)))  # few inputs bear longer steps
    rates = _rbm_rates(layer, 0.1 * narrow * math.sqrt(batch_size / 32), 0.003 * narrow)
    n_epochs = _epochs_for(10_000, n_rows, batch_size, 10, 100)
    optimizer = "sgd" if is_bounded(layer) else "adam"
    return Defaults(optimizer, batch_size, n_epochs, rates, dict.fromkeys(rates, 2 / n_rows))


def for_pretraining(layer: Layer, method: str, n_rows: int, batch_size: int | None) -> Defaults:
    """Train a layer that only has to give fine-tuning a good start."""
    batch_size = batch_size or _within(n_rows / 16, 8, 100)
    # Rectifiers start well at random, and much pretraining makes them forget rare directions.
    gentle = method == "rbm" and layer.hidden[0][0] == "relu"
    steps, least, most = (100, 1, 5) if gentle else (2000, 4, 50)
    adaptive = 0.0003 if gentle else 0.003
    if method != "rbm" and not is_bounded(layer):
        steps, least, adaptive = 1000, 2, _rectifier_rate([layer])
    return Defaults(
        "sgd" if is_bounded(layer) and method == "rbm" else "adam",
        batch_size,
        _epochs_for(steps, n_rows, batch_size, least, most),
        _rbm_rates(layer, min(1, batch_size / 100), adaptive),
        {"sgd": 2e-4, "adam": 0, "tonga": 0},
    )


def for_fine_tuning(
    layers: list[Layer], n_rows: int, batch_size: int | None, *, pixels: bool, effort: float = 1
) -> Defaults:
    """Backpropagate through a stack, for the share `effort` of the usual epochs."""
    # Sigmoids need large weights to bend at all, so only rectifiers are shrunk.
    shrinks = layers[0].hidden[0][0] == "relu" and not pixels
    # On a wide table, a small batch would spend its time on Adam's update.
    batch_size = batch_size or _within(max(n_rows / 16, shrinks * layers[0].n_visible / 6), 8, 128)
    widest = max(layer.n_visible for layer in layers)
    squared_error = layers[-1].hidden[0][0] == "gaussian"
    sgd = min(0.5, 4 / widest) if squared_error else 0.5
    adaptive = 0.003 if pixels else 0.01
    decay = shrinks * 2 * min(2, math.sqrt(3000 / n_rows))
    return Defaults(
        "adam",
        batch_size,
        math.ceil(effort * _epochs_for(4000, n_rows, batch_size, 10, 60)),
        {"sgd": sgd * min(1, batch_size / 64), "adam": adaptive, "tonga": adaptive},
        {"sgd": 0, "adam": decay, "tonga": decay},
        decay_follows_noise=True,
    )


def for_unrolled(layers: list[Layer], n_rows: int, batch_size: int | None) -> Defaults:
    """Fine-tune a deep auto-encoder, whose loss is summed over its columns."""
    batch_size = batch_size or _within(n_rows / 16, 8, 128)
    rates = dict.fromkeys(("adam", "tonga"), _rectifier_rate(layers))
    rates["sgd"] = min(0.05, 4 / layers[0].n_visible)
    n_epochs = _epochs_for(7000, n_rows, batch_size, 10, 200)
    return Defaults("adam", batch_size, n_epochs, rates, dict.fromkeys(rates, 0))


def for_up_down(layers: list[Layer], n_rows: int, batch_size: int | None) -> Defaults:
    """Fine-tune a DBN as a generative model: gently, since every layer is already trained."""
    base = for_density(min(layers, key=is_bounded), n_rows, batch_size)
    return base._replace(rates={name: rate / 5 for name, rate in base.rates.items()})


def layers_for(pixels: bool, n_rows: int) -> tuple[str, tuple[int, ...]]:
    """Return a predictor's hidden unit type and layer sizes."""
    if pixels:
        return "bernoulli", (500, 500)
    width = _within(2 ** round(math.log2(2 * math.sqrt(n_rows))), 128, 256)
    return "relu", (width, width)


def dropouts_for(pixels: bool) -> tuple[float, float]:
    """Return the shares of hidden units and of inputs to drop. A table's columns are too few."""
    return (0.0, 0.2) if pixels else (0.05, 0.0)
