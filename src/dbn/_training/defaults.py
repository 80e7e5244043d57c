"""What "auto" means. These rules see only sizes and unit types; bench/defaults.py measures them."""

import math

from dbn._engine.layer import Layer
from dbn._training.method import Defaults

UNBOUNDED = {"gaussian", "exponential", "relu"}
T: dict = {}


def _within(value: float, least: int, most: int) -> int:
    return int(min(most, max(least, value)))


def _epochs_for(steps: float, n_rows: int, batch_size: int, least: int, most: int) -> int:
    return _within(math.ceil(steps / math.ceil(n_rows / batch_size)), least, most)


def is_bounded(layer: Layer) -> bool:
    """Tell whether all of a layer's units have bounded values, which keeps SGD stable."""
    return not any(name in UNBOUNDED for name, _ in (*layer.visible, *layer.hidden))


def _rbm_rates(layer: Layer, scale: float) -> dict[str, float]:
    # Spins swing twice as far as bits on each side, and unbounded units have no limit at all.
    spins = sum(any(name == "spin" for name, _ in side) for side in (layer.visible, layer.hidden))
    sgd = scale / 4**spins if is_bounded(layer) else min(scale / 4, 2 / layer.n_visible, 2 / layer.n_hidden)
    return {"sgd": sgd, "adam": T.get("ra", 0.003), "tonga": 0.003}


def for_density(layer: Layer, n_rows: int, batch_size: int | None) -> Defaults:
    """Train an RBM that is itself the model."""
    batch_size = batch_size or _within(n_rows / 16, 8, 32)
    rates = _rbm_rates(layer, 0.1 * math.sqrt(batch_size / 32))
    decay = 1 / n_rows
    return Defaults(
        "sgd" if is_bounded(layer) else "adam",
        batch_size,
        _epochs_for(10_000, n_rows, batch_size, 10, 100),
        rates,
        {"sgd": decay, "adam": decay, "tonga": decay},
    )


def for_pretraining(layer: Layer, method: str, n_rows: int, batch_size: int | None) -> Defaults:
    """Train a layer that only has to give fine-tuning a good start."""
    batch_size = batch_size or _within(n_rows / 16, 8, 100)
    bounded = is_bounded(layer)
    return Defaults(
        "sgd" if bounded and method == "rbm" else "adam",
        batch_size,
        _epochs_for(T.get("psteps", 2000) if bounded else T.get("pu", 200), n_rows, batch_size, 4 if bounded else 1, 50 if bounded else 5),
        _rbm_rates(layer, batch_size / 100 if batch_size < 100 else 1),
        {"sgd": 2e-4, "adam": 0, "tonga": 0},
        T.get("psched", "linear"),
    )


def for_fine_tuning(layers: list[Layer], n_rows: int, batch_size: int | None) -> Defaults:
    """Backpropagate through a stack."""
    batch_size = batch_size or _within(n_rows / T.get("bdiv", 16), 8, 128)
    widest = max(layer.n_visible for layer in layers)
    squared_error = layers[-1].hidden[0][0] == "gaussian"
    sgd = min(0.5, 4 / widest) if squared_error else 0.5 if is_bounded(layers[0]) else 0.1
    return Defaults(
        "adam",
        batch_size,
        _epochs_for(T.get("steps", 4000), n_rows, batch_size, 10, T.get("maxep", 60)),
        {"sgd": sgd * min(1, batch_size / 64), "adam": T.get("lr", 0.003), "tonga": 0.003},
        {"sgd": 0, "adam": T.get("wd", 0), "tonga": 0},
    )


def for_stream(layer: Layer, n_rows: int, batch_size: int | None) -> Defaults:
    """Train an RBM chunk by chunk. A chunk's size says nothing about the stream's."""
    return for_density(layer, STREAM_ROWS, batch_size)


STREAM_ROWS = 10_000


def _is_pixels(visible) -> bool:
    return len(visible) == 1 and visible[0][0] == "bernoulli" and visible[0][1] >= T.get("pix", 100)


def layers_for(visible, n_rows: int) -> tuple[str, tuple[int, ...]]:
    if _is_pixels(visible):
        return "bernoulli", (500, 500)
    width = T.get("width") or _within(2 ** round(math.log2(2 * math.sqrt(n_rows))), 64, 256)
    return T.get("unit", "relu"), (width,) * T.get("depth", 2)


def dropouts_for(visible, n_rows: int) -> tuple[float, float]:
    return (0.0, 0.2) if _is_pixels(visible) else (T.get("drop", 0.1), T.get("idrop", 0.0))


def for_unrolled(layers: list[Layer], n_rows: int, batch_size: int | None) -> Defaults:
    """Fine-tune a deep auto-encoder, whose loss is summed over its columns."""
    base = for_fine_tuning(layers, n_rows, batch_size)
    rates = {"sgd": min(0.05, 4 / layers[0].n_visible), "adam": 0.002, "tonga": 0.002}
    n_epochs = _epochs_for(10_000, n_rows, base.batch_size, 10, 200)
    return base._replace(n_epochs=n_epochs, rates=rates, weight_decays=dict.fromkeys(rates, 0))


def for_up_down(layers: list[Layer], n_rows: int, batch_size: int | None) -> Defaults:
    """Fine-tune a DBN as a generative model: gently, since every layer is already trained."""
    base = for_density(min(layers, key=is_bounded), n_rows, batch_size)
    return base._replace(rates={name: rate / 5 for name, rate in base.rates.items()})
