"""Trains the members of an ensemble side by side, each on its own rows and thread."""

import itertools
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit
from tqdm import tqdm

from dbn._backend import (
    FOURIER,
    MAX_SCALE,
    PIECEWISE,
    BoundStages,
    Layer,
    Layers,
    Parallelism,
    Stages,
    evaluate,
    random_layer,
    seeded,
)
from dbn._checks import entries_under
from dbn._data import Dataset, Fold
from dbn._rbm import output_std
from dbn._training import (
    IMPUTATION,
    NO_MONITOR,
    Epoch,
    Epochs,
    Fit,
    NewLayer,
    Phase,
    Progress,
    Step,
    Workers,
)
from dbn._types import Array, Generator, Pair, T

from . import members
from .early_stopping import EarlyStopping

HELD_OUT = "held_out"  # the slot of Progress.saved for the members' outputs on rows they never saw
AVERAGING = 0.5  # the decay of the running mean of the weights, which is what is measured and kept
FINE_SCALES = (0.005, 0.05)  # of fine features at the start: some members are smooth, some not

Parts = dict[str, Layers]
"""Each member's part of each layer, by the layer's name."""


def folds_of(dataset: Dataset, count: int, fraction: float, seed: int) -> list[Fold]:
    """Give each of several members its rows. Where few can be spared, none is held out."""
    if count == 1:
        return []
    if dataset.given_validation:
        return [Fold(dataset.rows, dataset.given_validation.rows)] * count
    folds = dataset.folds(count, fraction, seeded(seed, "split"))
    return folds if len(folds) == count else [Fold(dataset.rows, dataset.rows[:0])] * count


def for_ensemble(step: Step, folds: list[Fold], dataset: Dataset) -> Step:
    """Turn one network's step into that of all the members, who share its imputation model."""
    if isinstance(step, NewLayer) and step.name != IMPUTATION:
        step = replace(step, is_centered=step.name != "hidden0")  # whose inputs will be scaled
        return NewMembers(**vars(step), count=len(folds))
    if isinstance(step, Phase) and IMPUTATION not in step.stages[-1].layers:
        unlabelled = step.rows[len(dataset.training) :]
        own = [fold._replace(training=np.append(fold.training, unlabelled)) for fold in folds]
        return EnsemblePhase(**vars(step), folds=own)
    return step


@dataclass(frozen=True, kw_only=True)
class NewMembers(NewLayer):
    """Adds a layer in which no weight joins two members."""

    count: int

    def _rows(self, dataset: Dataset) -> Array:
        return dataset.rows

    def _random(self, rng: Generator) -> Layer:
        whole, shape = Layer(*self.shape), members.part_of(self.name, self.shape, self.count)
        std = output_std(shape) if self.feed is None else self.std
        members.join(self.name, [random_layer(*shape, rng, std) for _ in range(self.count)], whole)
        return whole


@dataclass(frozen=True, kw_only=True)
class EnsemblePhase(Phase):
    """A phase that every member runs."""

    folds: list[Fold]

    def _epochs(self, fit: Fit) -> Epochs:
        return EnsembleEpochs(self, fit)


class EnsembleEpochs(Epochs):
    """The members train apart, and are then joined into the network."""

    phase: EnsemblePhase

    def _assemble(self) -> None:
        phase, progress, network = self.phase, self.progress, self.fit.network
        count = len(phase.folds)
        names = {name for stage in phase.stages for name in stage.layers} - {IMPUTATION}
        self.parts = {name: members.split(name, network.layers[name], count) for name in names}
        self.scale_gain = getattr(phase.stages[-1].objective, "scale_gain", 0)
        if self.scale_gain:
            is_fine = np.isin(network.encoding.kind, (PIECEWISE, FOURIER))
            for first, scale in zip(self.parts["hidden0"], itertools.cycle(FINE_SCALES)):
                scales = np.where(is_fine, scale, 1.0)
                first.visible_bias[:] = logit(scales / MAX_SCALE) / self.scale_gain
        learning = [name for stage in phase.stages if stage.learns for name in stage.layers]
        self.means = {name: [part.copy() for part in self.parts[name]] for name in learning}
        self.layers = [part for name in learning for part in self.parts[name]]
        self.monitored = [part for name in learning for part in self.means[name]]
        for index, part in enumerate(self.layers + self.monitored):
            part.buffer[:] = progress.saved.get(f"part{index}", part.buffer)

        fit, self.threads, self.is_abandoned = self.fit, 1, False
        if fit.parallelism.parallel == "sync" and self.dataset.ranks.size == 1:
            self.threads = min(count, fit.n_jobs)
            fit = replace(fit, parallelism=Parallelism("sync", 1))
        counts = np.array_split(progress.counts or [0] * count, count)
        self.teams = []
        for index, fold in enumerate(phase.folds):
            prefix = f"member{index}."
            memory = entries_under(prefix, progress.memory)
            own = Progress(counts=counts[index].tolist(), setup=progress.setup, memory=memory)
            stages = self._bound(phase.stages, self.parts, index)
            self.teams.append(Workers(fit, stages, fold.training, phase.settings, False, own))
            progress.memory |= {prefix + slot: array for slot, array in own.memory.items()}
        progress.setup = own.setup

    def _bound(self, stages: Stages, parts: Parts, index: int) -> BoundStages:
        own = {name: each[index] for name, each in parts.items()}
        return self.fit.aside(own).network.bind(stages)

    def _each(self, work: Callable[[int], T]) -> list[T]:
        if self.threads == 1:
            return [work(index) for index in range(len(self.teams))]
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(work, range(len(self.teams))))
            except BaseException:
                self.is_abandoned = True  # or Ctrl-C would wait for the epoch's end
                raise

    def _train(self, bar: tqdm) -> tuple[float, Epoch]:
        def on_slice(n_batches: int) -> None:
            if self.is_abandoned:
                raise CancelledError
            bar.update(n_batches)

        epochs = [self._next_epoch(team, index) for index, team in enumerate(self.teams)]
        losses = self._each(lambda index: self.teams[index].train(epochs[index], on_slice))
        self.progress.counts = [count for team in self.teams for count in team.progress.counts]
        return float(np.mean(losses)), epochs[0]

    def _after_epoch(self) -> None:
        is_measured = self.phase.monitor is not NO_MONITOR
        decay = min(AVERAGING, 1 - 1 / self.progress.epoch) if is_measured else 0
        for part, mean in zip(self.layers, self.monitored, strict=True):
            mean.buffer[:] = decay * mean.buffer + (1 - decay) * part.buffer
        if self.fit.listener:  # which may look at the network, or save it
            for index, part in enumerate(self.layers + self.monitored):
                self.progress.saved[f"part{index}"] = part.buffer.copy()
            self._join()

    def _join(self) -> None:
        for name, means in self.means.items():
            members.join(name, means, self.fit.layers[name], self.scale_gain)

    def validate(self, stages: Stages, rows: Array) -> Pair:
        """Return each member's outputs and losses on its own held-out rows, which `rows` are."""
        data = self.fit.validation_data

        def work(index: int) -> Pair:
            bound = self._bound(stages, self.parts | self.means, index)
            return evaluate(data, bound, rows=self.phase.folds[index].held_out)

        outputs, losses = map(np.concatenate, zip(*self._each(work), strict=True))
        return outputs, losses

    def _end(self) -> None:
        progress, monitor = self.progress, self.phase.monitor
        self._join()
        progress.saved, progress.memory, progress.setup, progress.counts = {}, {}, "", []
        if isinstance(monitor, EarlyStopping):
            progress.saved[HELD_OUT] = self.validate(monitor.stages, monitor.rows)[0]
