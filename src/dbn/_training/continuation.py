"""Continuation methods: training that starts on an easier problem and ends on the true one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbn._checks import choice
from dbn._data.rows import ranks_within
from dbn._engine.layer import Layer
from dbn._options import Curriculum, NormContinuation

Continuation = NormContinuation | Curriculum | None


def resolve_continuation(continuation: Any) -> Continuation:
    """Read an estimator's `continuation`."""
    if isinstance(continuation, NormContinuation | Curriculum):
        return continuation
    named: dict[str | None, Continuation] = {
        None: None,
        "norm": NormContinuation(),
        "curriculum": Curriculum(),
    }
    return named[choice("continuation", continuation, named)]


def neuron_norms(layer: Layer) -> np.ndarray:
    """Return the norm of each hidden unit's incoming weights."""
    return np.sqrt(np.einsum("vh,vh->h", layer.weights, layer.weights))


def first_limits(method: NormContinuation, layers: Sequence[Layer], pretrained: bool) -> np.ndarray:
    """Return each layer's first limit. The output layer has none: it only scales the logits."""
    typical = np.max if pretrained else np.median  # the largest keeps every learned feature
    limits = [method.start * typical(neuron_norms(layer)) for layer in layers[:-1]]
    return np.array([*limits, np.inf], np.float32)


def norm_growths(method: Continuation, done: np.ndarray) -> np.ndarray:
    """Return the factor on the first limits at each fraction of training done."""
    if not isinstance(method, NormContinuation):
        return np.full(len(done), np.inf, np.float32)
    hardness = method._hardness(done)
    return np.where(hardness < 1, method.growth**hardness, np.inf).astype(np.float32)


def share_at_limit(layers: Sequence[Layer], limits: np.ndarray) -> float:
    """Return the share of neurons that the limit holds back. At zero it is doing nothing."""
    held = [
        neuron_norms(layer) > 0.999 * limit
        for layer, limit in zip(layers[:-1], limits, strict=False)
    ]
    return float(np.concatenate(held).mean())


def curriculum_chances(sharpness: float, losses: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each row's chance of being drawn. Ranks are within a class, so none is starved."""
    difficulty = (ranks_within(classes, losses) + 0.5) / np.bincount(classes)[classes]
    chances = np.exp(-sharpness * difficulty)
    return chances / chances.sum()
