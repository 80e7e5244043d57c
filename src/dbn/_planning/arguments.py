"""An estimator's arguments, checked before any work starts. None stands for "auto"."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dbn._checks import choice, flag, is_auto, listed, plain, real, whole
from dbn._data.readings import READINGS
from dbn._data.table import MOST_LEVELS, Level
from dbn._data.targets import Loss
from dbn._engine.threads import Parallelism, read_parallelism
from dbn._engine.units import UNITS
from dbn._options import (
    AdaptiveDecay,
    Curriculum,
    NormContinuation,
    Penalty,
    Pretraining,
    Tempering,
    Tonga,
)
from dbn._training.continuation import hardness
from dbn._training.steps import SCHEDULES, rate_factors
from dbn._types import Schedule, T

Kind = Literal["rbm", "dbn", "classifier", "regressor", "autoencoder"]
Given = Mapping[str, object]
# A Pretraining has these too. A DBN's own apply to its pretraining.
SHARED = ("batch_size", "learning_rate_schedule", "momentum", "weight_decay", "optimizer")
PRETRAIN_NAMES = ("pretrain_epochs", "pretrain_learning_rate")
MOST_LAYERS, USUAL_CONSISTENCY = 1000, 0.4
SOME_FRACTIONS = np.arange(16) / 16


@dataclass(frozen=True)
class Request:
    """What was asked of a Descent."""

    n_epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    learning_rate_schedule: str | Schedule | None = None
    momentum: float | None = None
    weight_decay: float | AdaptiveDecay | None = None
    optimizer: str | Tonga | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments that are never "auto". One that a model does not have is switched off."""

    kind: Kind
    conditional: bool
    class_weight: dict[object, float] | str | None
    pretrain: Pretraining | None
    simultaneous: bool
    partial_supervision: float
    loss: Loss
    validation_fraction: float
    n_iter_no_change: int
    continuation: Curriculum | NormContinuation | None
    mask: np.ndarray | None
    categories: list[Level] | None
    parallelism: Parallelism
    verbose: bool
    warm_start: bool

    @property
    def predicts(self) -> bool:
        """Whether the model has an output layer."""
        return self.kind in ("classifier", "regressor")

    @property
    def models_density(self) -> bool:
        """Whether its layers are RBMs that are themselves the model."""
        is_rbm = self.pretrain is not None and self.pretrain.method == "rbm"
        return is_rbm and self.kind in ("rbm", "dbn")


@dataclass(frozen=True, kw_only=True)
class Arguments(Options):
    """All the arguments. A tuple has one entry for each hidden layer, or one for them all."""

    n_draws: int | None
    penalty: Penalty | None
    missing: str | None
    label_smoothing: float | None
    n_members: int | None
    consistency: float | None
    sampler: str | Tempering | None
    gibbs_steps: int | None
    centered: bool | None
    precision: str | None
    early_stopping: bool | None
    visible: str | list[str] | dict[object, str]
    sizes: tuple[int, ...] | None
    hidden: tuple[str, ...] | None
    hidden_is_listed: bool
    dropout: float | None
    input_dropout: float | None
    linear_share: float | None
    pretraining: tuple[Request, ...]
    descent: tuple[Request, ...]  # by layer only in a DBN, whose pretraining shares it


def _unless_auto(value: object, check: Callable[[object], T]) -> T | None:
    return None if is_auto(value) else check(value)


def _schedule(value: object) -> str | Schedule:
    schedule = value if callable(value) else choice("learning_rate_schedule", value, SCHEDULES)
    rate_factors(schedule, SOME_FRACTIONS)
    return schedule


def _decay(value: object) -> float | AdaptiveDecay:
    return value if isinstance(value, AdaptiveDecay) else real("weight_decay", value, 0)


def _optimizer(value: object) -> str | Tonga:
    return (
        value if isinstance(value, Tonga) else choice("optimizer", value, ("sgd", "adam", "tonga"))
    )


def _sampler(value: object) -> str | Tempering:
    return value if isinstance(value, Tempering) else choice("sampler", value, ("cd", "pcd", "pt"))


def _request(given: Given, epochs: str = "n_epochs", rate: str = "learning_rate") -> Request:
    return Request(
        _unless_auto(given[epochs], lambda value: whole(epochs, value, least=0)),
        _unless_auto(given["batch_size"], lambda value: whole("batch_size", value)),
        _unless_auto(given[rate], lambda value: real(rate, value, 0, ends="()")),
        _unless_auto(given["learning_rate_schedule"], _schedule),
        _unless_auto(given["momentum"], lambda value: real("momentum", value, 0, 1)),
        _unless_auto(given["weight_decay"], _decay),
        _unless_auto(given["optimizer"], _optimizer),
    )


def read_pretrain(value: object) -> Pretraining | None:
    """Read an estimator's `pretrain`."""
    if value is None or isinstance(value, Pretraining):
        return value
    return Pretraining(choice("pretrain", value, ("rbm", "autoencoder", "supervised")))


def _requests(given: Given, by_layer: Sequence[str], *names: str) -> tuple[Request, ...]:
    """Return a request for each layer, or one for them all if no setting is a list."""
    lists = {name: listed(given[name]) for name in by_layer}
    depth = max(map(len, lists.values()), default=1)
    for name, values in lists.items():
        if len(values) not in (1, depth):
            raise ValueError(f"{name} must be one value, or one for each hidden layer.")
    return tuple(
        _request(
            {**given, **{name: values[index % len(values)] for name, values in lists.items()}},
            *names,
        )
        for index in range(depth)
    )


def _pretraining(kind: Kind, given: Given) -> tuple[Request, ...]:
    own = dict(given) | vars(read_pretrain(given["pretrain"]) or Pretraining())
    if kind == "dbn":
        own |= {name: given[name] for name in SHARED if is_auto(own[name])}
    return _requests(own, (*SHARED, *PRETRAIN_NAMES), *PRETRAIN_NAMES)


def _visible(value: object) -> str | list[str] | dict[object, str]:
    def reading(name: object) -> str:
        return choice("visible", name, ("auto", *READINGS))

    if isinstance(value, Mapping):
        return {column: reading(name) for column, name in value.items()}
    return (
        list(map(reading, value))
        if isinstance(value, list | tuple | np.ndarray)
        else reading(value)
    )


def _sizes(given: Given) -> tuple[int, ...] | None:
    if "n_components" in given:
        return (whole("n_components", given["n_components"]),)
    if is_auto(given["hidden_layer_sizes"]):
        return None
    if not (sizes := listed(given["hidden_layer_sizes"])):
        raise ValueError("hidden_layer_sizes is empty; it needs at least one layer.")
    if len(sizes) > MOST_LAYERS:
        raise ValueError(f"hidden_layer_sizes has {len(sizes)} layers, and may have {MOST_LAYERS}.")
    return tuple(whole("Each of hidden_layer_sizes", size) for size in sizes)


def _hidden(kind: Kind, value: object) -> tuple[str, ...] | None:
    if is_auto(value) and kind != "rbm":
        return None
    return tuple(choice("hidden", name, UNITS) for name in listed(value) or [value])


def _class_weight(value: object) -> dict[object, float] | str | None:
    if isinstance(value, dict):
        return {label: real("class_weight", weight, 0) for label, weight in value.items()}
    return None if value is None else choice("class_weight, if not a dict,", value, ("balanced",))


def _continuation(value: object) -> Curriculum | NormContinuation | None:
    if value is None:
        return None
    if not isinstance(value, Curriculum | NormContinuation):
        is_norm = choice("continuation", value, ("norm", "curriculum")) == "norm"
        value = NormContinuation() if is_norm else Curriculum()
    hardness(value, SOME_FRACTIONS)
    return value


def marginalizes(missing: object) -> bool:
    """Tell whether an estimator's `missing` lets gaps in."""
    return choice("missing", missing, ("auto", "error", "marginalize", "indicate")) != "error"


def _missing(kind: Kind, value: object) -> str | None:
    if marginalizes(value) and value == "indicate" and kind not in ("classifier", "regressor"):
        raise ValueError("missing='indicate' is for predictors. Use 'marginalize'.")
    return _unless_auto(value, str)


def _loss(given: Given) -> Loss:
    name = choice("loss", given["loss"], ("squared_error", "absolute_error", "poisson", "quantile"))
    if (name == "quantile") != ((asked := given["quantile"]) is not None):
        raise ValueError(
            "loss='quantile' and quantile go together, as in quantile=0.9 or quantile=[0.05, 0.95]."
        )
    if name != "quantile":
        return Loss() if name == "squared_error" else Loss(name, (0.5,) * (name != "poisson"))
    shares = tuple(real("quantile", share, 0, 1, "()") for share in listed(asked))
    if not shares or (np.diff(shares) <= 0).any():
        raise ValueError(f"quantile must be a number, or a list that rises; got {asked!r}.")
    return Loss(name, shares, listed=np.ndim(np.asarray(asked)) > 0)


def _penalty(value: object) -> Penalty:
    if value is None or isinstance(value, Penalty):
        return value or Penalty()
    raise ValueError(
        f"penalty must be 'auto', None or a Penalty, such as Penalty(l1=1e-3); got {value!r}."
    )


def _mask(value: object) -> np.ndarray | None:
    if value is None:
        return None
    if (mask := np.asarray(value)).ndim != 2 or not np.isin(mask, (0, 1)).all():
        raise ValueError("mask must be a matrix of booleans, with a row for each hidden unit.")
    return mask.astype(bool)


def _categories(value: object) -> list[Level] | None:
    if value is None or is_auto(value):
        return None
    if isinstance(value, int | np.integer):
        return list(range(whole("categories", value, 2, MOST_LEVELS)))
    values = list(value) if isinstance(value, str | range) else listed(value)
    levels = [level for level in map(plain, values) if isinstance(level, str | int | float)]
    if not 2 <= len(set(levels)) == len(values) <= MOST_LEVELS:
        raise ValueError(
            f"categories must list 2 to {MOST_LEVELS} distinct letters or numbers; got {value!r}."
        )
    return levels


def _consistency(value: object) -> float:
    return USUAL_CONSISTENCY if value is True else real("consistency", value, 0, 10)


ABSENT: Given = {
    "conditional": False,
    "n_draws": 1,
    "class_weight": None,
    "pretrain": "rbm",
    "pretrain_epochs": "auto",
    "pretrain_learning_rate": "auto",
    "schedule": "greedy",
    "partial_supervision": 0,
    "dropout": 0,
    "input_dropout": 0,
    "linear_share": 0,
    "n_members": 1,
    "consistency": 0,
    "penalty": None,
    "mask": None,
    "categories": None,
    "loss": "squared_error",
    "quantile": None,
    "label_smoothing": 0,
    "early_stopping": False,
    "validation_fraction": 0.1,
    "n_iter_no_change": 10,
    "continuation": None,
}


def check_arguments(kind: Kind, own: Given) -> Arguments:
    """Check each of an estimator's arguments, and then how they go together."""
    given = {**ABSENT, **own}
    verbose = given["verbose"]
    arguments = Arguments(
        kind=kind,
        conditional=flag("conditional", given["conditional"]),
        n_draws=_unless_auto(given["n_draws"], lambda value: whole("n_draws", value, most=10_000)),
        class_weight=_class_weight(given["class_weight"]),
        pretrain=read_pretrain(given["pretrain"]),
        simultaneous=choice("schedule", given["schedule"], ("greedy", "simultaneous")) != "greedy",
        sampler=_unless_auto(given["sampler"], _sampler),
        gibbs_steps=_unless_auto(
            given["gibbs_steps"], lambda value: whole("gibbs_steps", value, most=10_000)
        ),
        centered=_unless_auto(given["centered"], lambda value: flag("centered", value)),
        precision=_unless_auto(
            given["precision"], lambda value: choice("precision", value, ("float32", "int8"))
        ),
        partial_supervision=real("partial_supervision", given["partial_supervision"], 0),
        label_smoothing=_unless_auto(
            given["label_smoothing"], lambda value: real("label_smoothing", value, 0, 1)
        ),
        loss=_loss(given),
        penalty=_unless_auto(given["penalty"], _penalty),
        mask=_mask(given["mask"]),
        categories=_categories(given["categories"]),
        consistency=_unless_auto(given["consistency"], _consistency),
        n_members=_unless_auto(given["n_members"], lambda value: whole("n_members", value, 1, 64)),
        early_stopping=_unless_auto(
            given["early_stopping"], lambda value: flag("early_stopping", value)
        ),
        validation_fraction=real("validation_fraction", given["validation_fraction"], 0, 1, "()"),
        n_iter_no_change=whole("n_iter_no_change", given["n_iter_no_change"]),
        continuation=_continuation(given["continuation"]),
        missing=_missing(kind, given["missing"]),
        parallelism=read_parallelism(given["parallel"], given["n_jobs"]),
        verbose=verbose if isinstance(verbose, bool) else whole("verbose", verbose, least=0) > 0,
        warm_start=flag("warm_start", given["warm_start"]),
        visible=_visible(given["visible"]),
        sizes=_sizes(given),
        hidden=_hidden(kind, given["hidden"]),
        hidden_is_listed=not isinstance(given["hidden"], str),
        dropout=_unless_auto(given["dropout"], lambda value: real("dropout", value, 0, 1)),
        input_dropout=_unless_auto(
            given["input_dropout"], lambda value: real("input_dropout", value, 0, 1)
        ),
        pretraining=_pretraining(kind, given),
        descent=_requests(given, SHARED if kind == "dbn" else ()),
        linear_share=_unless_auto(
            given["linear_share"], lambda value: real("linear_share", value, 0, 1, "[]")
        ),
    )
    asked = (*arguments.descent, *arguments.pretraining)
    if any(
        isinstance(request.weight_decay, AdaptiveDecay)
        for request in (arguments.pretraining if arguments.predicts else asked)
    ):
        raise ValueError("weight_decay can be an AdaptiveDecay only in fine-tuning a predictor.")
    if arguments.pretrain is None and arguments.partial_supervision:
        raise ValueError("partial_supervision applies to pretraining, and pretrain is None.")
    if arguments.pretrain and arguments.pretrain.method == "supervised" and not arguments.predicts:
        raise ValueError("pretrain='supervised' needs targets: use DBNClassifier or DBNRegressor.")
    if (arguments.n_members or 1) > 1 and arguments.continuation:
        raise ValueError("continuation needs n_members=1.")
    return arguments
