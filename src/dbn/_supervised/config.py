"""Gives each of a predictor's settings a value."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from dbn._backend import Backprop, Parallelism, Shape, Shapes, read_parallelism
from dbn._checks import is_auto, resolve
from dbn._data import Dataset, Fold
from dbn._options import AdaptiveDecay, Curriculum, NormContinuation
from dbn._rbm import (
    StackConfig,
    for_pretraining,
    given_for_pretraining,
    hidden_units,
    read_pretrain,
    resolve_pretraining,
    stack_choices,
    stack_shapes,
)
from dbn._training import Defaults, Given, OptimizerSettings, State, read_given
from dbn._types import Tree

from .consistency import for_consistency, resolve_consistency
from .defaults import (
    default_layers,
    default_smoothing,
    for_fine_tuning,
    for_members,
    for_workers,
    with_learned_scales,
)
from .ensemble import folds_of
from .inputs import MIN_ROWS_FOR_ENSEMBLE
from .linear import has_room_to_skip
from .members import shapes_of_a_member
from .settings import PredictorSettings, read_continuation

MIN_CALIBRATED_IMAGES = 2000  # with fewer, the rows held out would cost accuracy
MIN_ROWS_FOR_A_WORKER = 3000  # with fewer, all the workers together make too few updates to learn


@dataclass(frozen=True, kw_only=True)
class PredictorConfig(StackConfig):
    """Its `tuning` is by backpropagation."""

    objective: Backprop
    consistency: float
    propagation: bool  # some of the rows have their labels from the graph
    linear_share: float | None  # None is found by an ensemble's held-out rows, once it is trained
    reserves_skip: bool  # some units are kept for a skip connection
    searches_linear_share: bool  # a trial fit should find it first
    folds: list[Fold]  # the rows of each member of an ensemble
    validation_fraction: float
    patience: int | None
    continuation: Curriculum | NormContinuation | None

    def as_arguments(self) -> Tree:
        found = {"linear_share": self.linear_share or 0.0, "n_members": len(self.folds) or 1}
        return super().as_arguments() | vars(self.objective) | found


def _members_in(state: State) -> int:
    """Count the members that train apart. Once joined, they go on as one network."""
    return 1 if state.inherited else state.n_members


def _validation_fraction(settings: PredictorSettings, state: State, dataset: Dataset) -> float:
    """Images only have to set one temperature, which takes few of them."""
    for_images = min(0.05, 1000 / dataset.n_rows)
    return resolve(settings.validation_fraction, for_images if state.images else 0.1)


def hold_out_rows(settings: PredictorSettings, state: State, dataset: Dataset) -> Dataset:
    """Set rows aside for one network that would overfit, or whose labels will be smoothed."""
    if dataset.streaming or dataset.given_validation or _members_in(state) > 1:
        return dataset
    n_rows = min(dataset.ranks.gather(len(pd.unique(dataset.rows))))
    # An ensemble that trains on has lost its members' held-out rows and learned scales.
    needs_rows = dataset.profile.is_wide_and_sparse or state.n_members > 1
    if state.images and dataset.supervision.labels is not None:
        needs_rows = n_rows >= MIN_CALIBRATED_IMAGES and not resolve(settings.consistency, 0)
    # With more rows than outputs on every rank, each has one to spare.
    can_spare = n_rows > max(MIN_ROWS_FOR_ENSEMBLE, dataset.supervision.size)
    if resolve(settings.early_stopping, needs_rows and can_spare and is_auto(settings.n_epochs)):
        return dataset.holding_out(_validation_fraction(settings, state, dataset), state.seed)
    return dataset


def _refuse_conflicts(settings: PredictorSettings, state: State, dataset: Dataset) -> None:
    if settings.pretrain is None and settings.partial_supervision:
        raise ValueError("partial_supervision applies to pretraining, and pretrain is None.")
    if resolve(settings.n_members, 1) > 1 and settings.continuation:
        raise ValueError("continuation needs n_members=1.")
    if dataset.streaming and (settings.early_stopping is True or settings.continuation):
        raise ValueError("early_stopping and continuation need a whole fit, not partial_fit.")
    if settings.missing == "indicate" and not state.encoding.fills:
        raise ValueError("This model was trained without missing='indicate'. Fit it again.")


def _parallelism(settings: PredictorSettings, n_rows: int) -> Parallelism:
    """Use no more token workers than the rows bear, unless their period is given."""
    parallelism = read_parallelism(settings.parallel, settings.n_jobs)
    if not parallelism.has_untuned_token or getattr(settings.parallel, "period", None):
        return parallelism
    n_jobs = min(parallelism.n_jobs, max(2, n_rows // MIN_ROWS_FOR_A_WORKER))
    return parallelism._replace(n_jobs=n_jobs)


def _objective(
    settings: PredictorSettings, state: State, dataset: Dataset, consistency: float
) -> Backprop:
    network, is_ensemble = state.network, _members_in(state) > 1
    input_dropout = 0.2 if state.images else 0.0  # a table's columns are too few to spare any
    smoothing = default_smoothing(state, dataset, is_ensemble)
    if consistency and dataset.has_unlabelled:  # which are their own targets, and would wear away
        input_dropout = smoothing = 0.0
    smoothing = resolve(vars(settings).get("label_smoothing", 0.0), smoothing)
    if smoothing and network.loss.name == "multilabel":
        raise ValueError("label_smoothing does not apply to a multi-label y.")
    objective = replace(
        network.loss.settings,
        dropout=resolve(settings.dropout, 0.0),
        input_dropout=resolve(settings.input_dropout, input_dropout),
        label_smoothing=smoothing,
    )
    if is_ensemble:
        return with_learned_scales(objective, network, dataset.n_expected)
    return objective


def _fine_tuning_defaults(
    shapes: Shapes,
    linear_share: float,
    consistency: float,
    state: State,
    dataset: Dataset,
    given: Given,
) -> Defaults:
    layers = [*shapes, Shape(shapes[-1].hidden, state.network.target_units)]
    n_rows = dataset.expected(dataset.training)
    usual = for_fine_tuning(layers, n_rows, state.images, linear_share, given)
    if consistency and not dataset.streaming:
        return for_consistency(usual, dataset, given)
    if _members_in(state) > 1 and not state.images:
        return for_members(layers, usual, n_rows)
    if dataset.profile.is_wide_and_sparse and dataset.held_out is not None:
        # At the usual rate, the best weights would come and go within the first epoch.
        return usual._replace(adaptive_rate=usual.adaptive_rate / 10)
    # Joined members have that many more weights into each unit, which Adam moves alike.
    return usual._replace(adaptive_rate=usual.adaptive_rate / state.n_members**2)


def _pretraining(
    settings: PredictorSettings,
    shapes: Shapes,
    given: list[Given],
    parallelism: Parallelism,
    state: State,
    dataset: Dataset,
) -> list[OptimizerSettings]:
    # Neither of these gains by pretraining, even with unlabelled rows.
    if dataset.profile.is_wide_and_sparse or _members_in(state) > 1:
        given = [{"n_epochs": 0} | each for each in given]
    usual = partial(for_pretraining, dataset, read_pretrain(settings.pretrain))

    def for_layer(shape: Shape, given: Given) -> Defaults:
        return for_workers(partial(usual, shape), given, parallelism)

    return resolve_pretraining(settings, shapes, given, for_layer, state, dataset)


def resolve_defaults(
    settings: PredictorSettings, state: State, dataset: Dataset
) -> PredictorConfig:
    """Choose whatever the arguments leave open, from the data's size and kind."""
    _refuse_conflicts(settings, state, dataset)
    n_members, n_outputs = _members_in(state), dataset.supervision.size
    consistency = resolve_consistency(settings, state)
    hidden = hidden_units(settings, state, *default_layers(state, dataset, consistency))
    shapes = stack_shapes(hidden, state, dataset)
    linear_share = 0.0 if dataset.streaming else resolve(settings.linear_share, 0.0)
    if linear_share and not has_room_to_skip(shapes, n_outputs):
        raise ValueError(
            "linear_share needs relu hidden layers, each of at least six units for each output."
        )
    parts = shapes_of_a_member(shapes, n_members)

    parallelism = _parallelism(settings, dataset.expected(dataset.training))

    is_adaptive = isinstance(settings.weight_decay, AdaptiveDecay)
    given = read_given(vars(settings) | ({"weight_decay": "auto"} if is_adaptive else {}))
    if is_adaptive:
        given["weight_decay"] = settings.weight_decay
    for_tuning = partial(_fine_tuning_defaults, parts, linear_share, consistency, state, dataset)
    tuning = for_workers(for_tuning, given, parallelism).resolve(given)
    by_layer = given_for_pretraining(settings, len(shapes))
    phases = [*_pretraining(settings, parts, by_layer, parallelism, state, dataset), tuning]

    # One grid for a whole batch can harm a regressor, and an ensemble, whose inputs have learned
    # scales. A stream's later rows may lie far outside the scale that its first ones set.
    is_one_classifier = state.network.classes is not None and state.n_members == 1
    is_rectified = all(shape.hidden_type == "relu" for shape in shapes)
    bears_rounding = is_one_classifier and is_rectified and not dataset.streaming
    pretrain = read_pretrain(settings.pretrain)
    choices = stack_choices(
        settings, state, dataset, shapes, pretrain, phases, bears_rounding=bears_rounding
    )
    choices["parallelism"] = parallelism
    # Without centring, the stale updates of token workers saturate the units.
    if parallelism.has_untuned_token and any(each.get("optimizer") == "sgd" for each in by_layer):
        choices["centered"] = resolve(settings.centered, True)

    validation_fraction = _validation_fraction(settings, state, dataset)
    folds = folds_of(dataset, n_members, validation_fraction, state.seed)
    stops = resolve(settings.early_stopping, dataset.held_out is not None)
    can_skip = has_room_to_skip(parts, n_outputs)
    is_open = is_auto(settings.linear_share) and can_skip and tuning.n_epochs > 0
    if folds:
        can_validate = len(folds[0].held_out) > 0 and tuning.n_epochs > 0
        stops = can_validate and resolve(settings.early_stopping, stops or "n_epochs" not in given)
        is_open = is_open and can_validate
    # Early stopping promises the weights of its best epoch, which a linear model would change.
    is_table = not (state.images or dataset.profile.is_wide_and_sparse)
    is_plain = not (state.inherited or dataset.streaming or folds or stops or consistency)
    return PredictorConfig(
        **choices,
        early_stopping=stops,
        partial_supervision=settings.partial_supervision,
        objective=_objective(settings, state, dataset, consistency),
        consistency=consistency,
        propagation=bool(resolve(vars(settings).get("propagation"), False)),
        linear_share=None if folds and is_open else linear_share,
        reserves_skip=linear_share > 0 or (can_skip and n_members > 1),
        searches_linear_share=is_open and is_table and is_plain,
        folds=folds,
        validation_fraction=validation_fraction,
        patience=settings.n_iter_no_change if stops else None,
        continuation=read_continuation(settings.continuation),
    )
