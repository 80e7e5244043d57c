"""A phase of training, and the loop over its epochs."""

import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from dbn._backend import (
    Contrastive,
    Stage,
    Stages,
    evaluate,
    is_bounded,
    key_from,
    scores,
    seeded,
    statistics,
)
from dbn._data import shuffled
from dbn._options import AdaptiveDecay, Curriculum, NormContinuation
from dbn._types import Array, Generator, Pair, Record

from .continuation import Continuation, first_limits, fraction_at_limit, hardness, norm_growths
from .optimizer import OptimizerSettings, rate_factors
from .progress_bar import progress_bar
from .state import Progress
from .steps import Fit, Step
from .workers import Epoch, Workers

MAX_PARAMETER = 1e5  # inputs are scaled, so this is far past anything that training needs
FIRST_UNEXPLAINED = 0.1
RATE_CUT, MAX_DIVERGENCES = 0.25, 3  # the factor on the rate each time that training diverges


class DivergedError(ValueError):
    """Training diverged, and lower rates did not help."""


class Monitor:
    """Measures the network between epochs. This one never ends a phase."""

    keeps_best = False

    def start(self, epochs: "Epochs") -> None:
        """Measure the network before the first epoch."""

    def should_stop(self, epochs: "Epochs", record: Record) -> bool:
        """Add figures to an epoch's record, and tell whether the phase should end."""
        return False


NO_MONITOR = Monitor()


@dataclass(frozen=True)
class Phase:
    """The step that trains the layers of the stages that learn."""

    name: str
    stages: Stages
    rows: Array
    settings: OptimizerSettings
    rate_argument: str = "learning_rate"  # the one to name if it diverges
    l2_penalty: bool = False  # Adam's weight decay is a penalty, as SGD's is
    monitor: Monitor = NO_MONITOR
    continuation: Continuation = None
    pretrained: bool = False
    afterwards: Sequence[Step] = ()  # which run before the last epoch's checkpoint is written
    is_last: bool = False  # every layer exists, so the model is usable from its start

    def __call__(self, fit: Fit) -> None:
        fit.state.usable |= self.is_last
        if fit.dataset.streaming:
            SingleEpoch(self, fit).run()
            return
        progress = fit.state.progress.get(self.name, Progress())
        if self.settings.n_epochs and not progress.done:
            for earlier in fit.state.progress.values():
                if earlier.done:  # only the latest phase is ever continued
                    earlier.memory, earlier.setup = {}, ""
            self._epochs(fit).run()

    def _epochs(self, fit: Fit) -> "Epochs":
        return Epochs(self, fit)


class Epochs:
    """A phase bound to the network and data that it trains."""

    def __init__(self, phase: Phase, fit: Fit) -> None:
        self.phase, self.fit, self.dataset, self.settings = phase, fit, fit.dataset, phase.settings
        self.progress = fit.state.progress.setdefault(phase.name, Progress())
        self.stages = fit.network.bind(phase.stages)
        if isinstance(phase.continuation, NormContinuation):
            last = self.stages.pop()
            limits = first_limits(phase.continuation, last.layers, phase.pretrained)
            limits = self.progress.saved.setdefault("norm_limits", limits)
            self.stages.append(last._replace(norm_limits=limits))
        self._assemble()

    def _assemble(self) -> None:
        """Set the workers, the layers that they train, and those that are measured and kept."""
        phase = self.phase
        workers = Workers(
            self.fit, self.stages, phase.rows, phase.settings, phase.l2_penalty, self.progress
        )
        self.teams = [workers]
        self.layers = self.monitored = workers.layers

    def _train(self, bar: tqdm) -> tuple[float, Epoch]:
        epoch = self._next_epoch(self.teams[0])
        return self.teams[0].train(epoch, bar.update), epoch

    def _after_epoch(self) -> None:
        """Bring the network up to date, if the workers train copies of its layers."""

    def _end(self) -> None:
        """Do the same at the end of the phase."""

    def validate(self, stages: Stages, rows: Array) -> Pair:
        """Return the outputs and the losses of some held-out rows."""
        fit = self.fit
        return evaluate(fit.validation_data, fit.network.bind(stages), fit.n_jobs, rows=rows)

    def run(self) -> None:
        """Train to the end of the phase."""
        progress, n_epochs = self.progress, self.settings.n_epochs
        if progress.epoch == 0:
            progress.keep(self.monitored)
            self.phase.monitor.start(self)
        with self._bar(n_epochs) as bar:
            while progress.epoch < n_epochs and not progress.done:
                started = time.perf_counter()
                record = self._run_epoch(bar)
                if self.phase.monitor.should_stop(self, record) or progress.epoch == n_epochs:
                    self.finish()
                self._report(record, started)

    def finish(self) -> None:
        """End the phase now, at its best weights if it has been looking for them."""
        progress = self.progress
        if progress.done:
            return
        if self.phase.monitor.keeps_best and progress.best_loss is not None:
            progress.restore(self.monitored)
        progress.done = True
        progress.drop_kept()
        self._end()
        self._warn_of_divergence()
        self.fit.run(self.phase.afterwards)

    def _bar(self, n_epochs: int) -> tqdm:
        n_batches = sum(team.n_batches for team in self.teams)
        return progress_bar(
            desc=self.phase.name,
            total=n_epochs * n_batches,
            initial=self.progress.epoch * n_batches,
            unit="batch",
            disable=not self.fit.verbose or self.dataset.ranks.rank > 0,
        )

    def _report(self, record: Record, started: float) -> None:
        record["seconds"] = self.dataset.ranks.gather(time.perf_counter() - started)[0]
        if self.fit.listener:
            self.fit.listener(self.fit.state, record, self.finish)

    def _run_epoch(self, bar: tqdm) -> Record:
        progress, state = self.progress, self.fit.state
        loss, epoch = self._train(bar)
        while not self._is_finite(loss):
            if progress.best_loss is None and not self.dataset.streaming:
                progress.epoch = 0  # since the weights that were kept are the first ones
            self.go_back()
            loss, epoch = self._train(bar)
        progress.epoch += 1
        self._after_epoch()
        progress.last_loss = loss
        state.epochs_run += 1
        record = Record(stage=self.phase.name, epoch=progress.epoch, loss=loss)
        self._add_diagnostics(record, epoch)
        state.history.append(record)
        bar.set_postfix(loss=loss, refresh=False)
        return record

    def keeps(self, loss: float, tolerance: float) -> bool:
        """Keep the monitored weights as the best, if their loss is within `tolerance` of that."""
        progress = self.progress
        best = math.inf if progress.best_loss is None else progress.best_loss
        if is_kept := loss < best + tolerance:
            progress.best_loss, progress.stale_epochs = min(loss, best), 0
            progress.keep(self.monitored)
        return is_kept

    def go_back(self) -> None:
        """Return to the kept weights, with a fresh optimiser and chains and a lower rate."""
        progress = self.progress
        if progress.divergences >= MAX_DIVERGENCES:
            raise DivergedError(self._explain_divergence())
        progress.restore(self.layers)
        for array in progress.memory.values():
            array[:] = 0
        for team in self.teams:
            team.progress.counts = [0] * len(team.progress.counts)
        progress.stale_epochs, progress.last_monitored = 0, None
        progress.divergences += 1

    def _warn_of_divergence(self) -> None:
        if self.progress.divergences:
            warnings.warn(
                f"Training diverged in stage {self.phase.name!r}, so it went back and lowered "
                f"{self.phase.rate_argument} to {self._rate():g}.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _rate(self) -> float:
        return self.settings.learning_rate * RATE_CUT**self.progress.divergences

    def _next_epoch(self, team: Workers, *purpose: int) -> Epoch:
        state, n_batches = self.fit.state, team.n_batches
        rng = seeded(state.seed, "epoch", state.epochs_run, self.dataset.ranks.rank, *purpose)
        done = self._done(np.arange(n_batches) / n_batches)
        rates = self._rate() * rate_factors(self.settings.learning_rate_schedule, done)
        return Epoch(
            self._order(team.rows, rng),
            np.minimum(rates, 1e30).astype(np.float32),
            norm_growths(self.phase.continuation, done),
            self._weight_decay(),
            key_from(rng),
            np.array(team.progress.counts, np.int64),
            np.zeros((n_batches, 2)),
        )

    def _done(self, fractions_of_epoch: Array) -> Array:
        """Return the fraction of the phase that is done."""
        return (self.progress.epoch + fractions_of_epoch) / self.settings.n_epochs

    def hardness(self) -> float:
        """Return how far a continuation has come towards the true problem, from 0 to 1."""
        method = self.phase.continuation
        return float(hardness(method, self._done(np.zeros(1)))[0]) if method else 1

    def _order(self, rows: Array, rng: Generator) -> Array:
        method, labels = self.phase.continuation, self.fit.data.labels
        if not isinstance(method, Curriculum) or self.progress.epoch == 0 or self.hardness() == 1:
            return shuffled(rows, rng, self.dataset.on_disk)
        *feed, last = self.stages
        measure = Stage(self.fit.network.loss.settings, last.layers)
        losses = scores(self.fit.data, [*feed, measure], self.fit.n_jobs, rows=rows)
        classes = None if labels is None else labels[rows]
        sharpness = method.sharpness * (1 - self.hardness())
        probabilities = statistics.curriculum_probabilities(sharpness, losses, classes)
        return rng.choice(rows, len(rows), p=probabilities)

    def _weight_decay(self) -> float:
        settings, loss = self.settings, self.progress.last_loss
        decay = settings.weight_decay
        if not isinstance(decay, AdaptiveDecay):
            return 0 if self.phase.l2_penalty and settings.optimizer == "adam" else decay
        if loss is None:
            return decay.strength * FIRST_UNEXPLAINED
        perfect, trivial = self.dataset.supervision.loss_range
        return decay.strength * min(1, max(0, (loss - perfect) / (trivial - perfect or 1)))

    def _is_finite(self, loss: float) -> bool:
        extremes = (max(layer.buffer.max(), -layer.buffer.min()) for layer in self.layers)
        return math.isfinite(loss) and all(extreme < MAX_PARAMETER for extreme in extremes)

    def _explain_divergence(self) -> str:
        objective, (layer, *_), *_ = self.stages[-1]
        cause = "the learning rate is too high. Set"
        persists = isinstance(objective, Contrastive) and objective.persistent
        if persists and not any(map(is_bounded, layer.shape)):
            cause = (
                "with unbounded units on both sides, persistent chains can run away. Use "
                "sampler='cd' or bounded hidden units, or else set"
            )
        return (
            f"Training diverged in stage {self.phase.name!r}: {cause} "
            f"{self.phase.rate_argument} well below {self._rate():g}."
        )

    def _add_diagnostics(self, record: Record, epoch: Epoch) -> None:
        last = self.stages[-1]
        objective = last.objective
        if self.progress.divergences:
            record["rate_factor"] = RATE_CUT**self.progress.divergences
        if (jumps := self.progress.memory.get("worker0.stage0.jumps0")) is not None:
            record["jump_rate"] = float(jumps.mean())
        if last.norm_limits is not None:
            limits = last.norm_limits * epoch.norm_growths[-1]
            record["share_at_limit"] = fraction_at_limit(last.layers, limits)
        if isinstance(objective, Contrastive) and len(objective.betas) > 1:
            swaps = self.teams[0].progress.memory["worker0.stage0.swaps0"]
            record["swap_rates"] = swaps.reshape(-1, len(objective.betas)).mean(0)[:-1].tolist()


class SingleEpoch(Epochs):
    """One pass over a chunk of a stream. A stream has no end, so it stays at its first rate."""

    def run(self) -> None:
        self.progress.keep(self.monitored)
        started = time.perf_counter()
        with self._bar(self.progress.epoch + 1) as bar:
            record = self._run_epoch(bar)
        self.progress.drop_kept()
        self._warn_of_divergence()
        self._report(record, started)

    def finish(self) -> None:
        pass

    def _done(self, fractions_of_epoch: Array) -> Array:
        return np.zeros_like(fractions_of_epoch)
