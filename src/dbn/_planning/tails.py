"""Decides which heavy-tailed columns a regressor may extrapolate along."""

import numpy as np

from dbn._planning.trials import Trials, trial_rows

LEAST_ROWS = 10
STANDARD_ERRORS = 4  # generous, since a column's two units are correlated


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
    fit = trials.linear(rows)
    errors = trials.predict([fit], rows) - np.asarray(dataset.supervision.targets)[rows]
    squares = np.sum(dataset.ranks.gather((errors**2).sum(axis=0)), axis=0)
    standard_error = np.sqrt(squares) / dataset.total(rows)
    tail, body = fit.weights[linear], fit.weights[compressed]
    # A tail weight against the column's trend means a target that levels off.
    followed = tail * np.sign(tail + body) > STANDARD_ERRORS * standard_error
    return list(encoding.column[linear[~followed.any(axis=1)]])
