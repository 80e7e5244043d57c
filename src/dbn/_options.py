"""Small objects that stand where a setting's name can, and carry its finer controls."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._checks import choice, flag, real, whole
from ._types import Auto, PerLayer, Schedule

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

TONGA_BLOCKS = ("neuron", "layer", "model", "kronecker")


@dataclass(frozen=True)
class Tonga:
    """The online low-rank natural gradient, for ``optimizer=``.

    Each block of parameters steps along ``(C + lambda I)^-1 g``, where C is a low-rank running
    covariance of its gradients (Le Roux, Manzagol and Bengio, 2007). It suits batches of a few
    hundred rows.

    Parameters
    ----------
    rank : int, optional
        Directions kept at each reduction: by default 3, or 24 for Kronecker blocks.
    period : int, optional
        Steps between reductions: by default 3, or 8 for Kronecker blocks.
    forgetting : float
        Factor by which the covariance fades at each step.
    damping : float
        lambda, as a multiple of the covariance's mean eigenvalue; for Kronecker blocks, of the
        least one kept.
    blocks : {"neuron", "layer", "model", "kronecker"}
        The parameters that share a covariance. The first three keep ``rank + period`` copies of
        the weights. "kronecker" factors a layer's covariance into that of its inputs and that of
        its errors, and scales the result as Adam does.
    rescale : bool
        Scale each block's step to about ``learning_rate`` a parameter. If False the step is the
        plain solve, whose length grows as the gradients shrink.
    """

    rank: int | None = None
    period: int | None = None
    forgetting: float = 0.995
    damping: float = 10.0
    blocks: str = "neuron"
    rescale: bool = True

    def __post_init__(self) -> None:
        for name, size in (("rank", self.rank), ("period", self.period)):
            if size is not None:
                whole(f"Tonga's {name}", size, high=256)
        real("Tonga's forgetting", self.forgetting, 0, 1, "(]")
        real("Tonga's damping", self.damping, 1e-3)  # float32 cannot carry less
        choice("Tonga's blocks", self.blocks, TONGA_BLOCKS)
        if not flag("Tonga's rescale", self.rescale) and self.blocks == "kronecker":
            raise ValueError("Tonga's rescale must be True for Kronecker blocks.")


@dataclass(frozen=True)
class AdaptiveDecay:
    """A predictor's weight decay that follows the noise in its targets, for ``weight_decay=``.

    A fixed prior weighs more against noisier data. No one decay suits both a noisy table and a
    nearly deterministic one, and this needs no held-out rows.

    Parameters
    ----------
    strength : float
        Each epoch's decay is this times the fraction of the target that is still unexplained.
    """

    strength: float

    def __post_init__(self) -> None:
        real("AdaptiveDecay's strength", self.strength, 0)


@dataclass(frozen=True)
class Penalty:
    """What makes an RBM's features sparse, for ``penalty=``.

    Weights to Gaussian and drelu units count as if each unit had variance 1.

    Parameters
    ----------
    l1 : float
        Times the sum of the weights' sizes.
    l1_squared : float
        Times the square of that sum for each hidden unit, over twice the number of visible units:
        the L1b of Tubiana, Cocco and Monasson (2019). It is sparse without killing units.
    activity : float, optional
        The mean that each hidden unit is drawn towards.
    """

    l1: float = 0.0
    l1_squared: float = 0.0
    activity: float | None = None

    def __post_init__(self) -> None:
        real("Penalty's l1", self.l1, 0)
        real("Penalty's l1_squared", self.l1_squared, 0)
        if self.activity is not None:
            real("Penalty's activity", self.activity, -1e3, 1e3)


@dataclass(frozen=True)
class Token:
    """Token-parallel training, for ``parallel=``.

    Parameters
    ----------
    period : int, optional
        Batches that a worker trains between its turns. More is cheaper and staler.
    scale : float, optional
        Multiplies what a worker writes. Below 1 it damps the overshoot of stale updates. If it is
        not set, workers without momentum write what the damping held back over later turns.
    wait : bool
        If False, a worker that does not find the token trains on (``"token-async"``), and the
        result is not reproducible.
    """

    period: int | None = None
    scale: float | None = None
    wait: bool = True

    def __post_init__(self) -> None:
        if self.period is not None:
            whole("Token's period", self.period)
        if self.scale is not None:
            real("Token's scale", self.scale, 0, 1, "(]")
        flag("Token's wait", self.wait)


@dataclass(frozen=True)
class Tempering:
    """Parallel tempering, for ``sampler=``.

    Parameters
    ----------
    n_temperatures : int
        Chains at evenly spaced inverse temperatures from 1 to 0. Add more if the ``swap_rates``
        in ``history_`` fall below about 0.2.
    """

    n_temperatures: int = 10

    def __post_init__(self) -> None:
        whole("Tempering's n_temperatures", self.n_temperatures, low=2, high=1000)


@dataclass(frozen=True)
class Pretraining:
    """How a stack's layers are pretrained, for ``pretrain=``.

    Parameters
    ----------
    method : {"rbm", "autoencoder", "supervised"}
        As an RBM, as a tied auto-encoder, or under a temporary output layer.
    propagation : {"auto", "mean", "sample"}
        What a layer passes to the one above. "auto" is samples in a DBN that keeps persistent
        chains, since they are what its upper layers model, and otherwise means.
    corruption : float
        Fraction of an auto-encoder's inputs set to zero, which makes it a denoising one.
    tol : float, optional
        Stop a layer once an epoch lowers its reconstruction error, ``-log P(x | h(x))``, by less
        than this fraction.
    batch_size, optimizer, momentum, weight_decay, learning_rate_schedule
        As on an estimator, for pretraining alone. Each may be a list with a value for each layer.
    """

    method: str = "rbm"
    propagation: str = "auto"
    corruption: float = 0.0
    tol: float | None = None
    batch_size: PerLayer[int] | Auto = "auto"
    optimizer: PerLayer[str | Tonga] = "auto"
    momentum: PerLayer[float] | Auto = "auto"
    weight_decay: PerLayer[float] | Auto = "auto"
    learning_rate_schedule: PerLayer[str | Schedule] = "auto"

    def __post_init__(self) -> None:
        choice("pretrain", self.method, ("rbm", "autoencoder", "supervised"))
        choice("Pretraining's propagation", self.propagation, ("auto", "mean", "sample"))
        real("Pretraining's corruption", self.corruption, 0, 1)
        if self.corruption and self.method != "autoencoder":
            raise ValueError("corruption applies only to Pretraining('autoencoder').")
        if self.method == "supervised" and (self.tol is not None or self.propagation == "sample"):
            raise ValueError("tol and propagation do not apply to Pretraining('supervised').")
        if self.tol is not None:
            real("Pretraining's tol", self.tol, 0, 1)


@dataclass(frozen=True)
class _Continuation:
    until: float = 0.7
    pace: Schedule | None = None

    def __post_init__(self) -> None:
        real("A continuation's until", self.until, 0, 1, "(]")
        if self.pace is not None and not callable(self.pace):
            raise ValueError(f"A continuation's pace must be a function; got {self.pace!r}.")


@dataclass(frozen=True)
class NormContinuation(_Continuation):
    """A limit on each neuron's weight norm that grows and is then lifted, for ``continuation=``.

    Parameters
    ----------
    until : float
        Fraction of training at which the limit is lifted.
    pace : callable, optional
        Maps an array of progress towards `until`, from 0 to 1, to progress of the limit.
    start : float
        The first limit, as a multiple of the layer's starting norm: its median, or after
        pretraining its largest.
    growth : float
        The last limit over the first.
    """

    start: float = 1.0
    growth: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real("NormContinuation's start", self.start, 0, ends="()")
        real("NormContinuation's growth", self.growth, 1)


@dataclass(frozen=True)
class Curriculum(_Continuation):
    """Sampling that favours the rows now easiest and ends uniform, for ``continuation=``.

    Parameters
    ----------
    until : float
        Fraction of training from which sampling is uniform.
    pace : callable, optional
        Maps an array of progress towards `until`, from 0 to 1, to progress towards uniform.
    sharpness : float
        At the start the easiest row is ``exp(sharpness)`` times as likely as the hardest.
    """

    sharpness: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real("Curriculum's sharpness", self.sharpness, 0, 50)


@dataclass(frozen=True)
class Cluster:
    """MPI training, for ``fit(..., comm=)``.

    Parameters
    ----------
    comm : mpi4py.MPI.Intracomm
        The ranks that train together, each on the rows it is given.
    period : int
        Batches between two averagings of the ranks' parameters.
    overlap : bool, optional
        Train on while an average travels, and apply it one period late. By default only when
        the ranks are on several hosts.
    """

    comm: "Intracomm"
    period: int = 16
    overlap: bool | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.comm, "Iallreduce"):
            raise ValueError(f"comm must be an mpi4py communicator; got {self.comm!r}.")
        whole("Cluster's period", self.period)
