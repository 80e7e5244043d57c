"""Decides which heavy-tailed columns a regressor may extrapolate along."""

import numpy as np

from dbn._engine.job import Data, Recipe, outputs
from dbn._planning.trials import Trials, trial_rows

LEAST_ROWS = 10
STANDARD_ERRORS = 3
RIDGE = 1e-3  # keeps the solve stable, and no more


def unfollowed_tails(trials: Trials) -> list[int]:
    """Return the columns with a compressed twin whose linear unit no target clearly follows.

    Left in, that unit would turn one new row from far out in the tail into a wild prediction.
    """
    dataset, encoding = trials.dataset, trials.network.encoding
    linear, compressed = encoding.twins
    if not len(linear):
        return []
    rows = trial_rows(dataset)
    if dataset.profile.allow_nan:  # a gap in a far tail would swamp the errors
        rows = rows[~np.isnan(dataset.profile.table.dense(rows)).any(axis=1)]
    if not all(dataset.ranks.gather(len(rows))) or dataset.total(rows) < LEAST_ROWS:
        return []
    fit, twins = trials.linear(rows), np.concatenate([linear, compressed])
    errors = np.asarray(dataset.supervision.targets)[rows] - trials.predict([fit], rows)
    recipe = Recipe(
        *(part[twins] for part in (encoding.offset, encoding.scale, encoding.column, encoding.kind))
    )
    units = outputs(Data(dataset.profile.table.values, recipe), [], len(twins), rows=rows)
    # A far-out row keeps gradient descent from settling, so solve for these weights exactly.
    joined = np.column_stack([units, np.ones(len(rows)), errors])
    products, size = np.sum(dataset.ranks.gather(joined.T @ joined), axis=0), len(twins) + 1
    inverse = np.linalg.inv(products[:size, :size] + RIDGE * np.eye(size))
    changes = inverse @ products[:size, size:]
    squares = np.diag(products)[size:] - (changes * products[:size, size:]).sum(axis=0)
    variance = np.maximum(squares, 0) / dataset.total(rows)
    standard_error = np.sqrt(np.outer(np.diag(inverse)[: len(linear)], variance))
    tail, body = np.split(fit.weights[twins] + changes[:-1], 2)
    # A tail weight against the column's trend means a target that levels off.
    sums = products[size - 1, : size - 1]
    covariance = products[: size - 1, : size - 1] - np.outer(sums, sums) / dataset.total(rows)
    with_tail, with_body = np.diag(covariance, len(linear)), np.diag(covariance)[len(linear) :]
    trend = tail * with_tail[:, None] + body * with_body[:, None]
    followed = tail * np.sign(trend) > STANDARD_ERRORS * standard_error
    return list(encoding.column[linear[~followed.any(axis=1)]])
