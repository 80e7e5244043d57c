"""Measures a network between epochs, and says when it has stopped improving."""

from collections.abc import Sequence

import numpy as np

from dbn._data.dataset import Dataset
from dbn._engine.job import Data, outputs, scores
from dbn._engine.layer import Layer
from dbn._engine.stages import forward
from dbn._model.network import Network
from dbn._training.state import Progress
from dbn._training.steps import Stopping
from dbn._types import Record


def _accuracy_or_r2(predicted: np.ndarray, data: Data, rows: np.ndarray) -> float:
    if data.targets is None:
        return float(np.mean(predicted.argmax(axis=1) == np.asarray(data.labels)[rows]))
    targets = data.targets[rows].astype(np.float64)
    errors, variance = ((predicted - targets) ** 2).mean(axis=0), targets.var(axis=0)
    return float(np.mean(1 - errors / np.where(variance > 0, variance, 1)))


def measure(
    record: Record, stopping: Stopping, network: Network, dataset: Dataset, n_jobs: int
) -> None:
    """Add the validation figures to an epoch's record."""
    data, stages, rows = (
        dataset.data(network.encoding),
        network.bind(stopping.stages),
        stopping.rows,
    )
    losses, gather = scores(data, stages, n_jobs, rows=rows), dataset.ranks.gather
    if not stopping.validates:
        record["validation_loss"] = float(np.mean(gather(losses.mean())))
        return
    *fill, (_, layers, *_) = stages
    predicted = outputs(data, fill + forward(layers), layers[-1].n_hidden, n_jobs, rows=rows)
    score, weights = _accuracy_or_r2(predicted, data, rows), dataset.supervision.weights_of(rows)
    own = [(weights * losses).sum(), weights.sum(), score * len(rows), len(rows)]
    loss, weight, score, count = np.sum(gather(own), axis=0).tolist()
    record["validation_loss"], record["validation_score"] = loss / (weight or 1), score / count


def has_stalled(
    stopping: Stopping, loss: float, progress: Progress, layers: Sequence[Layer]
) -> bool:
    """Count an epoch for or against going on, and keep its weights if they are the best."""
    best = progress.best_loss
    if best is not None and loss >= best - stopping.tolerance * abs(best):
        progress.stale_epochs += 1
        return progress.stale_epochs >= stopping.patience
    progress.best_loss, progress.stale_epochs = loss, 0
    if stopping.validates:
        progress.saved |= {f"best{i}": layer.buffer.copy() for i, layer in enumerate(layers)}
    return False


def finish(progress: Progress, layers: Sequence[Layer]) -> None:
    """End a phase, at its best weights if they were kept."""
    progress.done = True
    for index, layer in enumerate(layers):
        layer.buffer[:] = progress.saved.pop(f"best{index}", layer.buffer)
