"""Fine-tuning that asks for the same answer near each row, labelled or not."""

import math

import numpy as np

from dbn._backend import Backprop, statistics
from dbn._checks import resolve
from dbn._data import Dataset
from dbn._training import Defaults, Given, State, clip
from dbn._types import Array

from .settings import PredictorSettings

SPACED_ROWS = 1000

USUAL_CONSISTENCY = 0.3
MIN_LABELLED_FRACTION = 0.15  # of the unlabelled rows' number, to which labelled ones are repeated
BATCH, UPDATES, MAX_EPOCHS = 200, 5000, 60


def _can_apply(settings: PredictorSettings, state: State) -> bool:
    """Resolve `consistency`: on for a classifier of images with unlabelled rows."""
    is_plain = not (resolve(settings.dropout, 0) or settings.continuation or state.n_members > 1)
    return is_plain and state.network.loss.settings == Backprop()


def suits_consistency(settings: PredictorSettings, state: State) -> bool:
    """Tell whether it is worth a trial. On tables it gains nothing."""
    return state.images and _can_apply(settings, state)


def resolve_consistency(settings: PredictorSettings, state: State) -> float:
    """Resolve `consistency`, which is off unless it was given or won its trial."""
    consistency = resolve(settings.consistency, 0.0)
    if consistency and not _can_apply(settings, state):
        raise ValueError(
            "consistency needs one label a row or squared error, and n_members=1, with no dropout "
            "or continuation."
        )
    return consistency


def consistency_rows(dataset: Dataset) -> Array:
    """Return the unlabelled rows, and the labelled ones often enough to be in every batch."""
    n_labelled = dataset.total(dataset.training)
    n_unlabelled = dataset.total(dataset.with_unlabelled(dataset.training)) - n_labelled
    repeats = max(1, round(MIN_LABELLED_FRACTION * n_unlabelled / n_labelled))
    return dataset.with_unlabelled(np.tile(dataset.training, repeats))


def for_consistency(usual: Defaults, dataset: Dataset, given: Given) -> Defaults:
    """Fine-tune on those rows."""
    n_rows = dataset.total(consistency_rows(dataset))
    batch_size = given.get("batch_size", clip(n_rows / 16, 8, BATCH))
    n_epochs = clip(math.ceil(UPDATES * batch_size / n_rows), 2, MAX_EPOCHS)
    return usual._replace(batch_size=batch_size, n_epochs=n_epochs)


def nearest_distance(state: State, dataset: Dataset) -> float:
    """Return the median distance from one of some rows to the nearest that differs, in units."""
    rows = dataset.some(dataset.with_unlabelled(np.unique(dataset.training)), SPACED_ROWS)
    units = dataset.units(state.encoding, rows) - state.encoding.means
    return statistics.nearest_distance(np.nan_to_num(units).T)
