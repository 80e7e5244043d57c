"""Scores a predictor on held-out rows, and ends fine-tuning once their loss stops falling."""

from dataclasses import dataclass

from dbn._backend import Stages, statistics
from dbn._training import Epochs, Monitor
from dbn._types import Array, Record


@dataclass(frozen=True)
class EarlyStopping(Monitor):
    """The last of its stages gives the outputs and the loss."""

    stages: Stages
    rows: Array
    patience: int | None  # None only measures
    earliest: int = 0  # epoch at which it may end
    tie: float = 0.0  # later weights are kept unless worse by this fraction of the avoidable loss
    keeps_best = True

    def should_stop(self, epochs: Epochs, record: Record) -> bool:
        dataset, progress, rows = epochs.dataset, epochs.progress, self.rows
        outputs, losses = epochs.validate(self.stages, rows)
        known = dataset.for_validation.supervision_of(rows)
        loss, score = statistics.loss_and_score(
            known, dataset.stacked(outputs), dataset.stacked(losses)
        )
        record["validation_loss"], record["validation_score"] = loss, score

        # Losses on a continuation's way to the true problem say nothing yet.
        if self.patience is None or epochs.hardness() < 1:
            return False
        avoidable = (progress.best_loss or 0) - dataset.supervision.loss_range[0]
        if epochs.keeps(loss, self.tie * avoidable):
            return False
        progress.stale_epochs += 1
        return progress.stale_epochs >= self.patience and progress.epoch >= self.earliest
