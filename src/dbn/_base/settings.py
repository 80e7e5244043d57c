"""The arguments that every network has, and how they are checked."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from dbn._checks import Check, choice, flag, one_of, or_auto, whole
from dbn._data import Visible
from dbn._options import AdaptiveDecay, Tempering, Token, Tonga
from dbn._types import Auto, PerLayer, RandomState, Schedule

from .arguments import Arguments
from .callbacks import Callback


def _check_missing(name: str, value: object) -> str:
    if value == "indicate":
        raise ValueError("missing='indicate' is for predictors. Use 'marginalize'.")
    return choice(name, value, ("error", "marginalize"))


MISSING_POLICIES = ("auto", "error", "marginalize", "indicate")


class Settings(Arguments):
    """Each model adds its own arguments, and their checks, in a subclass.

    Parameters
    ----------
    visible
        Unit type of the columns: one name, a list of them, or a dict by column. "auto" reads the
        data and scales it; `visible_` says what it chose. The types are "bernoulli", "spin",
        "categorical", "gaussian", "exponential", "truncated_exponential", "relu" and "drelu". The
        guide lists the further encoders that "auto" chooses among.
    sampler
        Where an RBM's negative samples come from: "cd" (chains started at the data), "pcd"
        (persistent chains), or "pt" or a `Tempering` (parallel tempering). In an `RBM` or `DBN`
        the persistent chains also make independence moves between modes, which gives maximum
        likelihood; "auto" is "pcd" there, unless some units are "relu".
    gibbs_steps
        Steps of the chain for each update: the k of CD-k. "auto" is 1 to 5.
    centered
        Use centred gradients for RBMs. "auto" does for maximum likelihood, and in a predictor that
        token workers pretrain by SGD.
    n_epochs
        Passes over the data; in a stack, of fine-tuning.
    batch_size
        Most rows in a batch. An epoch is cut into batches of equal size, within one row. A size
        that you give applies to pretraining too.
    learning_rate
        Step size, which the schedule scales; in a stack, of fine-tuning.
    learning_rate_schedule
        "linear" (to zero), "triangular" (up for a fifth of training, then down), "quadratic",
        "cosine", "constant", or a function from an array of the fraction of training done to
        factors on the rate. "auto" is "quadratic" for maximum likelihood, "triangular" for an
        ensemble, and otherwise "linear".
    momentum
        SGD's and TONGA's momentum, and Adam's first decay rate. "auto" is 0.9, except that maximum
        likelihood, and SGD on batches under 64 rows, have none.
    weight_decay
        L2 penalty on the weights for SGD, and for Adam in maximum likelihood. Otherwise Adam and
        TONGA shrink the weights by this times the learning rate at each step. A predictor takes an
        `AdaptiveDecay` too.
    optimizer
        "sgd", "adam", "tonga" or a `Tonga`. "auto" is Adam, but SGD for RBMs of bounded units under
        contrastive divergence or at a `learning_rate` above 0.025.
    precision
        Arithmetic of the products in training: "float32" or "int8". "auto" takes 8 bits for large
        layers of bounded units, or of rectifiers in a classifier that is one network. Weights,
        predictions and likelihoods are always float32. Long chains add 16-bit weights either way.
    missing
        What to do with missing values and unseen categories. "error" refuses them, "marginalize"
        has an RBM infer them, and a predictor's "indicate" marks them with units of their own.
        "auto" is "indicate" for a predictor, and otherwise "marginalize" where any is missing.
    n_jobs
        Most threads; None is the cores available. "sync" uses fewer on a small model, and a
        predictor's token workers are fewer on few rows.
    parallel
        "sync" (what "auto" means), "token" or a `Token`, "token-async", or "hogwild". For maximum
        likelihood, token workers give way to "sync" unless their `scale` is set.
    random_state
        Seed. With the same `n_jobs` and SIMD path it gives the same model, bit for bit.
    verbose
        Show progress bars on standard error.
    warm_start
        Let `fit` go on from the current weights. A stack can gain layers on top this way.
    callbacks
        Functions ``f(model, record)`` called after each epoch, such as a `Checkpoint`. Each gets a
        copy of the model, and returning True ends that stage of training.
    """

    visible: Visible = "auto"
    sampler: str | Tempering = "cd"
    gibbs_steps: int | Auto = 1
    centered: bool | Auto = "auto"
    n_epochs: int | Auto = "auto"
    batch_size: PerLayer[int] | Auto = "auto"
    learning_rate: float | Auto = "auto"
    learning_rate_schedule: PerLayer[str | Schedule] = "auto"
    momentum: PerLayer[float] | Auto = "auto"
    weight_decay: PerLayer[float] | AdaptiveDecay | Auto = "auto"
    optimizer: PerLayer[str | Tonga] = "auto"
    precision: str = "auto"
    missing: str = "auto"
    n_jobs: int | None = None
    parallel: str | Token = "auto"
    random_state: RandomState = None
    verbose: int = 0
    warm_start: bool = False
    callbacks: Callback | Sequence[Callback] | None = None

    # The other arguments are checked by the functions that read them.
    _checks: ClassVar[dict[str, Check]] = {
        "sampler": or_auto(one_of("cd", "pcd", "pt", Tempering)),
        "gibbs_steps": or_auto(partial(whole, high=10_000)),
        "centered": or_auto(flag),
        "precision": or_auto(one_of("float32", "int8")),
        "missing": or_auto(_check_missing),
        "verbose": lambda name, value: value if isinstance(value, bool) else whole(name, value, 0),
        "warm_start": flag,
    }
