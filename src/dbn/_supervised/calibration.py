"""Corrects a predictor's outputs by how they fared on rows that it did not see."""

import numpy as np

from dbn._backend import Layer, Stages, statistics
from dbn._data import Fold, Supervision
from dbn._training import Fit
from dbn._types import Array

from .ensemble import HELD_OUT
from .linear import blend, fit_linear, raw_outputs


def calibrate(folds: list[Fold], feed: Stages, fraction: float | None, fit: Fit) -> None:
    """Blend in a `fraction` of a linear model, found here if it is None, and calibrate."""
    state, dataset = fit.state, fit.dataset.for_validation
    outputs = dataset.stacked(state.progress["fine-tune"].saved.pop(HELD_OUT))
    known = dataset.supervision_of(np.concatenate([fold.held_out for fold in folds]))
    if fraction != 0:
        models, parts = [], []
        for training, held_out in folds:
            models.append(fit_linear(fit, feed, training))
            parts.append(raw_outputs(fit, feed, models[-1:], dataset, held_out))
        linear = dataset.stacked(np.concatenate(parts))
        fraction = fraction or statistics.linear_share(known, outputs, linear)
    if fraction:
        models[0].buffer[:] = np.mean([model.buffer for model in models], axis=0)
        blend(state, models[0], fraction)
        outputs += fraction * (linear - outputs)
    _calibrate(fit.layers["output"], known, outputs)


def undo_smoothing(feed: Stages, rows: Array, fit: Fit) -> None:
    """Give one network back the confidence that label smoothing took from it."""
    dataset, layers = fit.dataset.for_validation, fit.network.stack
    outputs = raw_outputs(fit, feed, layers, dataset, rows)
    _calibrate(layers[-1], dataset.supervision_of(rows), dataset.stacked(outputs))


def _calibrate(layer: Layer, known: Supervision, outputs: Array) -> None:
    """Scale logits to the confidence that they earned, or shift quantiles into place."""
    scale, shifts = statistics.calibration(known, outputs)
    layer.weights *= scale
    layer.hidden_bias[:] = scale * layer.hidden_bias + shifts
