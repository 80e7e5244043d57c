"""Runs one phase of training: some stages, on some rows, for some epochs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

import dbncore
from dbn._checks import fits_in_memory
from dbn._data.rows import shuffled
from dbn._engine.job import Data, Stage, key_from, scores, seeded, work_in
from dbn._engine.threads import choose_parallel
from dbn._options import Curriculum, NormContinuation
from dbn._training import continuation
from dbn._training.method import Method
from dbn._training.state import State, Track
from dbn._training.task import Task

SLICE_SECONDS = 0.1  # between returns to Python, for Ctrl-C and the progress bar
FIRST_SLICE_WORK = 2e8
LARGEST_PARAMETER = 1e5  # inputs are scaled, so this is far past anything that training needs
LEAST_SHARDED_BATCH = 32
FIRST_UNEXPLAINED = 0.1

Record = dict[str, Any]


class Stopping(NamedTuple):
    """Ends a phase once the loss that `measure` reports first stops falling."""

    measure: Callable[[], dict[str, float]]
    patience: int
    tolerance: float = 0.0  # the fraction by which it must fall
    keep_best: bool = False


@dataclass
class Phase:
    """One entry of an estimator's plan."""

    name: str
    stages: list[Stage]
    rows: np.ndarray
    method: Method
    stopping: Stopping | None = None
    continuation: Curriculum | NormContinuation | None = None
    pretrained: bool = False
    loss_range: tuple[float, float] = (0, 1)  # of a perfect model, and of one that ignores X


class Running(NamedTuple):
    """The settings of an estimator that say how a phase runs, not what it learns."""

    n_jobs: Any
    parallel: Any = "auto"
    verbose: int = 0


class _Epoch(NamedTuple):
    order: np.ndarray
    rates: np.ndarray
    norm_growths: np.ndarray
    weight_decay: float
    key: int
    first_count: int
    losses: np.ndarray


class PhaseRun:
    """A phase bound to the model and data that it trains."""

    def __init__(self, phase: Phase, state: State, task: Task, data: Data, how: Running) -> None:
        self.phase, self.state, self.task, self.data = phase, state, task, data
        self.ranks, self.n_jobs, self.verbose = task.ranks, how.n_jobs, how.verbose
        self.track = track = state.tracks.setdefault(phase.name, Track())
        self.layers = [layer for stage in phase.stages if stage.learns for layer in stage.layers]
        method, sizes = phase.method, self.ranks.gather(len(phase.rows))
        self.share = len(phase.rows) / sum(sizes)
        # The ranks' batches together make one batch, so an epoch has as many steps as on one rank.
        batch_size = max(
            -(-method.batch_size // len(sizes)), min(method.batch_size, LEAST_SHARDED_BATCH)
        )
        self.n_batches = -(-len(phase.rows) // batch_size)
        self.exchanges = (
            -(-max(sizes) // (batch_size * self.ranks.period)) if self.ranks.period else 1
        )
        if not task.streaming:
            batch_size = min(batch_size, max(sizes))
        n_weights = sum(layer.buffer.size for layer in self.layers)
        self.parallel = choose_parallel(how.parallel, self.n_jobs, n_weights, batch_size)
        self._check_memory(n_weights, batch_size)
        self.slice_batches = FIRST_SLICE_WORK / (batch_size * work_in(phase.stages))

        chains = [
            len(stage.settings.get("betas", "1")) * batch_size
            for stage in phase.stages
            if stage.settings.get("persistent")
        ]
        shape = [method.settings.get(name) for name in ("rank", "period", "blocks")]
        setup = repr((method.optimizer, shape, self.parallel.replicas, chains, n_weights))
        if track.setup != setup:
            track.setup, track.memory, track.count = setup, {}, 0
        stages = self._with_norm_limits(phase.stages)
        self.trainer = dbncore.core.Trainer(
            data, stages, batch_size, method.optimizer, method.settings, self.parallel, track.memory
        )

    def _check_memory(self, n_weights: int, batch_size: int) -> None:
        copies = self.phase.method.copies_kept + (2 if self.parallel.replicas > 1 else 0)
        widths = sum(
            len(stage.settings.get("betas", "1")) * (layer.n_visible + layer.n_hidden)
            for stage in self.phase.stages
            for layer in stage.layers
        )
        floats = self.parallel.replicas * (copies * n_weights + 8 * batch_size * widths)
        fits_in_memory(
            "Training", 4.0 * floats, "Use fewer units, a smaller batch_size or fewer n_jobs."
        )

    def _with_norm_limits(self, stages: list[Stage]) -> list[Stage]:
        method, saved = self.phase.continuation, self.track.saved
        if not isinstance(method, NormContinuation):
            return stages
        if "norm_limits" not in saved:
            saved["norm_limits"] = continuation.first_limits(
                method, self.layers, self.phase.pretrained
            )
        *fixed, last = stages
        return [
            *fixed,
            last._replace(settings={**last.settings, "norm_limits": saved["norm_limits"]}),
        ]

    def run(self, after_epoch: Callable[[Record], bool]) -> None:
        """Train to the end of the phase, or for one epoch of a stream."""
        track, phase = self.track, self.phase
        first, n_epochs = (0, 1) if self.task.streaming else (track.epoch, phase.method.n_epochs)
        with tqdm(
            desc=phase.name,
            total=n_epochs * self.n_batches,
            initial=first * self.n_batches,
            unit="batch",
            disable=not self.verbose or self.ranks.rank > 0,
        ) as bar:
            for epoch in range(first, n_epochs):
                record = self._run_epoch(bar)
                bar.set_postfix(loss=record["loss"], refresh=False)
                if not self.task.streaming and (self._has_stalled(record) or epoch + 1 == n_epochs):
                    self._finish()
                self.state.history.append(record)
                if after_epoch(record) and not self.task.streaming:
                    self._finish()
                if track.done and not self.task.streaming:
                    break

    def _finish(self) -> None:
        self.track.done = True
        for index, layer in enumerate(self.layers):
            layer.buffer[:] = self.track.saved.pop(f"best{index}", layer.buffer)

    def _done(self, fractions_of_epoch: np.ndarray) -> np.ndarray:
        """Return the fraction of the phase done. A stream has no end, so it stays at the start."""
        if self.task.streaming:
            return np.zeros_like(fractions_of_epoch)
        return (self.track.epoch + fractions_of_epoch) / self.phase.method.n_epochs

    def _hardness(self, fraction_of_epoch: float) -> float:
        method = self.phase.continuation
        return (
            1.0
            if method is None
            else float(method._hardness(self._done(np.array([fraction_of_epoch])))[0])
        )

    def _order(self, rng: np.random.Generator) -> np.ndarray:
        rows, method = self.phase.rows, self.phase.continuation
        if not isinstance(method, Curriculum) or self.track.epoch == 0 or self._hardness(0) == 1:
            return shuffled(rows, rng, self.task.on_disk)
        *fixed, last = self.phase.stages
        losses = scores(
            self.data, [*fixed, Stage(last.objective, last.layers)], self.n_jobs, rows=rows
        )
        classes = np.zeros(len(rows), int) if self.data.labels is None else self.data.labels[rows]
        sharpness = method.sharpness * (1 - self._hardness(0))
        return rng.choice(
            rows, len(rows), p=continuation.curriculum_chances(sharpness, losses, classes)
        )

    def _weight_decay(self) -> float:
        """Scale an automatic decay by the share of the target that the last epoch left unexplained.

        A fixed prior weighs more against noisier data. No one decay suits both a noisy table and
        a nearly deterministic one, and this needs no held-out rows.
        """
        method, loss = self.phase.method, self.track.last_loss
        if not method.decay_follows_noise:
            return method.weight_decay
        perfect, blind = self.phase.loss_range
        unexplained = (
            FIRST_UNEXPLAINED if loss is None else (loss - perfect) / (blind - perfect or 1)
        )
        return method.weight_decay * min(1, max(0, unexplained))

    def _run_epoch(self, bar: tqdm) -> Record:
        started, track = time.perf_counter(), self.track
        rng = seeded(self.state.seed, "epoch", self.state.epochs_run, self.ranks.rank)
        done = self._done(np.arange(self.n_batches) / self.n_batches)
        epoch = _Epoch(
            self._order(rng),
            self.phase.method.rates(done),
            continuation.norm_growths(self.phase.continuation, done),
            self._weight_decay(),
            key_from(rng),
            track.count,
            np.zeros((self.n_batches, 2)),
        )
        for part in range(self.exchanges):
            self._run_batches(epoch, self._boundary(part), self._boundary(part + 1), bar)
            self.ranks.average(self.layers, self.share, last=part + 1 == self.exchanges)
        self.trainer.settle()
        self.ranks.adopt([*(layer.buffer for layer in self.layers), *track.memory.values()])
        reports = self.ranks.gather((epoch.losses.sum(axis=0), self.n_batches))
        loss, weight = np.sum([totals for totals, _ in reports], axis=0)
        track.count += -(-reports[0][1] // self.parallel.replicas)
        track.epoch += 1
        self.state.epochs_run += 1
        self._check_converging(loss)
        track.last_loss = float(loss / (weight or 1))
        record = {"stage": self.phase.name, "epoch": track.epoch, "loss": track.last_loss}
        record |= self._diagnostics(epoch)
        if self.phase.stopping:
            record |= self.phase.stopping.measure()
        return record | {"seconds": self.ranks.gather(time.perf_counter() - started)[0]}

    def _boundary(self, part: int) -> int:
        """Return the batch at which a part of the epoch begins: the start of a token round."""
        grain = self.parallel.replicas * self.parallel.period
        return min(
            self.n_batches, math.ceil(self.n_batches * part / self.exchanges / grain) * grain
        )

    def _run_batches(self, epoch: _Epoch, begin: int, end: int, bar: tqdm) -> None:
        grain, refresh = self.parallel.replicas * self.parallel.period, True
        while begin < end:
            stop = min(end, begin + max(1, int(self.slice_batches / grain)) * grain)
            started = time.perf_counter()
            self.trainer.run(epoch, begin, stop, refresh)
            self.slice_batches = (
                (stop - begin) * SLICE_SECONDS / (time.perf_counter() - started + 1e-6)
            )
            if not math.isfinite(epoch.losses[begin:stop].sum()):
                self._check_converging(math.nan)
            bar.update(stop - begin)
            begin, refresh = stop, False

    def _check_converging(self, loss: float) -> None:
        extremes = (max(layer.buffer.max(), -layer.buffer.min()) for layer in self.layers)
        if not (math.isfinite(loss) and all(extreme < LARGEST_PARAMETER for extreme in extremes)):
            method = self.phase.method
            raise ValueError(
                f"Training diverged in stage {self.phase.name!r}: the learning rate is too high. "
                f"Set {method.rate_name} well below {method.rate:g}."
            )

    def _diagnostics(self, epoch: _Epoch) -> Record:
        record: Record = {}
        if isinstance(self.phase.continuation, NormContinuation):
            limits = self.track.saved["norm_limits"] * epoch.norm_growths[-1]
            record["share_at_limit"] = continuation.share_at_limit(self.layers, limits)
        if (swaps := self.track.memory.get("worker0.stage0.swaps0")) is not None:
            rungs = max(len(stage.settings.get("betas", "1")) for stage in self.phase.stages)
            record["swap_rates"] = swaps.reshape(-1, rungs).mean(axis=0)[:-1].tolist()
        return record

    def _has_stalled(self, record: Record) -> bool:
        stopping, track = self.phase.stopping, self.track
        # Losses on the way to the true problem say nothing about when to stop.
        if stopping is None or self._hardness(0) < 1:
            return False
        loss, best = record["validation_loss"], track.best_loss
        if best is not None and loss >= best - stopping.tolerance * abs(best):
            track.stale_epochs += 1
            return track.stale_epochs >= stopping.patience
        track.best_loss, track.stale_epochs = loss, 0
        if stopping.keep_best:
            track.saved |= {f"best{i}": layer.buffer.copy() for i, layer in enumerate(self.layers)}
        return False
