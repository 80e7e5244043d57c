"""Runs one phase, an epoch at a time."""

import math
import time
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from dbn._data.dataset import Dataset
from dbn._data.rows import shuffled
from dbn._engine.job import scores
from dbn._engine.seeds import key_from, seeded
from dbn._engine.settings import Backprop, Contrastive
from dbn._engine.stages import Stage
from dbn._engine.threads import Parallelism
from dbn._options import AdaptiveDecay, Curriculum, NormContinuation
from dbn._training import continuation, stopping
from dbn._training.state import Progress, State
from dbn._training.steps import Phase, rate_factors
from dbn._training.team import Epoch, Team
from dbn._types import Record

LARGEST_PARAMETER = 1e5  # inputs are scaled, so this is far past anything that training needs
FIRST_UNEXPLAINED = 0.1


class Epochs:
    """A phase bound to the model and data that it trains."""

    def __init__(
        self, phase: Phase, state: State, dataset: Dataset, parallelism: Parallelism
    ) -> None:
        self.phase, self.state, self.dataset = phase, state, dataset
        self.n_jobs, self.data = parallelism.n_jobs, dataset.data(state.network.encoding)
        self.progress = state.progress.setdefault(phase.name, Progress())
        self.stages, saved = state.network.bind(phase.stages), self.progress.saved
        if isinstance(phase.continuation, NormContinuation):
            last = self.stages.pop()
            limits = continuation.first_limits(phase.continuation, last.layers, phase.pretrained)
            self.stages.append(last._replace(norm_limits=saved.setdefault("norm_limits", limits)))
        self.team = Team(phase, self.stages, dataset, self.data, self.progress, parallelism)

    def run(self, verbose: bool = False) -> Iterator[Record]:
        """Train to the end of the phase, or one epoch of a stream, and yield after each epoch."""
        progress, n_batches = self.progress, self.team.n_batches
        if self.dataset.streaming:
            first, n_epochs = 0, 1
        else:
            first, n_epochs = progress.epoch, self.phase.descent.n_epochs
        with tqdm(
            desc=self.phase.name,
            total=n_epochs * n_batches,
            initial=first * n_batches,
            unit="batch",
            disable=not verbose or self.dataset.ranks.rank > 0,
        ) as bar:
            for epoch in range(first, n_epochs):
                record = self._run_epoch(bar)
                bar.set_postfix(loss=record["loss"], refresh=False)
                if not self.dataset.streaming and (self._stalls(record) or epoch + 1 == n_epochs):
                    self.finish()
                self.state.history.append(record)
                yield record
                if progress.done:
                    break

    def finish(self) -> None:
        """End the phase now. A stream has no end."""
        if not self.dataset.streaming:
            stopping.finish(self.progress, self.team.layers)

    def _run_epoch(self, bar: tqdm) -> Record:
        started, progress, ranks = time.perf_counter(), self.progress, self.dataset.ranks
        epoch = self._next_epoch()
        loss = self.team.train(epoch, bar.update)
        self._check_converging(loss)
        progress.epoch += 1
        progress.last_loss = loss
        self.state.epochs_run += 1
        record = Record(stage=self.phase.name, epoch=progress.epoch, loss=loss)
        self._add_diagnostics(record, epoch)
        if self.phase.stopping:
            network = self.state.network
            stopping.measure(record, self.phase.stopping, network, self.dataset, self.n_jobs)
        record["seconds"] = ranks.gather(time.perf_counter() - started)[0]
        return record

    def _next_epoch(self) -> Epoch:
        descent, n_batches = self.phase.descent, self.team.n_batches
        rng = seeded(self.state.seed, "epoch", self.state.epochs_run, self.dataset.ranks.rank)
        done = self._done(np.arange(n_batches) / n_batches)
        rates = descent.learning_rate * rate_factors(descent.learning_rate_schedule, done)
        return Epoch(
            self._order(rng),
            np.minimum(rates, 1e30).astype(np.float32),
            continuation.norm_growths(self.phase.continuation, done),
            self._weight_decay(),
            key_from(rng),
            np.array(self.progress.counts, np.int64),
            np.zeros((n_batches, 2)),
        )

    def _done(self, fractions_of_epoch: np.ndarray) -> np.ndarray:
        """Return the fraction of the phase done. A stream has no end, so it stays at the start."""
        if self.dataset.streaming:
            return np.zeros_like(fractions_of_epoch)
        return np.asarray((self.progress.epoch + fractions_of_epoch) / self.phase.descent.n_epochs)

    def _hardness(self) -> float:
        if self.phase.continuation is None:
            return 1.0
        return float(continuation.hardness(self.phase.continuation, self._done(np.zeros(1)))[0])

    def _order(self, rng: np.random.Generator) -> np.ndarray:
        rows, method, labels = self.phase.rows, self.phase.continuation, self.data.labels
        if not isinstance(method, Curriculum) or self.progress.epoch == 0 or self._hardness() == 1:
            return shuffled(rows, rng, self.dataset.on_disk)
        *fill, last = self.stages
        losses = scores(self.data, [*fill, Stage(Backprop(), last.layers)], self.n_jobs, rows=rows)
        classes = np.zeros(len(rows), int) if labels is None else labels[rows]
        sharpness = method.sharpness * (1 - self._hardness())
        chances = continuation.curriculum_chances(sharpness, losses, classes)
        return rng.choice(rows, len(rows), p=chances)

    def _weight_decay(self) -> float:
        decay, loss = self.phase.descent.weight_decay, self.progress.last_loss
        if not isinstance(decay, AdaptiveDecay):
            return decay
        if loss is None:
            return decay.strength * FIRST_UNEXPLAINED
        perfect, blind = self.dataset.supervision.loss_range
        return decay.strength * min(1, max(0, (loss - perfect) / (blind - perfect or 1)))

    def _check_converging(self, loss: float) -> None:
        extremes = (max(layer.buffer.max(), -layer.buffer.min()) for layer in self.team.layers)
        if not (math.isfinite(loss) and all(extreme < LARGEST_PARAMETER for extreme in extremes)):
            phase = self.phase
            raise ValueError(
                f"Training diverged in stage {phase.name!r}: the learning rate is too high. "
                f"Set {phase.rate_argument} well below {phase.descent.learning_rate:g}."
            )

    def _add_diagnostics(self, record: Record, epoch: Epoch) -> None:
        objective, layers, *_, norm_limits = self.stages[-1]
        if norm_limits is not None:
            limits = norm_limits * epoch.norm_growths[-1]
            record["share_at_limit"] = continuation.share_at_limit(layers, limits)
        if isinstance(objective, Contrastive) and len(objective.betas) > 1:
            swaps = self.progress.memory["worker0.stage0.swaps0"].reshape(-1, len(objective.betas))
            record["swap_rates"] = swaps.mean(axis=0)[:-1].tolist()

    def _stalls(self, record: Record) -> bool:
        rule = self.phase.stopping
        # Losses on the way to the true problem say nothing about when to stop.
        if rule is None or self._hardness() < 1:
            return False
        return stopping.has_stalled(
            rule, record["validation_loss"], self.progress, self.team.layers
        )
