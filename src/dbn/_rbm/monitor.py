"""Estimates an RBM's likelihood between epochs, and says whether to go on, go back or stop."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbn._backend import Data, Stages, key_from, log_weights, seeded
from dbn._data import subsample
from dbn._training import Epochs, Fit, Monitor
from dbn._types import Array, Record

from .annealing import anneal, anneal_back
from .modes import find_modes
from .sampler import Sampler

CHAINS, RUNS, TRAINING_ROWS, DECLINES_TO_STOP = 1024, 192, 1500, 4
IMPROPER_LOSS = 1e30  # of a model whose density does not integrate


class Likelihood(NamedTuple):
    """Nats a row."""

    score: float
    uncertainty: float
    overfit: float  # how much higher the training rows' is


@dataclass(frozen=True)
class LikelihoodMonitor(Monitor):
    """If it `keeps_best`, its rows are held out, and it also stops a steady decline."""

    layer: str
    feed: Stages
    rows: Array
    every: int  # epochs
    n_steps: int  # of annealing
    keeps_best: bool

    def units_of(self, rows: Array, fit: Fit) -> Array:
        """Return rows as the layer's input: (n_rows, n_visible)."""
        key = key_from(seeded(fit.seed, "watched rows"))
        return fit.outputs(self.feed, rows, key)

    def log_weights_of(self, rows: Array, fit: Fit) -> Array:
        """Return some rows' log-likelihoods before normalising."""
        return log_weights(fit.layers[self.layer], self.units_of(rows, fit), fit.n_jobs)

    def likelihood(self, fit: Fit) -> Likelihood:
        """Return a quick estimate of the rows' mean log-likelihood.

        Brief annealing errs upwards, and in reverse about as far downwards, so it takes their mean.
        """
        dataset, n_jobs = fit.dataset, fit.n_jobs
        layer = fit.layers[self.layer]
        sampler = Sampler(layer, seeded(fit.seed, "watch"), n_jobs)
        key = key_from(sampler.rng)
        try:
            base, _ = find_modes(sampler, CHAINS)
            forwards = anneal(sampler, base, RUNS, self.n_steps).log_z
        except ValueError:
            return Likelihood(-IMPROPER_LOSS, 0, 0)
        own = [
            np.average(self.log_weights_of(rows, fit), weights=dataset.supervision.weights_of(rows))
            for rows in (subsample(dataset.training, TRAINING_ROWS), self.rows)
        ]
        starts = Data(self.units_of(self.rows, fit))
        back = anneal_back(sampler, base, starts, RUNS, self.n_steps, key)
        trained, monitored, reverse = np.mean(dataset.ranks.gather([*own, back.mean()]), axis=0)
        uncertainty = max(0.0, reverse - forwards) / 2
        jacobian = fit.encoding.log_jacobian if self.layer == "hidden0" else 0
        score = monitored + jacobian - forwards - uncertainty
        return Likelihood(float(score), float(uncertainty), float(trained - monitored))

    def start(self, epochs: Epochs) -> None:
        epochs.progress.first_loss = -self.likelihood(epochs.fit).score

    def should_stop(self, epochs: Epochs, record: Record) -> bool:
        """Keep weights as good as any so far, go back from divergence, and stop a steady decline.

        While the rate is high, the modes' weights swing and the likelihood too. So only a fall
        of the training rows' to far below the untrained model counts, if it lasts or training ends.
        """
        progress = epochs.progress
        epochs_left = epochs.phase.settings.n_epochs - progress.epoch
        if epochs_left % self.every:
            return False
        score, uncertainty, overfit = self.likelihood(epochs.fit)
        loss, uncertainty = -score, min(uncertainty, 4)  # a diverged model's is huge
        if self.keeps_best:
            record["validation_loss"], record["validation_score"] = loss, score
        else:
            record["training_score"] = score
        first = loss if progress.first_loss is None else progress.first_loss
        best = first if progress.best_loss is None else progress.best_loss
        previous = first if progress.last_monitored is None else progress.last_monitored
        progress.last_monitored = loss
        if loss < best + 0.05 + uncertainty / 4:  # in a tie the later weights have learned more
            epochs.keeps(min(loss, best), math.inf)
            return False
        untrained = first + max(0, overfit)
        diverged = untrained + 2 + (2 * (first - best) + 10 if epochs_left else 0)
        if loss > diverged and (previous > diverged or not epochs_left):
            epochs.go_back()
            if not epochs_left:
                progress.epoch //= 2  # or it would end on weights that never settled
            return False
        is_declining = previous < loss < untrained and loss > best + 0.5 + uncertainty
        progress.stale_epochs = progress.stale_epochs + 1 if is_declining else 0
        return self.keeps_best and progress.stale_epochs >= DECLINES_TO_STOP
