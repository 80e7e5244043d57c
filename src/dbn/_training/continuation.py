"""Continuation methods: training that starts on an easier problem and ends on the true one."""

import numpy as np

from dbn._backend import Layer, Layers
from dbn._options import Curriculum, NormContinuation
from dbn._types import Array

Continuation = NormContinuation | Curriculum | None


def hardness(method: NormContinuation | Curriculum, done: Array) -> Array:
    """Map each fraction of training done to 0 (the easiest problem) .. 1 (the true one)."""
    linear = np.minimum(1, done / method.until)
    if method.pace is None:
        return linear
    paced = np.broadcast_to(method.pace(linear), linear.shape)
    if not np.all((paced >= 0) & (paced <= 1)):
        raise ValueError("A continuation's pace must return values in [0, 1].")
    return np.where(linear < 1, paced, 1)


def neuron_norms(layer: Layer) -> Array:
    """Return the norm of each hidden unit's incoming weights."""
    return np.linalg.norm(layer.weights, axis=0)


def first_limits(method: NormContinuation, layers: Layers, pretrained: bool) -> Array:
    """Return each layer's first limit. The output layer has none: it only scales the logits."""
    typical = np.max if pretrained else np.median  # the largest keeps every learned feature
    limits = [method.start * typical(neuron_norms(layer)) for layer in layers[:-1]]
    return np.array([*limits, np.inf], np.float32)


def norm_growths(method: Continuation, done: Array) -> Array:
    """Return the factor on the first limits at each fraction of training done."""
    if not isinstance(method, NormContinuation):
        return np.full(len(done), np.inf, np.float32)
    exponents = hardness(method, done)
    return np.where(exponents < 1, method.growth**exponents, np.inf).astype(np.float32)


def fraction_at_limit(layers: Layers, limits: Array) -> float:
    """Return the fraction of neurons that the limit holds back. At zero it is doing nothing."""
    held = [
        neuron_norms(layer) > 0.999 * limit
        for layer, limit in zip(layers[:-1], limits, strict=False)
    ]
    return float(np.concatenate(held).mean())
