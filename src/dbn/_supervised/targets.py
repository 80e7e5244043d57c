"""Real and multi-label targets, checked and coded for the core."""

import numpy as np
from scipy.special import entr
from sklearn.utils import check_array

from dbn._backend import statistics
from dbn._checks import choice, listed, real
from dbn._data import (
    Loss,
    Profile,
    Summary,
    Supervision,
    Table,
    require_target,
    subsample,
    summarise,
)
from dbn._types import Array, ArrayLike

SAMPLED_ROWS = 2000


def read_loss(loss: object, quantile: ArrayLike) -> Loss:
    """Read a regressor's `loss` and `quantile`."""
    name = choice("loss", loss, ("squared_error", "absolute_error", "poisson", "quantile"))
    if (name == "quantile") != (quantile is not None):
        raise ValueError(
            "loss='quantile' and quantile go together, as in quantile=0.9 or quantile=[0.05, 0.95]."
        )
    if name != "quantile":
        return Loss() if name == "squared_error" else Loss(name, (0.5,) * (name != "poisson"))
    quantiles = tuple(real("quantile", each, 0, 1, "()") for each in listed(quantile))
    if not quantiles or (np.diff(quantiles) <= 0).any():
        raise ValueError(f"quantile must be a number, or a list that rises; got {quantile!r}.")
    return Loss(name, quantiles, listed=np.ndim(quantile) > 0)


def read_real_targets(y: ArrayLike, owner: str) -> Array:
    """Return one real target, or one row of them, for each row."""
    given = require_target(y, owner)
    targets = check_array(
        given.astype(object) if given.dtype.kind in "US" else given,
        dtype=float,
        ensure_2d=False,
        input_name="y",
    )
    if not np.abs(targets).max() < 1e150:
        raise ValueError("y contains NaN, infinity or a value too large. Remove those rows.")
    return targets


def by_indicators(y: Array, weights: Array | None, profile: Profile) -> Supervision:
    """Take each column of 0s and 1s as a label of its own."""
    means, size = _summary(y.astype(float), profile).mean.clip(0, 1), y.shape[1]
    return Supervision(
        weights,
        size,
        classes=np.arange(size),
        targets=y.astype(np.float32, order="C"),
        loss_range=(0, float(entr([means, 1 - means]).sum())),
        loss=Loss("multilabel"),
    )


def _summary(columns: Array, profile: Profile) -> Summary:
    return summarise([(Table(columns, None, {}, {}), profile.rows)], False, profile.ranks)


def by_value(
    y: Array,
    loss: Loss,
    scaling: Array | None,
    streaming: bool,
    weights: Array | None,
    profile: Profile,
) -> Supervision:
    """Standardise real targets, by the `scaling` that a model already has or else by their own."""
    if loss.name == "poisson" and y.min() < 0:
        raise ValueError(f"loss='poisson' needs targets of 0 or more, and y holds {y.min():g}.")
    if loss.listed:
        y = np.repeat(y[..., None], len(loss.quantiles), axis=-1)
    columns, rows = y.reshape(len(y), -1), subsample(profile.rows, SAMPLED_ROWS)
    if scaling is None:
        summary, cells = _summary(columns, profile), profile.ranks.stack(columns[rows])
        # A constant target is predicted as it is, unless more of a stream is still to come.
        scaling = statistics.target_scaling(summary, cells, loss, streaming).reshape(
            2, *y.shape[1:]
        )
    offset, scale = scaling.reshape(2, -1)
    if (size := offset.size) != columns.shape[1]:
        raise ValueError(f"y has {columns.shape[1]} targets, but the model has {size}.")
    scaled = ((columns - offset) / np.where(scale > 0, scale, 1)).astype(np.float32, order="C")
    given = Supervision(weights, size, targets=scaled, scaling=scaling, loss=loss)
    sample = given.of(rows, profile.ranks.stack)
    return given._replace(loss_range=statistics.loss_range(sample))
