"""The core's statistics, under the names of the files in statistics/ that define them.

A table is (n_rows, n_columns), with NaN where a value is missing. `state` is what a model of a
table saves, which docs/file-format.md sets out. No argument is changed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy import ndarray
from numpy.random import Generator

_Record: TypeAlias = dict[str, Any]
_Pair: TypeAlias = tuple[ndarray, ndarray]
_Units: TypeAlias = tuple[ndarray, ndarray, ndarray, ndarray]  # columns, offsets, scales, means

# profile.c
def summary(parts: list[tuple[int, ndarray]]) -> list[Any]:
    """Merge the numbers of rows and the totals of some parts, into the fields of a Summary."""

def one_hot_groups(sample: ndarray, summary: NamedTuple, is_candidate: ndarray) -> ndarray:
    """Give each column the first of its run with exactly one 1 in every row, or else -1."""

def are_codes(sample: ndarray, inner_codes: ndarray) -> bool:
    """Tell whether the cells are whole numbers that stand for categories."""

def lie_apart(one: ndarray, other: ndarray) -> ndarray:
    """Mark the columns in which most of one table's cells are beyond all the other's."""

def are_on_another_scale(summary: NamedTuple, offsets: ndarray, scales: ndarray) -> ndarray:
    """Mark the columns that these offsets and scales are far from standardising."""

def are_pixels(sample: ndarray) -> bool:
    """Tell whether the busiest columns each rise and fall with another. A few rows pass."""

# kinds.c
def are_probabilities(summary: NamedTuple) -> bool:
    """Tell probabilities from measurements that keep off 0 and 1, which are no bits."""

def are_intensities(summary: NamedTuple) -> bool:
    """Tell whether there are many columns on one scale, with a background of zeros."""

def possible_codes(summary: NamedTuple) -> ndarray:
    """Return the few whole numbers that every column might use as codes, if any."""

def typical_entry(summary: NamedTuple) -> float:
    """Return the root mean square of the cells that are not zero."""

# features.c
def are_heavy_tailed(sample: ndarray, stds: ndarray) -> ndarray:
    """Mark the columns that standardising would mostly squeeze into one point."""

def compressed(sample: ndarray, stds: ndarray) -> _Units:
    """Give each column a unit that is linear in its body and logarithmic in its tails."""

def piecewise_linear(sample: ndarray, n_rows: int, n_numeric_columns: int) -> _Units:
    """Give each quantile bin a unit that goes from 0 to 1 across it, away from the median."""

def fourier(sample: ndarray) -> _Units:
    """Give times the sines and cosines of the daily, weekly and yearly cycles that they show."""

def clipping_bounds(summary: NamedTuple, clips: ndarray) -> ndarray:
    """Return round numbers a little beyond some columns' extremes: (2, n_columns)."""

# support.c
def find_support(sample: ndarray, summary: NamedTuple, is_real: ndarray) -> ndarray:
    """Return each column's least and largest value, and 1 if it is whole: (3, n_columns)."""

def within_support(support: ndarray, values: ndarray, are_drawn: bool) -> ndarray:
    """Clip means to the support. Reflect draws at its ends, which leaves no heap there."""

def folding_intervals(support: ndarray, offsets: ndarray, scales: ndarray) -> list[ndarray]:
    """Return the units' lows, highs and whole steps, or nothing if no draw is ever changed."""

# splits.c
def order_by_cells(cells: ndarray, merges_copies: bool) -> ndarray:
    """Sort the rows. Copies of one may all take its number, so that a split keeps them together."""

def hold_out(rows: ndarray, labels: ndarray | None, fraction: float, rng: Generator) -> _Pair:
    """Split rows class by class, each with its repeats. Every class keeps a training row."""

def deal_out(
    rows: ndarray, labels: ndarray | None, fraction: float, count: int, rng: Generator
) -> list[_Pair]:
    """Split them several times, into held-out parts that overlap only if they must."""

def curriculum_probabilities(sharpness: float, losses: ndarray, labels: ndarray | None) -> ndarray:
    """Return each row's probability of being drawn. Ranks are by class, so none is starved."""

# target_means.c. The last level may be a pool, whose mean is zero. Both need the same random state.
def target_sums(
    known: NamedTuple, rows: ndarray, codes: ndarray, n_levels: int, has_pool: bool, rng: Generator
) -> ndarray:
    """Sum the targets by level and fold, in a form that several ranks can add up."""

def target_means(
    known: NamedTuple,
    rows: ndarray,
    codes: ndarray,
    n_levels: int,
    has_pool: bool,
    rng: Generator,
    sums: ndarray,
) -> _Pair:
    """Return the means by level, and for each row those of the other folds."""

# held_out.c. `known` is the rows' Supervision.
def loss_range(known: NamedTuple) -> tuple[float, float]:
    """Return the loss on standardised targets of a perfect model, and of one that ignores X."""

def target_scaling(
    summary: NamedTuple, sample: ndarray, loss: NamedTuple, scale_if_constant: float
) -> ndarray:
    """Return each target's offset, and then its scale."""

def linear_share(known: NamedTuple, nonlinear: ndarray, linear: ndarray) -> float:
    """Return the fraction of the linear model's outputs to blend into the others."""

def calibration(known: NamedTuple, outputs: ndarray) -> tuple[float, ndarray]:
    """Return the factor that gives logits the confidence they earned, and each quantile's shift."""

def loss_and_score(known: NamedTuple, outputs: ndarray, losses: ndarray) -> tuple[float, float]:
    """Return the weighted mean loss, and the accuracy or R squared."""

# graph.c
def on_sphere(points: ndarray) -> ndarray:
    """Bring the columns half way to equal variances, and then the rows to a length of 1."""

def spread_labels(neighbours: _Pair, labels: ndarray, n_classes: int) -> _Pair:
    """Return each row's class, and whether that is among the surer. A label of -1 is unknown.

    `neighbours` holds the distances to each row's nearest others, and their numbers.
    """

# contributions.c
def unit_directions(rows: ndarray, are_logits: bool) -> ndarray:
    """Return the rows at a length of 1. Those of logits first lose their mean."""

def sums_by_column(by_unit: ndarray, columns: ndarray, n_columns: int) -> ndarray:
    """Add up, in each row, the values of the units that have the same column."""

# trends.c
def probing_rows(sample: ndarray, columns: ndarray, rows: ndarray) -> ndarray:
    """Return copies of the rows, with each of the columns at each of a few of its quantiles."""

def trends(sample: ndarray, columns: ndarray, outputs: ndarray) -> tuple[ndarray, ...]:
    """From those rows' outputs, find each column's partner and its slopes below and above."""

# importance.c
def importance_weights(log_weights: ndarray) -> tuple[ndarray, float, float, float]:
    """Return weights that sum to 1, the log of their mean, its error and their effective number."""

def are_accepted(states: ndarray, proposals: ndarray) -> bool:
    """Tell whether chains in nine of ten states would accept some independence moves.

    Each is given by its log-weight in the model, less that in the proposal distribution.
    """

def centring_change(weights: ndarray, places: ndarray) -> ndarray:
    """Return the tilt, along each column, that moves the weighted rows' mean towards zero."""

# comparison.c
def compare_moments(rows: ndarray, samples: ndarray) -> tuple[ndarray, float, ndarray, float]:
    """Return both tables' means and how far they differ, and the same for their correlations."""

def compare_clusters(memberships: ndarray, others: ndarray) -> tuple[float, ndarray]:
    """Return the fraction of the rows that would have to change cluster, and both sets' shares."""

def nearest_distance(points: ndarray) -> float:
    """Return the median distance from a column to the nearest other that differs, if any."""

# couplings.c
def spin_couplings(weights: ndarray, hidden_biases: ndarray, order: int) -> ndarray:
    """Return the coefficients in log p of the products of two or three visible spins, flattened."""

def in_spins(
    weights: ndarray,
    visible_bias: ndarray,
    hidden_bias: ndarray,
    visible_ends: ndarray,
    hidden_ends: ndarray,
) -> tuple[ndarray, ndarray, ndarray, float]:
    """Return the weights, both biases and the constant of minus the energy, if units are ±1.

    The ends are each unit's two values: (2, n_units).
    """

def coupling_strengths(left: ndarray, right: ndarray, columns: ndarray, corrected: bool) -> ndarray:
    """Return the norm of each pair of columns' block of the symmetric ``left.T @ right``.

    `columns` gives each unit's. If `corrected`, the average product is subtracted.
    """

# gaussian.c
def fit_gaussian(rows: ndarray, start: _Record | None) -> _Record:
    """Fit a `mean` and a `precision` by EM (Dempster et al. 1977). A start affords more rows."""

def fill_where_surer(
    gaussian: _Record, given: ndarray, filled: ndarray, limits: ndarray, rng: Generator | None
) -> ndarray:
    """Fill anew, by means or a draw, the missing cells whose variance is under their limit."""

# tilting.c
def tilt(probabilities: ndarray, values: ndarray, means: ndarray) -> ndarray:
    """Return each row of probabilities over some values, tilted to its mean unless that is NaN."""

# people.c
def people(keys: ndarray, min_threshold: int) -> _Record:
    """Return each row's `owners` by each key, their `count`, and the `threshold` of a rare value.

    Without a key, or where one is missing, a row is a person of its own.
    """

def time_grid(seconds: ndarray) -> tuple[int, int]:
    """Return an origin and the longest step that fit some times, both in microseconds."""

def is_scarce(values: ndarray, people: _Record) -> bool:
    """Tell whether some people have a value, but too few."""

def rare_fraction(values: ndarray, people: _Record) -> float:
    """Return the fraction of the values that too few people have."""

def common_levels(codes: ndarray, people: _Record) -> _Pair:
    """Return the codes that enough people have, and each cell's place among those or else -1."""

def smoothed(values: ndarray, people: _Record) -> ndarray:
    """Replace the rare numbers by quantiles of their histogram."""

# identifiers.c
def are_long_keys(values: ndarray, are_very_long: bool) -> bool:
    """Tell whether long whole numbers recur more often than chance would have them."""

def has_own_date(values: ndarray, dates: ndarray) -> bool:
    """Tell whether each recurring value has a date to itself, as a person has a birthday."""

def is_numbering(values: ndarray, n_people: int) -> bool:
    """Tell whether everyone has a whole number, too close to the others to differ by chance."""

# association.c
def excess_dependence(codes: ndarray) -> float:
    """Return the excess of Pearson's chi-squared over its degrees of freedom, for all pairs."""

# relations.c. `kept` holds the values that a model may keep. `parts` is the table that it models.
def find_relations(state: _Record, table: ndarray, kept: ndarray, people: _Record) -> _Record:
    """Return a synthesizer's `relations`."""

def training_parts(
    state: _Record, table: ndarray, kept: ndarray, people: _Record, rng: Generator
) -> _Pair:
    """Return the parts of the training rows: the exact ones, and those that may be kept."""

def take_apart(state: _Record, given: ndarray, rng: Generator) -> ndarray:
    """Return the parts that some given cells fix."""

def put_together(state: _Record, parts: ndarray, given: ndarray) -> _Pair:
    """Return the rows, and mark those whose drawn cells break an order or lie too far out."""

# nesting.c
def fit_encoders(
    state: _Record, parts: ndarray, kept: ndarray, people: _Record, rng: Generator
) -> tuple[list[_Record], ndarray]:
    """Return a synthesizer's `encoders`, and `kept` with its suppressed levels filled in."""

# states.c
def encode(encoders: list[_Record], parts: ndarray, rng: Generator, frees_missing: bool) -> ndarray:
    """Return each cell's state. One that is missing, or whose parent is, may be left as NaN."""

def decode(encoders: list[_Record], states: ndarray, parts: ndarray, rng: Generator) -> ndarray:
    """Return the parts, with a value drawn from its state in each cell that is NaN."""

def with_every_state(cells: ndarray, n_states: ndarray) -> ndarray:
    """Add the few rows that give each state a unit, and a probability above zero."""

def draw_parent(
    encoders: list[_Record], parent: int, probabilities: ndarray, parts: ndarray, rng: Generator
) -> ndarray:
    """Draw a column's values by Bayes' rule, from its states' probabilities and its children."""

# imputer.c
def fit_imputer(
    state: _Record, table: ndarray, kept: ndarray, people: _Record
) -> tuple[list[_Record], _Record, ndarray]:
    """Return an imputer's `encoders` and `features`, and the table without its wildest numbers."""

def bins_of(state: _Record, table: ndarray) -> ndarray:
    """Return each cell's bin, with NaN for a missing value or a new level."""

def linear_features(state: _Record, table: ndarray) -> ndarray:
    """Return the standardised features of some rows."""

def without_wild_cells(state: _Record, table: ndarray) -> ndarray:
    """Take for missing each number that lies far out, unless its row bears it out."""

# blending.c. `probabilities` are the RBM's, of each column's bins.
def expected_cells(state: _Record, table: ndarray, probabilities: Sequence[ndarray]) -> ndarray:
    """Fill in each number's mean, and the likeliest levels."""

def drawn_cells(
    state: _Record, table: ndarray, probabilities: Sequence[ndarray], bins: ndarray, rng: Generator
) -> ndarray:
    """Fill in one joint draw, given the RBM's draw of the bins."""

def fit_log_odds(
    state: _Record, table: ndarray, probabilities: Sequence[ndarray], hidden: ndarray
) -> ndarray:
    """Weigh the RBM against the linear model for each feature, by their errors on hidden cells."""

# outliers.c
def fit_robust_encoders(state: _Record, table: ndarray, kept: ndarray) -> list[_Record]:
    """Return a detector's `encoders`."""

def robust_cells(encoders: list[_Record], table: ndarray) -> _Pair:
    """Return the cells as its RBMs take them, and the nats which that leaves out."""

def are_central(numbers: ndarray) -> ndarray:
    """Mark the three quarters of the rows that lie nearest to zero."""

def are_plausible(energies: ndarray, central_energies: ndarray) -> ndarray:
    """Mark the free energies that are not far above those of the central rows."""

def with_noise(encoders: list[_Record], cells: ndarray, rng: Generator) -> ndarray:
    """Add each encoder's noise to its numbers, and make an empty column zeros."""

def automatic_limit(energies: ndarray, n_units: int, margin: float) -> float:
    """Return the free energy that few clean new rows pass, even if these hold some outliers.

    The energies are those of an RBM's training rows. `margin` stretches it from their median.
    """
