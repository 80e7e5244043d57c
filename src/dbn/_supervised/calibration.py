"""Corrects a predictor's outputs by how they fared on rows that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dbn._backend import Layer, Stage
from dbn._data import Fold, Supervision
from dbn._rbm import hidden_names
from dbn._training import Fit
from dbncore import statistics

from .ensemble import HELD_OUT
from .linear import blend, fit_linear, raw_outputs


@dataclass(frozen=True)
class Calibrate:
    """Blends a linear model into an ensemble, and calibrates the outputs."""

    phase: str  # that trained the members
    folds: Sequence[Fold]
    feed: Sequence[Stage[str]]
    linear_share: float | None  # None is found here

    def run(self, fit: Fit) -> None:
        state, dataset, fraction = fit.state, fit.dataset.for_validation, self.linear_share
        outputs = dataset.stacked(state.progress[self.phase].saved.pop(HELD_OUT))
        known = dataset.supervision_of(np.concatenate([fold.held_out for fold in self.folds]))
        if fraction != 0:
            models = [fit_linear(fit, self.feed, fold.training) for fold in self.folds]
            parts = [
                raw_outputs(
                    replace(fit, dataset=dataset), self.feed, {"linear": model}, fold.held_out
                )
                for model, fold in zip(models, self.folds, strict=True)
            ]
            linear = dataset.stacked(np.concatenate(parts))
            fraction = fraction or statistics.linear_share(known, outputs, linear)
        if fraction:
            models[0].buffer[:] = np.mean([model.buffer for model in models], axis=0)
            blend(state, models[0], fraction)
            outputs += fraction * (linear - outputs)
        _calibrate(fit.layers["output"], known, outputs)


@dataclass(frozen=True)
class UndoSmoothing:
    """Gives one network back the confidence that label smoothing took from it."""

    feed: Sequence[Stage[str]]
    rows: np.ndarray

    def run(self, fit: Fit) -> None:
        dataset, names = (
            fit.dataset.for_validation,
            [*hidden_names(len(fit.network.hidden)), "output"],
        )
        layers = {name: fit.layers[name] for name in names}
        outputs = raw_outputs(replace(fit, dataset=dataset), self.feed, layers, self.rows)
        _calibrate(layers["output"], dataset.supervision_of(self.rows), dataset.stacked(outputs))


def _calibrate(layer: Layer, known: Supervision, outputs: np.ndarray) -> None:
    """Scale logits to the confidence that they earned, or shift quantiles into place."""
    scale, shifts = statistics.calibration(known, outputs)
    layer.weights *= scale
    layer.hidden_bias[:] = scale * layer.hidden_bias + shifts
