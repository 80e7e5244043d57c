"""Fills the missing cells of a table."""

from typing import Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from dbn._backend import seeded, statistics
from dbn._checks import resolve, whole
from dbn._data import in_batches
from dbn._types import Array, ArrayLike, Generator, RandomState, Tree

from .base import MAX_ROWS, TableModel, like
from .columns import fill_frame
from .disclosure import protect
from .inner import fit_rbm, impute, impute_proba, refit

MAX_WORK = 6e10  # An update costs about eight times its Gibbs step.
HELD_OUT, MAX_HELD_OUT, MIN_HELD_OUT = 0.1, 1500, 3

HIDDEN, N_HIDINGS = 0.15, 5  # The fraction of held-out cells hidden at a time, and how often.
MEAN_FIELD_STEPS, CHAIN_STEPS = 10, 16
BATCH_ROWS = 20_000


def _draw(state: Tree, table: Array, rng: Generator) -> Array:
    """Return the rows with one joint draw of their missing cells."""
    (inner,), bins = state["rbms"], statistics.bins_of(state, table)
    probabilities = impute_proba(inner, bins, "mean", CHAIN_STEPS, rng)
    drawn = impute(inner, bins, "sample", CHAIN_STEPS, rng)
    return statistics.drawn_cells(state, table, probabilities, drawn, rng)


def _mean_field(state: Tree, table: Array) -> list[Array]:
    """Return the RBM's probabilities of each column's bins."""
    bins = statistics.bins_of(state, table)
    return impute_proba(state["rbms"][0], bins, "mean_field", MEAN_FIELD_STEPS)


def _fit_log_odds(state: Tree, held_out: Array) -> Array:
    """Weigh the RBM against the linear model for each feature, by their errors on hidden cells."""
    table = np.tile(held_out, (N_HIDINGS, 1))
    is_hidden = seeded(state["random_state"], "hide").random(table.shape) < HIDDEN
    shown, hidden = np.where([is_hidden, ~is_hidden], np.nan, table)
    return statistics.fit_log_odds(state, shown, _mean_field(state, shown), hidden)


def _bootstrapped(state: Tree, table: Array, rng: Generator) -> Tree:
    """Refit both models to resampled rows, which draws their parameters (van Buuren 2018).

    Rows that say much less of some column than the training rows did leave the models alone.
    """
    n_learned = [len(encoder["values"]) for encoder in state["encoders"]]
    if (2 * np.isfinite(table).sum(axis=0) < n_learned).any():
        return state
    rows = rng.choice(table, min(len(table), MAX_ROWS))
    gaussian = statistics.fit_gaussian(statistics.linear_features(state, rows), state["gaussian"])
    inner = refit(state["rbms"][0], statistics.bins_of(state, rows))
    return state | {"gaussian": gaussian, "rbms": [inner]}


def _incomplete_rows(table: Array) -> list[Array]:
    """Return the numbers of the rows that have a missing value, in batches."""
    return in_batches(np.flatnonzero(np.isnan(table).any(axis=1)), BATCH_ROWS)


class RBMImputer(OneToOneFeatureMixin, TransformerMixin, TableModel):  # type: ignore[misc]
    """Fills in missing numbers, text, categories and dates, and keeps the dtypes.

    An RBM models the columns' bins and levels. Its estimate of a number is blended with a linear
    model's, as far as held-out cells call for it.

    Parameters
    ----------
    identifiers : default="auto"
        The columns that identify a row or a person, as a list. Their values are neither learned
        nor kept. "auto" goes by the columns' names and values, and warns of each that it finds.
    n_components : default="auto"
        Number of hidden units. "auto" grows with the rows, up to 192.
    effort : default=1.0
        A factor on the length of training.
    n_jobs, random_state : default=None
        As for `RBM`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike = None) -> Self:
        """Learn a DataFrame or an array of numbers, text, categories, dates and missing values.

        Of more than 100,000 rows, that many are drawn at random. `y` is ignored.
        """
        state, table, people = self._begin(X, min_threshold=2)
        if (is_empty := np.isnan(table).all(axis=0)).any():
            name = state["columns"][is_empty.argmax()]["name"]
            raise ValueError(f"X's column {name!r} is empty, so nothing can fill it. Leave it out.")
        kept = protect(state["columns"], table, people)
        state["encoders"], state["features"], table = statistics.fit_imputer(
            state, table, kept, people
        )
        features = statistics.linear_features(state, table)

        n_held_out = min(int(HELD_OUT * len(table)), MAX_HELD_OUT)
        if n_held_out < MIN_HELD_OUT:
            n_held_out = 0
        states = statistics.bins_of(state, table[n_held_out:])
        inner = fit_rbm(
            states,
            np.array([encoder["bins"][-1] + 1 for encoder in state["encoders"]]),
            resolve(self.n_components, int(np.clip(2 * np.sqrt(len(states)), 8, 192))),
            max_work=self.effort * MAX_WORK,
            max_visits=self.effort * min(50 * len(states), 3e5),
            min_batch_size=32,
            penalty=3,
            learning_rate=0.04,
            n_jobs=self.n_jobs,
            random_state=state["random_state"],
        )
        state["rbms"] = [inner]
        state["gaussian"] = statistics.fit_gaussian(features[n_held_out:], None)
        state["log_odds"] = np.zeros(features.shape[1])
        if n_held_out:
            state["log_odds"] = _fit_log_odds(state, table[:n_held_out])
            state["gaussian"] = statistics.fit_gaussian(features, state["gaussian"])

        return self._keep(state)

    def transform(self, X: ArrayLike) -> ArrayLike:
        """Return a copy with each missing number's conditional mean, and the likeliest levels.

        A data frame comes back as a pandas DataFrame with its dtypes, so nullable integers are
        rounded. A level not seen in training stays, and tells nothing of other cells. An
        identifier is not filled.
        """
        frame, table = self._read(X)
        state = self._state
        for rows in _incomplete_rows(table):
            batch = statistics.without_wild_cells(state, table[rows])
            table[rows] = statistics.expected_cells(state, batch, _mean_field(state, batch))
        return like(X, fill_frame(state["columns"], frame, table))

    def sample(
        self, X: ArrayLike, n_completions: int = 5, *, random_state: RandomState = None
    ) -> list[ArrayLike]:
        """Return several copies of `X`, each with its own joint draw of the missing cells.

        If each column has at least half as many values as in training, each copy comes from its own
        short refit to a bootstrap of the rows, so that estimates can be pooled by Rubin's rules. By
        default each call draws afresh.
        """
        frame, table = self._read(X)
        state, rng, batches = self._state, self._rng(random_state), _incomplete_rows(table)
        table, completions = statistics.without_wild_cells(state, table), []
        for _ in range(whole("n_completions", n_completions)):
            own = _bootstrapped(state, table, rng) if batches else state
            drawn = table.copy()
            for rows in batches:
                drawn[rows] = _draw(own, table[rows], rng)
            completions.append(like(X, fill_frame(state["columns"], frame, drawn)))
        return completions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
