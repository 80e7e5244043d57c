"""Fills the missing cells of a table."""

import itertools
from typing import Self

import numpy as np
from scipy.special import expit
from scipy.stats import skew
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from dbn._checks import resolve, whole
from dbn._data import draw_missing, fit_gaussian
from dbn._io.model_file import public
from dbn._types import ArrayLike, RandomState, Tree

from .base import MAX_ROWS, TableModel, like
from .bins import Quantiles, bin_of, binned, count_bins, count_decimals, quantile, rounded
from .columns import are_numbers, fill_frame
from .disclosure import protect, value_counts
from .estimates import CHAIN_STEPS, estimate, fit_log_odds, states_of
from .inner import fit_rbm, impute, refit
from .linear import choose_features, read_features, wild_cells

MAX_WORK = 6e10  # An update costs about eight times its Gibbs step.
HELD_OUT, MAX_HELD_OUT, MIN_HELD_OUT = 0.1, 1500, 3

TIE_ODDS, SPIKE_ODDS = 4, 10
TIED_PRECISION = 200  # The other features all but fix one whose precision is higher.
MIN_HEAP, MAX_BELL_HEAP = 0.01, 0.2
SUSPECT_WIDTHS, WILD_WIDTHS = 0.5, 10  # Outside a column's range.
BATCH_ROWS = 20_000


def _widths_outside(state: Tree, table: np.ndarray) -> np.ndarray:
    """Return how far each number lies outside its column's range, in widths of that."""
    low, high = np.transpose(
        [
            encoder["values"][[0, -1]] if len(encoder["values"]) else [0, 0]
            for encoder in state["encoders"]
        ]
    )
    widths = np.where(are_numbers(state["columns"]) & (high > low), high - low, np.inf)
    return np.maximum(low - table, table - high) / widths


def _without_wild_cells(state: Tree, table: np.ndarray) -> np.ndarray:
    """Take for missing each number that lies far out, unless its row bears it out."""
    is_number = are_numbers(state["columns"])
    features = read_features(state["features"], table)
    is_suspect = np.zeros(features.shape, bool)
    is_suspect[:, : is_number.sum()] = _widths_outside(state, table)[:, is_number] > SUSPECT_WIDTHS
    is_wild = wild_cells(state["gaussian"], features, is_suspect)[:, : is_number.sum()]
    table = table.copy()
    table[:, is_number] += np.where(is_wild, np.nan, 0)
    return table


def _odds_for_shape(values: np.ndarray) -> float:
    """Return log-odds for drawing from the bins: a Gaussian's draws have no skew and no spike."""
    if value_counts(values)[1].max() >= MAX_BELL_HEAP * len(values):
        return SPIKE_ODDS
    return TIE_ODDS if abs(skew(values)) > 0.3 + 4 / np.sqrt(len(values)) else -TIE_ODDS


def _lower_bound(values: np.ndarray) -> float:
    """Return the limit that the values seem to have: where they heap up, or else zero."""
    least = values.min()
    is_heap = (values == least).sum() > max(2, MIN_HEAP * len(values))
    return float(least if is_heap else 0 if least >= 0 else -np.inf)


def _fill_numbers(state: Tree, table: np.ndarray, standardised: np.ndarray, is_drawn: bool) -> None:
    """Put numbers in the missing cells, within their columns' bounds."""
    features = state["features"]
    for index, column in enumerate(np.flatnonzero(are_numbers(state["columns"]))):
        quantiles = state["encoders"][column]
        rows = np.isnan(table[:, column])
        values = standardised[rows, index] * features["stds"][index] + features["means"][index]
        values = values.clip(_lower_bound(quantiles["values"]), -_lower_bound(-quantiles["values"]))
        table[rows, column] = rounded(quantiles, values) if is_drawn else values


def _likeliest(quantiles: Quantiles, probabilities: np.ndarray) -> np.ndarray:
    """Return the likeliest level for each row of the bins' probabilities. A bin may hold many."""
    levels, counts = value_counts(quantiles["values"])
    bins = bin_of(quantiles, levels)
    order = np.argsort(-counts, kind="stable")
    modes = order[np.unique(bins[order], return_index=True)[1]]
    fractions = counts[modes] / np.bincount(bins, counts)
    return levels[modes][(probabilities * fractions).argmax(axis=1)]


def _redrawn(
    bins: np.ndarray, before: np.ndarray, after: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Turn draws from some probabilities into draws from others, changing as few as can be."""
    rows = np.arange(len(bins))
    is_kept = rng.random(len(bins)) * before[rows, bins] <= after[rows, bins]
    gains = np.log((after - before).clip(1e-300))
    return np.where(is_kept, bins, (gains + rng.gumbel(size=gains.shape)).argmax(axis=1))


def _draw(state: Tree, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the levels, and each number with some probability, from the bins. Then draw the rest."""
    is_number, gaussian = are_numbers(state["columns"]), state["gaussian"]
    # A poor model may steady a mean, but its draws would bias every estimate. So they follow the
    # better one, and in a tie the linear model.
    estimates = estimate(state, table, rng)
    log_odds = 2 * state["log_odds"] + estimates.shift
    tilted = estimates.tilted(state, table, estimates.blended(log_odds - TIE_ODDS))
    states = impute(state["rbms"][0], states_of(state, table), "sample", CHAIN_STEPS, rng)
    drawn = table.copy()
    for column, (encoder, bins) in enumerate(zip(state["encoders"], states.T, strict=True)):
        rows = np.isnan(table[:, column])
        before, after = estimates.probabilities[column][rows], tilted[column][rows]
        own = _redrawn(bins[rows].astype(int), before, after, rng)
        drawn[rows, column] = quantile(encoder, own, rng.random(len(own)))

    ties = [_odds_for_shape(e["values"]) for e in itertools.compress(state["encoders"], is_number)]
    from_bins = expit((log_odds + estimates.shift)[:, : len(ties)] + ties)
    is_missing = np.isnan(table[:, is_number])
    drawn[:, is_number] += np.where(
        is_missing & (rng.random((len(table), 1)) > from_bins), np.nan, 0
    )
    features = draw_missing(gaussian, read_features(state["features"], drawn), rng)
    # Numbers drawn from two bins keep to an exact relation only as far as the bins do.
    is_redrawn = is_missing & (np.diag(gaussian["precision"])[: len(ties)] > TIED_PRECISION)
    for index in np.flatnonzero(is_redrawn.any(axis=0)):
        features[is_redrawn[:, index], index] = np.nan
        features = draw_missing(gaussian, features, rng)
    drawn[:, is_number] += np.where(is_redrawn, np.nan, 0)
    _fill_numbers(state, drawn, features, is_drawn=True)
    return drawn


def _bootstrapped(state: Tree, table: np.ndarray, rng: np.random.Generator) -> Tree:
    """Refit both models to resampled rows, which draws their parameters (van Buuren 2018).

    Rows that say much less of some column than the training rows did leave the models alone.
    """
    n_learned = [len(encoder["values"]) for encoder in state["encoders"]]
    if (2 * np.isfinite(table).sum(axis=0) < n_learned).any():
        return state
    rows = rng.choice(table, min(len(table), MAX_ROWS))
    gaussian = fit_gaussian(read_features(state["features"], rows), state["gaussian"])
    inner = refit(state["rbms"][0], states_of(state, rows))
    return state | {"gaussian": gaussian, "rbms": [inner]}


def _incomplete_rows(table: np.ndarray) -> list[np.ndarray]:
    """Return the numbers of the rows that have a missing value, in batches."""
    rows = np.flatnonzero(np.isnan(table).any(axis=1))
    return [rows[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS)]


@public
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
        is_number = are_numbers(state["columns"])
        n_bins = int(np.clip(np.cbrt(len(table)), 3, 20))
        state["encoders"] = [
            binned(kept[:, index], is_number[index], n_bins, people, count_decimals(values))
            for index, values in enumerate(table.T)
        ]
        table[_widths_outside(state, table) > WILD_WIDTHS] = np.nan
        state["features"] = choose_features(table, kept, is_number)
        features = read_features(state["features"], table)

        n_held_out = min(int(HELD_OUT * len(table)), MAX_HELD_OUT)
        if n_held_out < MIN_HELD_OUT:
            n_held_out = 0
        states = states_of(state, table[n_held_out:])
        inner = fit_rbm(
            states,
            np.array(list(map(count_bins, state["encoders"]))),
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
        state["gaussian"] = fit_gaussian(features[n_held_out:])
        state["log_odds"] = np.zeros(features.shape[1])
        if n_held_out:
            state["log_odds"] = fit_log_odds(state, table[:n_held_out])
            state["gaussian"] = fit_gaussian(features, start=state["gaussian"])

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
            batch = _without_wild_cells(state, table[rows])
            estimates = estimate(state, batch)
            means = estimates.blended(state["log_odds"])
            probabilities = estimates.tilted(state, batch, means)
            _fill_numbers(state, batch, means, is_drawn=False)
            for column in np.flatnonzero(~are_numbers(state["columns"])):
                likeliest = _likeliest(state["encoders"][column], probabilities[column])
                batch[:, column] = likeliest  # Only the missing cells are taken from it.
            table[rows] = batch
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
        table, completions = _without_wild_cells(state, table), []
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
