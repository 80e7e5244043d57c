"""The threads and ranks that train one phase, and the core's trainer that drives them."""

import time
from collections.abc import Callable
from math import ceil, isfinite
from typing import NamedTuple

import numpy as np

import dbncore
from dbn._backend import (
    Adam,
    BlockTonga,
    BoundStages,
    Contrastive,
    Kronecker,
    Optimizer,
    Sgd,
    choose_parallel,
    fits_in_memory,
    work_in,
)
from dbn._options import TONGA_BLOCKS, Tonga
from dbn._types import Array

from .optimizer import OptimizerSettings
from .state import Progress
from .steps import Fit

SLICE_SECONDS = 0.25  # between returns to Python, for Ctrl-C and the progress bar
FIRST_SLICE_WORK = 2e8
MIN_SHARDED_BATCH = 32
# A stiff direction is stable up to about 0.55. Adam's steps are bounded, so it bears more.
CATCH_UP, ADAM_CATCH_UP = 0.45, 0.8


class Epoch(NamedTuple):
    """One pass, as the core takes it (dbn_epoch in train/trainer.h)."""

    order: Array  # (n_rows,)
    rates: Array  # (n_batches,)
    norm_growths: Array  # (n_batches,)
    weight_decay: float
    key: int
    first_counts: Array  # (n_replicas,)
    losses: Array  # (n_batches, 2), written


def _optimizer_of(settings: OptimizerSettings, l2_penalty: bool) -> Optimizer:
    given, momentum, decay = settings.optimizer, settings.momentum, settings.weight_decay
    if given == "sgd":
        return Sgd(momentum)
    if given == "adam":
        return Adam(momentum, decay if l2_penalty and isinstance(decay, float) else 0)
    tonga = given if isinstance(given, Tonga) else Tonga()
    kind = Kronecker if tonga.blocks == "kronecker" else BlockTonga
    sizes = int(tonga.rank or kind.rank), int(tonga.period or kind.period)
    shared = momentum, *sizes, float(tonga.forgetting), float(tonga.damping)
    if kind is Kronecker:
        return kind(*shared)
    return BlockTonga(*shared, TONGA_BLOCKS.index(tonga.blocks), bool(tonga.rescale))


def _catch_up_for(stages: BoundStages, settings: OptimizerSettings) -> float:
    """Return how fast token workers may write their backlogs, or 0 if that would do harm."""
    is_adam = settings.optimizer == "adam"
    rbms = [stage.objective for stage in stages if isinstance(stage.objective, Contrastive)]
    # Momentum and persistent chains answer an overshoot too late.
    lags = settings.momentum or any(rbm.persistent for rbm in rbms)
    saturates = not is_adam and not all(rbm.centered for rbm in rbms)
    if lags or saturates:
        return 0
    return ADAM_CATCH_UP if is_adam else CATCH_UP


class Workers:
    """Cuts a phase's epochs into batches, and shares them out."""

    def __init__(
        self,
        fit: Fit,
        stages: BoundStages,
        rows: Array,
        settings: OptimizerSettings,
        l2_penalty: bool,
        progress: Progress,
    ) -> None:
        self.ranks, self.rows, self.progress = fit.dataset.ranks, rows, progress
        self.layers = [layer for stage in stages if stage.learns for layer in stage.layers]
        sizes, wanted = self.ranks.gather(len(rows)), settings.batch_size
        self.fraction_of_rows = len(rows) / sum(sizes)
        # The ranks' batches together make one batch, so an epoch has as many steps as on one rank.
        batch_size = max(ceil(wanted / len(sizes)), min(wanted, MIN_SHARDED_BATCH))
        self.n_batches = ceil(len(rows) / batch_size)
        self.n_exchanges = ceil(max(sizes) / (batch_size * self.ranks.period))
        if not fit.dataset.streaming:
            batch_size = min(batch_size, max(sizes))
        n_weights = sum(layer.buffer.size for layer in self.layers)
        self.parallel = choose_parallel(
            fit.parallelism, n_weights, batch_size, min(sizes), _catch_up_for(stages, settings)
        )
        self.slice_batches = FIRST_SLICE_WORK / (batch_size * work_in(stages))

        optimizer, replicas = _optimizer_of(settings, l2_penalty), self.parallel.replicas
        chains = [
            len(stage.objective.betas) * batch_size
            for stage in stages
            if isinstance(stage.objective, Contrastive) and stage.objective.persistent
        ]
        copies = 2 + 3 * (replicas > 1)
        if isinstance(optimizer, BlockTonga):
            copies += 1 + optimizer.rank + optimizer.period
        widths = sum(layer.n_visible + layer.n_hidden for s in stages for layer in s.layers)
        floats = replicas * (copies * n_weights + 8 * max([batch_size, *chains]) * widths)
        remedy = "Use fewer units, a smaller batch_size or fewer n_jobs."
        fits_in_memory("Training", 4.0 * floats, remedy)
        for stage in stages:
            if stage.regularizer and stage.regularizer.mask is not None:
                stage.layers[0].weights *= stage.regularizer.mask
        shape = [getattr(optimizer, name, None) for name in ("rank", "period", "blocks")]
        setup = repr((optimizer.name, shape, replicas, chains, n_weights))
        if progress.setup != setup:
            progress.setup, progress.memory, progress.counts = setup, {}, [0]
        progress.counts = np.resize(progress.counts, replicas).tolist()
        self.trainer = dbncore.core.Trainer(
            fit.data, stages, batch_size, optimizer, self.parallel, progress.memory
        )

    def train(self, epoch: Epoch, on_slice: Callable[[int], object]) -> float:
        """Run an epoch and return its mean loss. `on_slice` is told of each few batches."""
        for part in range(self.n_exchanges):
            self._train_batches(epoch, self._start(part), self._start(part + 1), on_slice)
            self.ranks.average(
                self.layers, self.fraction_of_rows, last=part + 1 == self.n_exchanges
            )
        self.trainer.settle()
        self.ranks.adopt([*(layer.buffer for layer in self.layers), *self.progress.memory.values()])
        with np.errstate(invalid="ignore"):
            loss, weight = self.ranks.sum(epoch.losses.sum(axis=0))
        # Every rank has the first one's optimiser state now, so it takes that rank's counts too.
        workers = np.arange(self.ranks.gather(self.n_batches)[0]) % self.parallel.replicas
        taken = np.bincount(workers, minlength=self.parallel.replicas)
        self.progress.counts = (epoch.first_counts + taken).tolist()
        return float(loss / (weight or 1))

    def _start(self, part: int) -> int:
        """Return the batch at which a part of the epoch begins: the start of a token round."""
        rounds = ceil(self.n_batches * part / self.n_exchanges / self.parallel.round)
        return min(self.n_batches, rounds * self.parallel.round)

    def _train_batches(
        self, epoch: Epoch, begin: int, end: int, on_slice: Callable[[int], object]
    ) -> None:
        """Give up as soon as a loss is not finite."""
        first, length = begin, self.parallel.round
        while begin < end:
            rounds = 1 if self.ranks.is_exchanging() else max(1, int(self.slice_batches / length))
            stop = min(end, begin + rounds * length)
            started = time.perf_counter()
            self.trainer.run(epoch, begin, stop, refresh=begin == first)
            took = time.perf_counter() - started + 1e-6
            self.slice_batches = (stop - begin) * SLICE_SECONDS / took
            if not isfinite(epoch.losses[begin:stop].sum()):
                return
            on_slice(stop - begin)
            begin = stop
