"""Plans fine-tuning that asks for the same answer near each row, labelled or not."""

import math
from dataclasses import replace

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs, sums_by
from dbn._engine.settings import Adversarial, Backprop
from dbn._engine.units import size_of
from dbn._planning.arguments import USUAL_CONSISTENCY, Arguments
from dbn._planning.defaults import Defaults
from dbn._training.state import State
from dbn._training.steps import Phase

SPACED_ROWS = 1000
LEAST_LABELLED_SHARE = 0.15  # of the unlabelled rows' number, to which labelled ones are repeated
BATCH, STEPS, MOST_EPOCHS = 200, 5000, 60


def choose_consistency(arguments: Arguments, state: State, dataset: Dataset) -> float:
    """Resolve `consistency`: on for images with unlabelled rows, where it can apply."""
    is_plain = not (arguments.dropout or arguments.continuation or state.n_members > 1)
    can_apply = is_plain and state.network.loss.settings == Backprop()
    if arguments.consistency and not can_apply:
        raise ValueError(
            "consistency needs one label a row or squared error, and n_members=1, with no dropout "
            "or continuation."
        )
    if arguments.consistency is not None:
        return arguments.consistency
    is_classifier = arguments.kind == "classifier"
    suits = can_apply and is_classifier and state.images and not dataset.streaming
    return USUAL_CONSISTENCY if suits and dataset.has_unlabelled else 0.0


def epoch_rows(dataset: Dataset) -> np.ndarray:
    """Return the unlabelled rows, and the labelled ones often enough to be in every batch."""
    n_labelled = dataset.total(dataset.training)
    n_unlabelled = dataset.total(dataset.with_unlabelled(dataset.training)) - n_labelled
    repeats = max(1, round(LEAST_LABELLED_SHARE * n_unlabelled / n_labelled))
    return dataset.with_unlabelled(np.tile(dataset.training, repeats))


def for_consistency(usual: Defaults, dataset: Dataset, batch_size: int | None) -> Defaults:
    """Fine-tune on those rows."""
    n_rows = dataset.total(epoch_rows(dataset))
    batch_size = batch_size or int(np.clip(n_rows / 16, 8, BATCH))
    n_epochs = int(np.clip(math.ceil(STEPS * batch_size / n_rows), 2, MOST_EPOCHS))
    return usual._replace(batch_size=batch_size, n_epochs=n_epochs)


def _spacing(state: State, dataset: Dataset) -> float:
    """Return the median distance from one of some rows to the nearest that differs, in units."""
    encoding, ranks = state.network.encoding, dataset.ranks
    rows = spread_over(
        dataset.with_unlabelled(np.unique(dataset.training)), SPACED_ROWS // ranks.size
    )
    own = outputs(dataset.data(encoding), [], size_of(encoding.side), rows=rows)
    units = np.nan_to_num(np.vstack(ranks.gather(own)) - encoding.means)
    products = sums_by(units.T, units.T)
    lengths = np.diag(products)
    squares = lengths + lengths[:, None] - 2 * products
    nearest = np.where(squares > 1e-5 * lengths.mean(), squares, np.inf).min(axis=1)
    return math.sqrt(np.median(nearest)) if np.isfinite(nearest).all() else 0.0


def made_consistent(phase: Phase, consistency: float, state: State, dataset: Dataset) -> Phase:
    """Return a phase of backpropagation as one of adversarial training."""
    *feed, last = phase.stages
    if not (consistency and isinstance(noise := last.objective, Backprop)):
        return phase
    radius = consistency * _spacing(state, dataset)
    objective = Adversarial(radius, noise.input_dropout, noise.label_smoothing)
    return replace(
        phase, stages=[*feed, last._replace(objective=objective)], rows=epoch_rows(dataset)
    )
