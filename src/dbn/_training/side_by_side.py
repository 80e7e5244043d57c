"""Runs one phase for all the members of an ensemble, each on its own rows and thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy.special import logit
from tqdm import tqdm

from dbn._engine.job import evaluate
from dbn._engine.layer import Layer
from dbn._engine.settings import LARGEST_SCALE, Backprop
from dbn._engine.stages import Stage
from dbn._engine.threads import Parallelism
from dbn._training import members, stopping
from dbn._training.epochs import Epochs
from dbn._training.state import Progress
from dbn._training.steps import Stopping
from dbn._training.team import Epoch, Team
from dbn._types import Record, T

HELD_OUT = "held_out"  # the slot of Progress.saved for the members' outputs on rows they never saw
MEMORY = 0.7  # of the running mean of each epoch's weights, which is what is measured and kept

Parts = dict[str, list[Layer]]
"""Each member's part of each layer, by the layer's name."""


class SideBySide(Epochs):
    """The members train apart, and are joined into the network after every epoch."""

    def _assemble(self, parallelism: Parallelism) -> None:
        phase, progress, count = self.phase, self.progress, len(self.phase.members)
        layers = self.state.network.layers
        names = {name for stage in phase.stages for name in stage.layers} - {"filler"}
        self.learning = [name for stage in phase.stages if stage.learns for name in stage.layers]
        self.parts: Parts = {name: members.split(name, layers[name], count) for name in names}
        objective = phase.stages[-1].objective
        self.scale_gain = objective.scale_gain if isinstance(objective, Backprop) else 0
        for first, scales in zip(self.parts["hidden0"], phase.first_scales, strict=False):
            first.visible_bias[:] = logit(scales / LARGEST_SCALE) / self.scale_gain
        self.layers = [part for name in self.learning for part in self.parts[name]]
        self.means: Parts = {n: [p.copy() for p in self.parts[n]] for n in self.learning}
        self.judged = [part for name in self.learning for part in self.means[name]]
        for index, part in enumerate(self.layers + self.judged):
            part.buffer[:] = progress.saved.get(f"part{index}", part.buffer)

        self.threads, self.is_abandoned = 1, False
        if parallelism.parallel == "sync" and self.dataset.ranks.size == 1:
            self.threads, parallelism = min(count, parallelism.n_jobs), Parallelism("sync", 1)
        counts = np.array_split(progress.counts or [0] * count, count)
        self.teams = []
        for index, fold in enumerate(phase.members):
            prefix, own = f"member{index}.", Progress(counts=counts[index].tolist())
            own.setup = progress.setup
            own.memory = {
                slot.removeprefix(prefix): array
                for slot, array in progress.memory.items()
                if slot.startswith(prefix)
            }
            stages = self._bound(phase.stages, self.parts, index)
            alone = replace(phase, rows=fold.training)
            self.teams.append(Team(alone, stages, self.dataset, self.data, own, parallelism))
            progress.memory |= {prefix + slot: array for slot, array in own.memory.items()}
        progress.setup = own.setup

    def _bound(self, stages: Sequence[Stage[str]], parts: Parts, index: int) -> list[Stage[Layer]]:
        own = self.state.network.layers | {name: each[index] for name, each in parts.items()}
        return replace(self.state.network, layers=own).bind(stages)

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

        epochs = [self._next_epoch(index) for index in range(len(self.teams))]
        losses = self._each(lambda index: self.teams[index].train(epochs[index], on_slice))
        self.progress.counts = [count for team in self.teams for count in team.progress.counts]
        return float(np.mean(losses)), epochs[0]

    def _after_epoch(self) -> None:
        memory = min(MEMORY, 1 - 1 / self.progress.epoch) if self.phase.stopping else 0
        for part, mean in zip(self.layers, self.judged, strict=True):
            mean.buffer[:] = memory * mean.buffer + (1 - memory) * part.buffer
        for index, part in enumerate(self.layers + self.judged):
            self.progress.saved[f"part{index}"] = part.buffer.copy()
        self._join()

    def _join(self) -> None:
        for name in self.learning:
            members.join(name, self.means[name], self.state.network.layers[name], self.scale_gain)

    def _on_held_out_rows(self, rule: Stopping) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each member's outputs and losses."""
        dataset = self.dataset.given_validation or self.dataset
        data, parts = dataset.data(self.state.network.encoding), self.parts | self.means

        def work(index: int) -> tuple[np.ndarray, np.ndarray]:
            stages, fold = self._bound(rule.stages, parts, index), self.phase.members[index]
            return evaluate(data, stages, data.target_size, rows=fold.held_out)

        return self._each(work)

    def _measure(self, record: Record, rule: Stopping) -> None:
        if not rule.validates:
            return super()._measure(record, rule)
        predicted, losses = map(np.concatenate, zip(*self._on_held_out_rows(rule), strict=True))
        rows = np.concatenate([fold.held_out for fold in self.phase.members])
        return stopping.add_validation(record, predicted, losses, rows, self.dataset)

    def _wind_up(self) -> None:
        progress, rule = self.progress, self.phase.stopping
        self._join()
        progress.saved, progress.memory, progress.setup, progress.counts = {}, {}, "", []
        if rule and rule.validates:
            found = [outputs for outputs, _ in self._on_held_out_rows(rule)]
            progress.saved[HELD_OUT] = np.concatenate(found)
