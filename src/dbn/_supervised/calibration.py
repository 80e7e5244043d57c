"""Corrects a predictor's outputs by how they fared on rows that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dbn._backend import Stage
from dbn._data import Fold
from dbn._rbm import hidden_names
from dbn._training import Fit

from .ensemble import HELD_OUT
from .held_out import HeldOut
from .linear import blend, fit_linear, raw_outputs


@dataclass(frozen=True)
class Calibrate:
    """Blends a linear model into an ensemble, and calibrates the outputs."""

    phase: str  # that trained the members
    folds: Sequence[Fold]
    feed: Sequence[Stage[str]]
    linear_share: float | None  # None is found here

    def run(self, fit: Fit) -> None:
        state, dataset, fraction = fit.state, fit.dataset, self.linear_share
        outputs = dataset.stacked(state.progress[self.phase].saved.pop(HELD_OUT)).astype(np.float64)
        rows = np.concatenate([fold.held_out for fold in self.folds])
        held_out = HeldOut.of(rows, dataset.for_validation)
        if fraction != 0:
            models = [fit_linear(fit, self.feed, fold.training) for fold in self.folds]
            validation = replace(fit, dataset=dataset.for_validation)
            parts = [
                raw_outputs(validation, self.feed, {"linear": model}, fold.held_out)
                for model, fold in zip(models, self.folds, strict=True)
            ]
            linear = dataset.stacked(np.concatenate(parts))
            fraction = held_out.linear_share(outputs, linear) if fraction is None else fraction
        if fraction:
            models[0].buffer[:] = np.mean([model.buffer for model in models], axis=0)
            blend(state, models[0], fraction)
            outputs += fraction * (linear - outputs)
        held_out.calibrate(outputs, fit.layers["output"])


@dataclass(frozen=True)
class UndoSmoothing:
    """Gives one network back the confidence that label smoothing took from it."""

    feed: Sequence[Stage[str]]
    rows: np.ndarray

    def run(self, fit: Fit) -> None:
        validation = replace(fit, dataset=fit.dataset.for_validation)
        names = [*hidden_names(len(fit.network.hidden)), "output"]
        outputs = raw_outputs(validation, self.feed, {n: fit.layers[n] for n in names}, self.rows)
        held_out = HeldOut.of(self.rows, validation.dataset)
        held_out.calibrate(fit.dataset.stacked(outputs), fit.layers["output"])
