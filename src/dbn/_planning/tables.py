"""What "auto" means for a predictor on a table: an ensemble, sized by the work that it takes."""

import math
from collections.abc import Sequence

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.encoding import Encoding
from dbn._engine.job import RAMP, WAVE
from dbn._options import AdaptiveDecay
from dbn._planning.arguments import Arguments
from dbn._planning.defaults import Defaults, Shape, layers_for

LEAST_ROWS = 100
MEMBERS, WIDTH, EPOCHS, RATE, DECAY, BATCH = 4, 64, 30, 0.01, 4, 128
SCALE_GAIN = 12.0
RAMP_SCALES = (0.5,)


def _members_for(arguments: Arguments, dataset: Dataset) -> int:
    if arguments.n_members:
        return arguments.n_members
    is_plain = arguments.continuation is not None or dataset.total(dataset.rows) < LEAST_ROWS
    return 1 if is_plain else MEMBERS


def sizes_for(arguments: Arguments, dataset: Dataset) -> tuple[int, ...]:
    """Return the hidden layers' sizes, with all the members' units."""
    count, n_rows = _members_for(arguments, dataset), dataset.expected(dataset.rows)
    if count == 1:
        return layers_for(True, False, n_rows)[1]
    return (count * WIDTH,) * 2


def is_left_to_us(arguments: Arguments, dataset: Dataset) -> bool:
    """Tell whether the network is the automatic one. One that is described is built as it is."""
    if not arguments.predicts or dataset.streaming or dataset.profile.is_wide_and_sparse:
        return False
    is_rectified = set(arguments.hidden or ["relu"]) == {"relu"}
    return is_rectified and arguments.sizes in (None, sizes_for(arguments, dataset))


def members_for(arguments: Arguments, dataset: Dataset, images: bool) -> int:
    """Resolve `n_members` for a new model."""
    if images or not is_left_to_us(arguments, dataset):
        return 1 if dataset.streaming else arguments.n_members or 1
    return _members_for(arguments, dataset)


def for_members(
    shapes: Sequence[Shape], usual: Defaults, n_rows: int, batch_size: int | None
) -> Defaults:
    """Fine-tune the members of an ensemble, each of these shapes."""
    return usual._replace(
        batch_size=batch_size or min(BATCH, usual.batch_size),
        n_epochs=EPOCHS,
        adaptive_rate=RATE,
        adaptive_decay=AdaptiveDecay(DECAY * min(2, math.sqrt(3000 / n_rows))),
    )


def scale_groups(encoding: Encoding) -> tuple[float, ...]:
    """Return a number for each unit, the same for those of one piece of one column."""
    changes = (np.diff(encoding.column) != 0) | (np.diff(encoding.kind) != 0)
    return (0, *np.cumsum(changes).tolist())


def first_scales(encoding: Encoding, count: int) -> list[np.ndarray]:
    """Return the scale that each unit starts with, for each member."""
    is_fine = np.isin(encoding.kind, (RAMP, WAVE))
    return [np.where(is_fine, scale, 1.0) for scale in np.resize(RAMP_SCALES, count)]
