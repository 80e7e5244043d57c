"""Gives every setting a value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dbn._data.dataset import Dataset
from dbn._engine.settings import Backprop
from dbn._engine.units import Side, check_facing, has_energy, size_of
from dbn._options import Pretraining, Tempering
from dbn._planning import defaults
from dbn._planning.arguments import PRETRAIN_NAMES, SHARED, Arguments, Options, Request
from dbn._planning.connections import choose_precision
from dbn._planning.defaults import Defaults, Shape
from dbn._training.state import State
from dbn._training.steps import Descent
from dbn._types import T

Rule = Callable[[int | None], Defaults]
"""Gives the defaults of a phase, from its batch size if that is set."""


@dataclass(frozen=True)
class Config:
    """How a model is built and trained, with nothing left to choose."""

    options: Options
    seed: int
    readings: tuple[str, ...]  # one for each column
    shapes: tuple[Shape, ...]  # of the hidden layers
    sampler: str | Tempering
    gibbs_steps: int
    centered: bool
    precision: str
    pretrain: Pretraining | None
    noise: Backprop
    early_stopping: bool
    filling: Descent
    pretraining: tuple[Descent, ...]  # one for each hidden layer
    descent: Descent  # of fine-tuning, or of an RBM
    linear_share: float

    @property
    def for_rbms(self) -> tuple[Descent, ...]:
        """The descent of each hidden layer as an RBM."""
        return (self.descent,) if self.options.kind == "rbm" else self.pretraining

    @property
    def maximises_likelihood(self) -> bool:
        """Whether it trains RBMs as density models, with persistent chains that can jump."""
        return _maximises_likelihood(self.options, self.sampler, self.shapes)


def _maximises_likelihood(options: Options, sampler: object, shapes: Sequence[Shape]) -> bool:
    return (
        options.models_density and sampler != "cd" and all(has_energy(*shape) for shape in shapes)
    )


def _or(asked: T | None, automatic: T) -> T:
    return automatic if asked is None else asked


def resolve_descent(asked: Request, rule: Rule) -> Descent:
    """Fill in what was not asked for. Later settings follow earlier ones, asked for or not."""
    auto = rule(asked.batch_size)
    optimizer = asked.optimizer or auto.optimizer
    momentum = _or(asked.momentum, defaults.momentum_for(optimizer, auto))
    rate, decay = auto.adaptive_rate, auto.adaptive_decay
    if optimizer == "sgd":
        rate, decay = auto.sgd_rate * (1 - momentum), auto.sgd_decay
    return Descent(
        n_epochs=_or(asked.n_epochs, auto.n_epochs),
        batch_size=auto.batch_size,
        learning_rate=_or(asked.learning_rate, rate),
        learning_rate_schedule=asked.learning_rate_schedule or auto.schedule,
        momentum=momentum,
        weight_decay=_or(asked.weight_decay, decay),
        optimizer=optimizer,
    )


def _hidden_sides(arguments: Arguments, state: State, dataset: Dataset) -> list[Side]:
    """Read `hidden` and the sizes, which must agree with any layers there are."""
    existing = [layer.hidden for layer in state.network.hidden]
    n_rows = dataset.expected(dataset.rows)
    unit, sizes = defaults.layers_for(arguments.predicts, state.images, n_rows)
    if state.inherited:
        unit, sizes = existing[0][0][0], tuple(side[0][1] for side in existing)
    sizes, units = arguments.sizes or sizes, list(arguments.hidden or [unit])
    if not arguments.hidden_is_listed:
        units *= len(sizes)
        if arguments.kind == "autoencoder":  # its code is linear, as were those that it outgrew
            codes = [index for index, side in enumerate(existing) if side[0][0] == "gaussian"]
            last = len(sizes) - 1
            units = ["gaussian" if i in (*codes, last) else name for i, name in enumerate(units)]
    if len(units) != len(sizes):
        raise ValueError(f"hidden names {len(units)} unit types for {len(sizes)} hidden layers.")
    sides: list[Side] = [(run,) for run in zip(units, sizes, strict=True)]
    may_grow = not (existing and dataset.streaming)
    if (sides[: len(existing)] if may_grow else sides) == existing:
        return sides
    if arguments.kind == "rbm":
        raise ValueError(
            "n_components and hidden cannot change while training continues. Fit afresh."
        )
    raise ValueError(
        "While training continues, hidden_layer_sizes and hidden cannot change; "
        "fit with warm_start=True can only add layers on top."
    )


def _shapes(arguments: Arguments, state: State, sides: list[Side]) -> tuple[Shape, ...]:
    below = [state.network.encoding.side, *sides[:-1]]
    if arguments.conditional:
        if len(sides) < 2 or 0 < state.inherited < len(sides):
            raise ValueError(
                "conditional=True needs at least two hidden layers, and cannot add more later."
            )
        below[-1] += state.network.target_side
    shapes = tuple(map(Shape, below, sides))
    for shape in shapes:
        check_facing(*shape)
    return shapes


def _by_layer(requests: tuple[Request, ...], depth: int) -> tuple[Request, ...]:
    if len(requests) not in (1, depth):
        raise ValueError(
            f"{' and '.join(PRETRAIN_NAMES)} and the like must be one value, or one for each of "
            f"the {depth} hidden layers; got {len(requests)}."
        )
    return requests * (depth // len(requests))


def _density_rule(
    arguments: Arguments,
    shapes: tuple[Shape, ...],
    index: int,
    asked: Request,
    dataset: Dataset,
) -> Rule:
    """Return the rule for a layer that is an RBM of the data, or of the layer below."""
    if not _maximises_likelihood(arguments, arguments.sampler, shapes):
        return partial(defaults.for_density, shapes[index], dataset.expected(dataset.rows))
    if dataset.streaming:
        asked = replace(asked, learning_rate_schedule="constant")
    return partial(
        defaults.for_likelihood,
        shapes[index],
        dataset.expected(dataset.rows),
        asked,
    )


def _pretraining(
    arguments: Arguments,
    shapes: tuple[Shape, ...],
    batch_size: int | None,
    state: State,
    dataset: Dataset,
) -> tuple[Descent, ...]:
    method, rows = (arguments.pretrain or Pretraining()).method, dataset.training
    n_rows = dataset.expected(rows if method == "supervised" else dataset.with_unlabelled(rows))
    descents = []
    for index, asked in enumerate(_by_layer(arguments.pretraining, len(shapes))):
        rule: Rule = partial(defaults.for_pretraining, shapes[index], method, n_rows)
        if arguments.models_density:
            rule = _density_rule(arguments, shapes, index, asked, dataset)
        asked = replace(asked, batch_size=asked.batch_size or batch_size)
        descents.append(resolve_descent(asked, rule))
    if not (arguments.simultaneous or dataset.streaming):
        return tuple(descents)
    first = state.inherited % len(shapes)  # of the layers that are trained together
    return (descents[first + defaults.least_stable(shapes[first:])],) * len(shapes)


def _up_down(
    arguments: Arguments,
    shapes: tuple[Shape, ...],
    pretraining: Sequence[Descent],
    dataset: Dataset,
) -> Descent:
    """Go on as the least stable layer was pretrained, in all that was not asked for."""
    index = defaults.least_stable(shapes)
    asked = _by_layer(arguments.descent, len(shapes))[index]
    shared = {name: _or(getattr(asked, name), getattr(pretraining[index], name)) for name in SHARED}
    asked = replace(asked, **shared)
    for_rbm = _density_rule(arguments, shapes, index, asked, dataset)
    return resolve_descent(asked, lambda batch_size: defaults.for_up_down(for_rbm(batch_size)))


def can_blend(shapes: Sequence[Shape], n_outputs: int) -> bool:
    """Tell whether the layers are rectifiers that can spare two for each output."""
    return all(s.is_rectified and size_of(s.hidden) >= 3 * 2 * n_outputs for s in shapes)


def resolve(arguments: Arguments, state: State, dataset: Dataset) -> Config:
    """Choose whatever the arguments leave open, from the data's size and kind. Changes nothing."""
    network, n_rows = state.network, dataset.expected(dataset.training)
    shapes = _shapes(arguments, state, _hidden_sides(arguments, state, dataset))
    linear_share = 0.0 if dataset.streaming else arguments.linear_share or 0.0
    if linear_share and not can_blend(shapes, dataset.supervision.size):
        raise ValueError(
            "linear_share needs relu hidden layers, each of at least six units for each output."
        )
    if arguments.kind == "dbn":
        pretraining = _pretraining(arguments, shapes, None, state, dataset)
        descent = _up_down(arguments, shapes, pretraining, dataset)
    else:
        rule = _density_rule(arguments, shapes, 0, arguments.descent[0], dataset)
        if arguments.kind == "autoencoder":
            rule = partial(defaults.for_unrolled, shapes, n_rows)
        elif arguments.predicts:
            layers = [*shapes, Shape(shapes[-1].hidden, network.target_side)]
            rule = partial(defaults.for_fine_tuning, layers, n_rows, state.images, linear_share)
        descent = resolve_descent(arguments.descent[0], rule)
        # Pretraining has its own automatic batch size, and follows any other that is asked for.
        batch_size = None if descent.batch_size == rule(None).batch_size else descent.batch_size
        pretraining = _pretraining(arguments, shapes, batch_size, state, dataset)
    filler = defaults.filler_for(network.encoding.side)
    all_rows = dataset.expected(dataset.with_unlabelled(dataset.training))
    by_likelihood = _maximises_likelihood(arguments, arguments.sampler, shapes)
    pretrain = arguments.pretrain
    if pretrain and pretrain.propagation == "auto":
        pretrain = replace(pretrain, propagation="sample" if by_likelihood else "mean")
    return Config(
        sampler=arguments.sampler or ("pcd" if by_likelihood else "cd"),
        gibbs_steps=arguments.gibbs_steps
        or (defaults.gibbs_steps_for(shapes) if by_likelihood else 1),
        centered=_or(arguments.centered, by_likelihood),
        precision=arguments.precision
        or choose_precision(shapes, [*pretraining, descent], state, dataset),
        pretrain=pretrain,
        early_stopping=dataset.validation is not None,
        options=arguments,
        seed=state.seed,
        readings=tuple(network.encoding.readings),
        shapes=shapes,
        noise=Backprop(
            arguments.dropout or 0.0,
            _or(arguments.input_dropout, defaults.input_dropout_for(state.images)),
            arguments.label_smoothing,
        ),
        filling=resolve_descent(Request(), partial(defaults.for_density, filler, all_rows)),
        pretraining=pretraining,
        descent=descent,
        linear_share=linear_share,
    )
