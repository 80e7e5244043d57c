"""The steps of a plan, as plain data. They refer to layers by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbn._data.dataset import Fold
from dbn._engine.stages import Stage
from dbn._engine.units import Side
from dbn._options import AdaptiveDecay, Curriculum, NormContinuation, Tonga
from dbn._types import Schedule

SCHEDULES: dict[str, Schedule] = {
    "constant": np.ones_like,
    "linear": lambda done: 1 - done,
    "quadratic": lambda done: (1 - done) ** 2,
    "cosine": lambda done: (1 + np.cos(np.pi * done)) / 2,
}


def rate_factors(schedule: str | Schedule, done: np.ndarray) -> np.ndarray:
    """Return the factor on the learning rate at each fraction of training done."""
    function = schedule if callable(schedule) else SCHEDULES[schedule]
    factors = np.broadcast_to(function(done), done.shape)
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise ValueError("learning_rate_schedule must return finite factors that are not negative.")
    return factors


@dataclass(frozen=True)
class Descent:
    """The settings of gradient descent in one phase, named as the estimators' arguments are."""

    n_epochs: int
    batch_size: int
    learning_rate: float
    learning_rate_schedule: str | Schedule
    momentum: float
    weight_decay: float | AdaptiveDecay
    optimizer: str | Tonga


@dataclass(frozen=True)
class Stopping:
    """Ends a phase once the mean score of some stages on some rows stops falling."""

    stages: Sequence[Stage[str]]
    rows: np.ndarray
    patience: int | None  # None only measures
    tolerance: float = 0.0  # the fraction by which it must fall
    validates: bool = False  # the rows are held out: score their predictions, and keep the best
    earliest: int = 0  # epoch at which it may end
    tie: float = 0.0  # later weights are kept unless worse by this share of the avoidable loss


@dataclass(frozen=True)
class LikelihoodWatch:
    """Estimates an RBM's likelihood of some rows now and then, and goes back from ruin."""

    layer: str
    feed: Sequence[Stage[str]]
    rows: np.ndarray
    every: int  # epochs
    n_steps: int  # of annealing
    validates: bool  # the rows are held out: keep the best weights, and stop a steady decline
    persistent: bool  # the training maximises the likelihood, so it may be polished
    restrained: bool  # by a penalty or a mask, which a rival would not respect


@dataclass(frozen=True)
class Phase:
    """Trains the layers of the stages that learn."""

    name: str
    stages: Sequence[Stage[str]]
    rows: np.ndarray
    descent: Descent
    rate_argument: str = "learning_rate"  # the one to name if it diverges
    penalises: bool = False  # Adam's weight decay is an L2 penalty, as SGD's is
    stopping: Stopping | None = None
    watch: LikelihoodWatch | None = None
    continuation: Curriculum | NormContinuation | None = None
    pretrained: bool = False
    revivals: Sequence["NewLayer"] = ()  # random layers to fall back on, if its own end faint
    is_last: bool = False  # every layer exists, so the model is usable from its start
    members: Sequence[Fold] = ()  # of an ensemble, which train side by side
    first_scales: Sequence[np.ndarray] = ()  # of each one's inputs, if those are learned


@dataclass(frozen=True)
class NewLayer:
    """Adds a layer with random weights, unless it exists."""

    name: str
    visible: Side
    hidden: Side
    spread: float | None  # of the weights; None for Glorot's
    # For a layer that starts near the independent model of its input: the stages that feed it.
    feed: Sequence[Stage[str]] | None = None
    n_rows: int = 0
    head_start: float = 0.0
    tied_to: str | None = None  # the layer that it starts as, upside down
    n_members: int = 1


@dataclass(frozen=True)
class NewCopy:
    """Adds a copy of a layer, unless it exists."""

    name: str
    source: str
    mirrored: bool = False
    unit_variance: bool = False


@dataclass(frozen=True)
class NewMixture:
    """Fits the mixture by which an RBM's chains jump to a sample of its input."""

    layer: str
    feed: Sequence[Stage[str]]
    rows: np.ndarray
    most_components: int
    n_iterations: int
    before: str | None  # the phase that it serves; once that has begun, the mixture stays


@dataclass(frozen=True)
class Forget:
    """Removes layers, and the progress of phases."""

    names: Sequence[str]


class ReserveCarriers:
    """Keeps some units of each hidden layer out of fine-tuning, for a Blend."""


@dataclass(frozen=True)
class Blend:
    """Trains a linear model, and mixes it into the network's output."""

    phase: Phase
    share: float


@dataclass(frozen=True)
class Calibrate:
    """Blends and corrects an ensemble by its members' held-out rows."""

    phase: str  # that trained it
    folds: Sequence[Fold]
    linear: Sequence[Phase]  # one for each fold, or none if there is no blend
    share: float | None  # None is found here
    smoothing_feed: Sequence[Stage[str]] | None  # to the first layer, if neighbours are to count


Step = Phase | NewLayer | NewCopy | NewMixture | Forget | ReserveCarriers | Blend | Calibrate
