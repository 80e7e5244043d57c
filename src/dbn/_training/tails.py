"""Decides which heavy-tailed columns a regressor may extrapolate along."""

import numpy as np

from dbn._data.encoding import Encoding
from dbn._engine.layer import Layer
from dbn._training.trials import Trials, trial_rows

LEAST_ROWS = 10
STANDARD_ERRORS = 4  # generous, since a column's two units are correlated


def trim_tails(trials: Trials) -> Encoding:
    """Drop the linear unit of each compressed column, unless a target clearly follows it.

    Left in, it would turn one new row from far out in the tail into a wild prediction.
    """
    task, encoding = trials.task, trials.encoding
    linear, compressed = encoding.twins
    if not len(linear):
        return encoding
    rows = trial_rows(task)
    if task.allow_nan:  # nothing can fill gaps yet, and a row with one comes out as NaN
        blank = Layer(encoding.segments, trials.output)
        rows = rows[np.isfinite(trials.predict([blank], rows)[:, 0])]
    if not all(task.ranks.gather(len(rows))) or task.total(rows) < LEAST_ROWS:
        return encoding
    fit = trials.linear(rows)
    errors = trials.predict([fit], rows) - task.supervision["targets"][rows]
    squares = np.sum(task.ranks.gather((errors**2).sum(axis=0)), axis=0)
    standard_error = np.sqrt(squares) / task.total(rows)
    tail, body = fit.weights[linear], fit.weights[compressed]
    # A tail weight against the column's trend means a target that levels off.
    followed = tail * np.sign(tail + body) > STANDARD_ERRORS * standard_error
    return encoding.without_tails(~followed.any(axis=1))
