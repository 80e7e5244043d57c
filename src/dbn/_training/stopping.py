"""Measures a network between epochs, and says whether to go on, go back or stop."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._data.targets import Supervision
from dbn._engine.job import Data, by_lists, evaluate, outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.seeds import key_from, seeded
from dbn._engine.settings import FreeEnergy
from dbn._engine.stages import Stage
from dbn._model.annealing import anneal, anneal_back
from dbn._model.modes import find_modes
from dbn._model.network import Network
from dbn._training.state import Progress, State
from dbn._training.steps import LikelihoodWatch, Stopping
from dbn._types import Record

WATCH_CHAINS, WATCH_RUNS, TRAINING_ROWS, DECLINES_TO_STOP = 1024, 192, 1500, 4
RUINED = 1e30  # the loss of a model whose density does not integrate


class Verdict(Enum):
    """What to do after a measure."""

    GO_ON = auto()
    GO_BACK = auto()
    STOP = auto()


class Likelihood(NamedTuple):
    """Nats a row."""

    score: float
    uncertainty: float
    overfit: float  # how much higher the training rows' is


def _accuracy_or_r2(outputs: np.ndarray, given: Supervision, rows: np.ndarray) -> float:
    if given.labels is not None:
        return float(np.mean(outputs.argmax(axis=1) == given.labels[rows]))
    targets = np.asarray(given.targets)[rows].astype(np.float64)
    if given.classes is not None:
        return float(np.mean(((outputs > 0) == targets).all(axis=1)))
    predicted = np.exp(outputs.clip(max=20)) if given.loss.name == "poisson" else outputs
    errors, variance = ((predicted - targets) ** 2).mean(axis=0), targets.var(axis=0)
    return float(np.mean(1 - errors / np.where(variance > 0, variance, 1)))


def add_validation(
    record: Record, outputs: np.ndarray, losses: np.ndarray, rows: np.ndarray, dataset: Dataset
) -> None:
    """Add the figures of some held-out rows to an epoch's record."""
    given = (dataset.given_validation or dataset).supervision
    score, weights = _accuracy_or_r2(outputs, given, rows), given.weights_of(rows)
    own = [(weights * losses).sum(), weights.sum(), score * len(rows), len(rows)]
    loss, weight, score, count = np.sum(dataset.ranks.gather(own), axis=0).tolist()
    record["validation_loss"], record["validation_score"] = loss / (weight or 1), score / count


def measure(
    record: Record, stopping: Stopping, network: Network, dataset: Dataset, n_jobs: int
) -> None:
    """Add the validation figures to an epoch's record."""
    stages, rows = network.bind(stopping.stages), stopping.rows
    if not stopping.validates:
        losses = scores(dataset.data(network.encoding), stages, n_jobs, rows=rows)
        record["validation_loss"] = float(np.mean(dataset.ranks.gather(losses.mean())))
        return
    data = (dataset.given_validation or dataset).data(network.encoding)
    predicted, losses = evaluate(data, by_lists(data, stages), data.target_size, n_jobs, rows=rows)
    add_validation(record, predicted, losses, rows, dataset)


def judge(
    stopping: Stopping, loss: float, perfect: float, progress: Progress, layers: Sequence[Layer]
) -> Verdict:
    """Count an epoch for or against going on, and keep its weights if they are as good as any."""
    if stopping.patience is None:
        return Verdict.GO_ON
    best = loss if progress.best_loss is None else progress.best_loss
    limit = best - stopping.tolerance * abs(best) + stopping.tie * (best - perfect)
    if progress.best_loss is not None and loss >= limit:
        progress.stale_epochs += 1
        is_due = progress.stale_epochs >= stopping.patience and progress.epoch >= stopping.earliest
        return Verdict.STOP if is_due else Verdict.GO_ON
    progress.best_loss, progress.stale_epochs = min(loss, best), 0
    progress.keep(layers)
    return Verdict.GO_ON


def units_of(
    watch: LikelihoodWatch, rows: np.ndarray, state: State, dataset: Dataset, n_jobs: int
) -> np.ndarray:
    """Return rows as the watched layer's input: (n_rows, n_visible)."""
    network, key = state.network, key_from(seeded(state.seed, "watched rows"))
    data, width = dataset.data(network.encoding), network.layers[watch.layer].n_visible
    return outputs(data, network.bind(watch.feed), width, n_jobs, key, rows)


def _mean_log_weight(layer: Layer, units: Data, weights: np.ndarray, n_jobs: int) -> float:
    return float(np.average(scores(units, [Stage(FreeEnergy(), [layer])], n_jobs), weights=weights))


def likelihood(watch: LikelihoodWatch, state: State, dataset: Dataset, n_jobs: int) -> Likelihood:
    """Return a quick estimate of the watched rows' mean log-likelihood.

    Brief annealing errs upwards, and in reverse about as far downwards, so it takes their mean.
    """
    network, rng = state.network, seeded(state.seed, "watch")
    layer, key = network.layers[watch.layer], key_from(rng)
    parts = (watch.rows, spread_over(dataset.training, TRAINING_ROWS))
    units, trained_on = (
        Data.of_units(units_of(watch, rows, state, dataset, n_jobs)) for rows in parts
    )
    try:
        start, _ = find_modes(layer, WATCH_CHAINS, rng, n_jobs)
        forwards = anneal(layer, start, WATCH_RUNS, watch.n_steps, rng, n_jobs).log_z
    except ValueError:
        return Likelihood(-RUINED, 0, 0)
    reverse = anneal_back(layer, start, units, WATCH_RUNS, watch.n_steps, key, n_jobs).mean()
    own = [
        _mean_log_weight(layer, data, dataset.supervision.weights_of(rows), n_jobs)
        for data, rows in zip((units, trained_on), parts, strict=True)
    ]
    log_weight, in_training, reverse = np.mean(
        dataset.ranks.gather([*own, reverse]), axis=0
    ).tolist()
    uncertainty = max(0.0, reverse - forwards) / 2
    jacobian = network.encoding.log_jacobian if watch.layer == "hidden0" else 0
    return Likelihood(
        float(log_weight + jacobian - forwards - uncertainty),
        float(uncertainty),
        in_training - log_weight,
    )


def judge_likelihood(
    found: Likelihood, is_last: bool, progress: Progress, layers: Sequence[Layer]
) -> Verdict:
    """Keep weights that are as good as any so far. Go back from ruin, and stop a steady decline.

    While the rate is high, the modes' weights swing and the likelihood with them. So only a fall
    of the training rows' to far below the untrained model is ruin, if it lasts or training is over.
    """
    loss = -found.score
    first = loss if progress.first_loss is None else progress.first_loss
    best, previous = (
        first if x is None else x for x in (progress.best_loss, progress.last_watched)
    )
    progress.last_watched = loss
    uncertainty = min(found.uncertainty, 4)  # a ruined model's is huge
    if loss < best + 0.05 + uncertainty / 4:  # in a tie the later weights have learned more
        progress.best_loss, progress.stale_epochs = min(loss, best), 0
        progress.keep(layers)
        return Verdict.GO_ON
    ruin = first + max(0, found.overfit) + 2 + (0 if is_last else 2 * (first - best) + 10)
    if loss > ruin and (is_last or previous > ruin):
        return Verdict.GO_BACK
    is_declining = (
        previous < loss < first + max(0, found.overfit) and loss > best + 0.5 + uncertainty
    )
    progress.stale_epochs = progress.stale_epochs + 1 if is_declining else 0
    return Verdict.STOP if progress.stale_epochs >= DECLINES_TO_STOP else Verdict.GO_ON
