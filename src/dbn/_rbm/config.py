"""Gives each of an RBM's settings a value."""

import math

from dbn._backend import UNITS, Regularizer
from dbn._checks import is_auto, resolve
from dbn._data import Dataset, Encoding
from dbn._options import Penalty, Pretraining
from dbn._training import State, read_given
from dbn._types import Array

from .defaults import for_density
from .density import maximises_likelihood, with_early_stopping
from .settings import RBMSettings
from .stack import StackConfig, stack_choices, stack_shapes

ACTIVITY_COST = 5.0
MIN_UNITS_FOR_L1 = 16  # it can hold a new unit's weights at zero, so there must be some to spare


def _by_unit(mask: Array, encoding: Encoding, n_hidden: int) -> Array:
    if mask.shape == (n_hidden, encoding.n_columns):
        return mask.T[encoding.column]
    if mask.shape != (n_hidden, len(encoding.column)):
        raise ValueError(
            f"mask has shape {mask.shape}. It needs a row for each of the {n_hidden} hidden units "
            f"and a column for each of X's {encoding.n_columns}, or the shape of components_."
        )
    return mask.T


def _regularizer(settings: RBMSettings, penalty: Penalty, encoding: Encoding) -> Regularizer | None:
    if penalty == Penalty() and settings.mask is None:
        return None
    activity, (low, high, *_) = penalty.activity, UNITS[settings.hidden]
    if activity is not None and not low < activity < high:
        raise ValueError(
            f"Penalty's activity must lie between {low:g} and {high:g} for {settings.hidden} units."
        )
    mask = None
    if settings.mask is not None:
        mask = _by_unit(settings.mask, encoding, settings.n_components)
    cost = 0.0 if activity is None else ACTIVITY_COST
    return Regularizer(
        float(penalty.l1), float(penalty.l1_squared), float(activity or 0), cost, mask
    )


def resolve_defaults(settings: RBMSettings, state: State, dataset: Dataset) -> StackConfig:
    """Choose whatever the arguments leave open, from the data's size and kind."""
    given = read_given(vars(settings))
    shapes = stack_shapes([(settings.hidden, settings.n_components)], state, dataset)
    by_likelihood = maximises_likelihood(settings, shapes)

    # This L1 holds at zero only weights whose gradient is about the rows' own noise. Where few
    # columns bear on each other it gains up to a nat. A stronger one takes the decay's place.
    n_rows = dataset.n_expected
    slight_l1 = min(0.025 / math.sqrt(n_rows), 3 / n_rows)
    penalty = resolve(settings.penalty, None) or Penalty()
    is_strong = penalty.l1_squared > 0 or penalty.l1 > 2 * slight_l1
    if is_strong:
        given.setdefault("weight_decay", 0.0)
    tuning = for_density(dataset, by_likelihood, shapes[0], given).resolve(given)
    is_regularised = tuning.optimizer == "adam" and tuning.weight_decay and not dataset.streaming
    has_spare_bits = settings.hidden == "bernoulli" and settings.n_components >= MIN_UNITS_FOR_L1
    if is_auto(settings.penalty) and by_likelihood and is_regularised and has_spare_bits:
        penalty = Penalty(l1=slight_l1)

    choices = stack_choices(
        settings,
        state,
        dataset,
        shapes,
        Pretraining(),
        [tuning],
        models_density=True,
        by_likelihood=by_likelihood,
    )
    config = StackConfig(
        **choices,
        penalty=None if penalty == Penalty() else penalty,
        regularizer=_regularizer(settings, penalty, state.encoding),
        sparse_features=is_strong or penalty.activity is not None,
    )
    return with_early_stopping(config, settings, [given], dataset)
