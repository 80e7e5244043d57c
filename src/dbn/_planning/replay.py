"""Turns a Config back into the arguments that ask for exactly it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dbn._checks import is_auto
from dbn._options import Penalty
from dbn._planning.arguments import SHARED, Given
from dbn._planning.config import Config
from dbn._training.steps import Descent
from dbn._types import T


def _one_or_each(values: Iterable[T]) -> T | tuple[T, ...]:
    each = tuple(values)
    return each[0] if each.count(each[0]) == len(each) else each


def _shared(descents: Sequence[Descent]) -> dict[str, object]:
    return {name: _one_or_each(getattr(descent, name) for descent in descents) for name in SHARED}


def as_arguments(config: Config, given: Given) -> dict[str, object]:
    """Return the `given` arguments, with what was chosen in place of every "auto"."""
    options, pretraining = config.options, config.pretraining
    units, sizes = zip(*(shape.hidden[0] for shape in config.shapes), strict=True)
    chosen: dict[str, object] = {
        "hidden_layer_sizes": sizes,
        "hidden": _one_or_each(units),
        "pretrain_epochs": _one_or_each(descent.n_epochs for descent in pretraining),
        "pretrain_learning_rate": _one_or_each(descent.learning_rate for descent in pretraining),
        "sampler": config.sampler,
        "gibbs_steps": config.gibbs_steps,
        "n_draws": config.n_draws,
        "centered": config.centered,
        "precision": config.precision,
        "early_stopping": config.early_stopping,
        "dropout": config.noise.dropout,
        "input_dropout": config.noise.input_dropout,
        "linear_share": config.linear_share or 0.0,
        "label_smoothing": config.noise.label_smoothing,
        "n_members": config.n_members,
        "consistency": config.consistency,
        "penalty": None if config.penalty == Penalty() else config.penalty,
        "missing": config.missing,
        **vars(config.descent),
    }
    if options.kind == "dbn":
        chosen |= _shared(pretraining)
    settled = {
        "pretrain": config.pretrain and replace(config.pretrain, **_shared(pretraining)),  # type: ignore[arg-type]
        "parallel": options.parallelism.parallel,
        "n_jobs": options.parallelism.n_jobs,
        "random_state": config.seed,
        "visible": _one_or_each(config.readings),
    }
    return {
        name: settled.get(name, chosen.get(name) if is_auto(value) else value)
        for name, value in given.items()
        if name != "callbacks"  # which may not outlive the fit
    }
