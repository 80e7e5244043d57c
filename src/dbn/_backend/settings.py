"""A record for each of the core's objectives and optimisers, and for its regulariser.

Its fields are those of the SETTINGS in the C file of the same name, which explains them.
"""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, dataclass_transform

from dbn._types import Array

Betas = tuple[float, ...]
UNTEMPERED: Betas = (1.0,)
OWN_LOSS, POISSON_LOSS, PINBALL_LOSS = range(3)
MAX_SCALE = 3.0  # as in learn/backprop.c
MAX_LOG_COUNT = 20.0  # as in learn/prediction.c


@dataclass_transform(frozen_default=True)
class CoreSettings:
    """Makes each subclass a frozen dataclass, which the core knows by its name in snake case."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        snake_case = re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower()
        cls.name = vars(cls).get("name", snake_case)
        dataclass(frozen=True)(cls)


class Objective(CoreSettings):
    """What a stage does with a batch."""

    @property
    def passes(self) -> int:
        """About how many times a row meets the weights."""
        return getattr(self, "steps", 1) * len(getattr(self, "betas", UNTEMPERED))


class AppendLabel(Objective):
    """Puts each row's class beside its units."""


class BoundStep(Objective):
    """Draws the layer above, and adds its term of a DBN's bound."""


class Folding(Objective):
    steps: int
    lows: Array
    highs: Array
    widths: Array


class Energy(Objective):
    """Scores rows with their targets as the hidden states."""


class Slopes(Objective):
    """Gives the factors of the free energy's gradient."""


class Conditional(Objective):
    steps: int


class ConditionalAnneal(Objective):
    betas: Array
    runs: int

    @property
    def passes(self) -> int:
        return len(self.betas) * self.runs


class PseudoLikelihood(Objective):
    """Scores each column given the others."""


class Enumeration(Objective):
    parts: int


class Substitution(Objective):
    values: Array


class Adversarial(Objective):
    radius: float
    input_dropout: float = 0.0
    label_smoothing: float = 0.0


class FreeEnergy(Objective):
    """Scores rows by minus their free energy."""


class Forward(Objective):
    draw: bool = False


class Autoencoder(Objective):
    corruption: float = 0.0
    draw: bool = False
    supervision: float = 0.0


class Backprop(Objective):
    dropout: float = 0.0
    input_dropout: float = 0.0
    label_smoothing: float = 0.0
    reconstruct: bool = False
    gives_outputs: bool = False
    loss: int = OWN_LOSS
    quantiles: tuple[float, ...] = (0.5,)
    scale_gain: float = 0.0
    scale_cost: float = 0.0
    scale_groups: tuple[float, ...] = (0,)

    @property
    def noiseless(self) -> "Backprop":
        """The same loss, as a measure that passes on the outputs."""
        return replace(
            self, dropout=0.0, input_dropout=0.0, label_smoothing=0.0, gives_outputs=True
        )


class Chain(Objective):
    """An objective that runs Gibbs chains, one for each row and beta."""

    steps: int
    betas: Betas = UNTEMPERED


class Gibbs(Chain):
    averaged: int = 0
    clamp: bool = False
    mean_field: bool = False
    move_period: int = 0


class Contrastive(Chain):
    persistent: bool = False
    centered: bool = False
    offsets_afterwards: bool = False
    draw: bool = False
    fixed_hidden_parameter: bool = False
    supervision: float = 0.0


class UpDown(Contrastive):
    draws: int = 1


class Anneal(Objective):
    betas: Array
    min_move_beta: float


class DeepClamp(Objective):
    steps: int
    fixed_label: bool


class DeepLift(Objective):
    reference: Array


class Optimizer(CoreSettings):
    momentum: float = 0.0


class Sgd(Optimizer):
    """Stochastic gradient descent."""


class Adam(Optimizer):
    penalty: float = 0.0


class LowRank(Optimizer):
    """An optimiser that keeps a low-rank covariance of its gradients."""

    rank: int = 3
    period: int = 3
    forgetting: float = 0.995
    damping: float = 10.0


class Kronecker(LowRank):
    rank: int = 24
    period: int = 8
    blocks = 3  # its place among the kinds of blocks, which a checkpoint records


class BlockTonga(LowRank):
    name = "tonga"
    blocks: int = 0
    rescale: bool = True


class Regularizer(CoreSettings):
    l1: float = 0.0
    l1_squared: float = 0.0
    activity: float = 0.0
    activity_cost: float = 0.0
    mask: Array | None = None  # (n_visible, n_hidden)
