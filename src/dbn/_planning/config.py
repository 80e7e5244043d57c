"""Gives every setting a value."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dbn._data.dataset import Dataset
from dbn._engine.settings import Backprop
from dbn._engine.units import Side, check_facing
from dbn._options import Pretraining
from dbn._planning import defaults
from dbn._planning.arguments import Arguments, Options, Request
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
    shapes: tuple[Shape, ...]  # of the hidden layers
    noise: Backprop
    filling: Descent
    pretraining: tuple[Descent, ...]  # one for each hidden layer
    descent: Descent  # of fine-tuning, or of an RBM
    linear_share: float


def _or(asked: T | None, automatic: T) -> T:
    return automatic if asked is None else asked


def resolve_descent(asked: Request, rule: Rule) -> Descent:
    """Fill in what was not asked for. Later settings follow earlier ones, asked for or not."""
    auto = rule(asked.batch_size)
    optimizer = asked.optimizer or auto.optimizer
    momentum = _or(asked.momentum, defaults.momentum_for(optimizer, auto.batch_size))
    rate, decay = auto.adaptive_rate, auto.adaptive_decay
    if optimizer == "sgd":
        rate, decay = auto.sgd_rate * (1 - momentum), auto.sgd_decay
    return Descent(
        n_epochs=_or(asked.n_epochs, auto.n_epochs),
        batch_size=auto.batch_size,
        learning_rate=_or(asked.learning_rate, rate),
        learning_rate_schedule=asked.learning_rate_schedule or "linear",
        momentum=momentum,
        weight_decay=_or(asked.weight_decay, decay),
        optimizer=optimizer,
    )


def _hidden_sides(arguments: Arguments, state: State, dataset: Dataset, images: bool) -> list[Side]:
    """Read `hidden` and the sizes, which must agree with any layers there are."""
    existing = [layer.hidden for layer in state.network.hidden]
    unit, sizes = defaults.layers_for(arguments.predicts, images, dataset.expected(dataset.rows))
    if state.inherited:
        unit, sizes = existing[0][0][0], tuple(side[0][1] for side in existing)
    sizes, units = arguments.sizes or sizes, list(arguments.hidden or [unit])
    if not arguments.hidden_is_listed:
        units *= len(sizes)
        if arguments.kind == "autoencoder":
            units[-1] = "gaussian"  # the code is linear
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


def _pretraining(
    arguments: Arguments, shapes: tuple[Shape, ...], inherited: int, dataset: Dataset
) -> tuple[Descent, ...]:
    method, rows = (arguments.pretrain or Pretraining()).method, dataset.training
    n_rows = dataset.expected(rows if method == "supervised" else dataset.with_unlabelled(rows))

    def descent_for(shape: Shape) -> Descent:
        rule: Rule = partial(defaults.for_pretraining, shape, method, n_rows)
        if arguments.kind == "dbn" and method == "rbm":
            rule = partial(defaults.for_density, shape, n_rows)
        return resolve_descent(arguments.pretraining[0], rule)

    if arguments.simultaneous or dataset.streaming:
        return (descent_for(defaults.least_stable(shapes[inherited:] or shapes)),) * len(shapes)
    return tuple(map(descent_for, shapes))


def resolve(
    arguments: Arguments,
    state: State,
    dataset: Dataset,
    images: bool,
    linear_share: float = 0.0,
    effort: float = 1.0,
) -> Config:
    """Choose whatever the arguments leave open, from the data's size and kind. Changes nothing."""
    network, n_rows = state.network, dataset.expected(dataset.training)
    shapes = _shapes(arguments, state, _hidden_sides(arguments, state, dataset, images))
    rule: Rule
    if arguments.kind == "rbm":
        rule = partial(defaults.for_density, shapes[0], n_rows)
    elif arguments.kind == "dbn":
        rule = partial(defaults.for_up_down, shapes, n_rows)
    elif arguments.kind == "autoencoder":
        rule = partial(defaults.for_unrolled, shapes, n_rows)
    else:
        output = Shape(shapes[-1].hidden, network.target_side)
        rule = partial(defaults.for_fine_tuning, [*shapes, output], n_rows, images, effort)
    dropout, input_dropout = defaults.dropouts_for(images)
    filler = defaults.filler_for(network.encoding.side)
    all_rows = dataset.expected(dataset.with_unlabelled(dataset.training))
    return Config(
        options=arguments,
        shapes=shapes,
        noise=Backprop(
            _or(arguments.dropout, dropout),
            _or(arguments.input_dropout, input_dropout),
            arguments.label_smoothing,
        ),
        filling=resolve_descent(Request(), partial(defaults.for_density, filler, all_rows)),
        pretraining=_pretraining(arguments, shapes, state.inherited, dataset),
        descent=resolve_descent(arguments.descent, rule),
        linear_share=linear_share,
    )
