"""A fitted mapping between the user's columns and a model's visible units."""

from dataclasses import dataclass
from functools import cached_property
from warnings import warn

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dbn._backend import (
    CAPPED,
    FILLED,
    FOURIER,
    INDICATOR,
    LINEAR,
    MISSING,
    UNITS,
    Data,
    EncodingArrays,
    Folding,
    Layer,
    Stage,
    Units,
    scores,
    spans,
    statistics,
)
from dbn._types import Array, ArrayLike, Jobs, Pair

from .columns import to_times
from .encoders import ENCODERS
from .profile import Summary, summarise
from .table import (
    INFREQUENT,
    Levels,
    Names,
    Schema,
    Table,
    Times,
    names_of,
    read_table,
    unseen_category,
)
from .targets import TargetMeans, with_target_means

SIGNS = np.array([[-1], [1]])
FOLDING_STEPS = 128
MIN_ROWS_TO_DIFFER = 20


@dataclass
class Encoding:
    """Each unit reads one column, as `EncodingArrays` says; a column may feed several, or none.

    The numbers of the `target_means` count as further columns, after the table's own.
    """

    encoders: list[str]  # one a column
    units: Units
    levels: Levels
    names: Names
    times: Times
    fills: bool  # a missing value gives units their usual values, and not NaN
    target_means: TargetMeans
    column: Array  # (n_units,), as are the next four
    kind: Array
    offset: Array
    scale: Array
    means: Array
    bounds: Array | None = None  # (2, n_columns), to which new rows are clipped

    support: Array | None = None  # (3, n_columns): least, largest, and whether whole

    def __post_init__(self) -> None:
        self.types = [ENCODERS[name].unit for name in self.encoders]
        self.n_columns, self.n_units = len(self.encoders), len(self.means)

    @cached_property
    def schema(self) -> Schema:
        """What reading a table needs to know."""
        ignored = {column for column, name in enumerate(self.encoders) if name == "ignored"}
        return Schema(self.levels, self.times, ignored)

    @cached_property
    def arrays(self) -> EncodingArrays:
        """The core's view of this encoding."""
        is_in_order = np.array_equal(self.column, np.arange(self.n_columns))
        if is_in_order and (self.kind == LINEAR).all():
            return EncodingArrays(self.offset, self.scale)
        if not self.fills:
            return EncodingArrays(self.offset, self.scale, self.column, self.kind)
        scale = np.where(self.kind == INDICATOR, np.maximum(self.means, 1e-30), self.scale)
        return EncodingArrays(self.offset, scale, self.column, self.kind + FILLED)

    def cells(self, table: Table) -> Array | sparse.csr_matrix:
        """Return all the columns that the core reads."""
        return with_target_means(table, self.target_means) if self.target_means else table.values

    def data(self, table: Table) -> Data:
        """Return a table as the core takes it."""
        return Data(self.cells(table), self.arrays)

    @property
    def source_columns(self) -> Array:
        """The table's column behind each unit, be it by way of a target mean."""
        further = [column for column, means in self.target_means.items() for _ in means.T]
        return np.array([*range(self.n_columns), *further])[self.column]

    @cached_property
    def log_jacobian(self) -> float:
        """What turns a log-density over units into one over the user's columns."""
        continuous = [span for name, span in spans(self.units) if not UNITS[name].discrete]
        return float(sum(np.log(self.scale[span]).sum() for span in continuous))

    @cached_property
    def _groups(self) -> dict[int, Array]:
        """The indicator units of each categorical column."""
        indicators = self.kind == INDICATOR
        columns = np.unique(self.column[indicators]).tolist()
        return {column: np.flatnonzero(indicators & (self.column == column)) for column in columns}

    @cached_property
    def _linear(self) -> Array:
        """Each column's linear unit's offset, scale, mean and number, or NaN: (4, n_columns)."""
        units = np.flatnonzero(
            np.isin(self.kind, (LINEAR, CAPPED)) & (self.column < self.n_columns)
        )
        found = np.full((4, self.n_columns), np.nan)
        found[:, self.column[units]] = (
            self.offset[units],
            self.scale[units],
            self.means[units],
            units,
        )
        return found

    def _has_unit(self, *kinds: int) -> Array:
        return np.isin(range(self.n_columns), self.column[np.isin(self.kind, kinds)])

    def _values_at(self, units: Array) -> Array:
        """Return the cells that give each column's linear unit some values; NaN if it has none."""
        return units / self._linear[1] + self._linear[0]

    @cached_property
    def fill_values(self) -> Array:
        """The mean that fills a missing value in each column, or NaN if its units mark that."""
        return np.where(self._has_unit(MISSING, FOURIER), np.nan, self._values_at(self._linear[2]))

    @cached_property
    def _ranges(self) -> Pair:
        """The ends of each column's support, and those past which float32 could overflow."""
        support = np.array([UNITS[name][:2] for name in self.types]).T
        slack = np.where([name in UNITS for name in self.encoders], 1e-6, 2.0)
        return self._values_at(support + SIGNS * slack), self._values_at(SIGNS * 1e12)

    @cached_property
    def ordinary_range(self) -> Pair:
        """The values within which `read` takes an array as it is. It is empty for categories."""
        lows, highs = np.stack([*self._ranges, *([] if self.bounds is None else [self.bounds])], 1)
        needs_reading = self.names or self.levels or self.times or self._groups
        low = np.fmax.reduce(lows, initial=np.inf if needs_reading else -1e150)
        return low, np.fmin.reduce(highs, initial=1e150)

    def read(self, X: ArrayLike, allow_nan: bool, owner: str, allow_unseen: bool = False) -> Table:
        """Read rows that must have these columns. `owner` names the estimator in messages."""
        if (names := names_of(X)) != self.names:
            self._object_to(names, owner)
        table = read_table(X, self.schema, allow_unseen)
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting "
                f"{self.n_columns} features as input."
            )
        return self.checked(table, allow_nan, allow_unseen)

    def checked(self, table: Table, allow_nan: bool, allow_unseen: bool = False) -> Table:
        """Refuse values that these units cannot stand for, and fill and clip the others."""
        if numbered := self._groups.keys() - self.levels.keys():  # categories that are numbers
            table = self._without_unseen(table, numbered, allow_unseen)
        summary = summarise([(table, None)], allow_nan)
        self.check_range(table, summary)
        if self.fills and table.n_rows >= MIN_ROWS_TO_DIFFER:
            self._warn_of_changed_column(table, summary)
        if self.fills and (summary.present < table.n_rows)[~np.isnan(self.fill_values)].any():
            table = table.changed(lambda x, at: np.where(np.isnan(x), self.fill_values[at], x))
        if self.bounds is not None:
            low, high = self.bounds
            if summary.reaches_outside(low, high).any():
                clipped = table.changed(lambda x, at: np.clip(x, low[at], high[at]))
                table = clipped._replace(unclipped=table)
        return table

    def _warn_of_changed_column(self, table: Table, summary: Summary) -> None:
        """Point out a column that is plainly not the one that a predictor was trained on."""
        is_pooled = [INFREQUENT in self.levels.get(n, ()) for n in range(self.n_columns)]
        may_be_empty = self._has_unit(MISSING) | is_pooled | np.equal(self.encoders, "ignored")
        is_empty = (summary.present == 0) & ~may_be_empty
        is_known = np.isin(self.encoders, ("piecewise", "clipped")) & (
            summary.present >= MIN_ROWS_TO_DIFFER
        )
        is_moved = is_known & statistics.are_on_another_scale(summary, *self._linear[:2])
        for column in np.flatnonzero(is_empty | is_moved)[:1]:
            fault = (
                "no value that the model knows" if is_empty[column] else "values on another scale"
            )
            warn(
                f"X's {table.describe(column)} holds {fault}. Is it the column that the model was "
                "trained on, in the same units and spelling?",
                stacklevel=2,
            )

    def _without_unseen(self, table: Table, columns: set[int], allow_unseen: bool) -> Table:
        values = None
        for column in columns:
            cells, seen = table.column(column), self.offset[self._groups[column]]
            if (is_unseen := ~np.isin(cells, seen) & ~np.isnan(cells)).any():
                if not allow_unseen:
                    value = float(cells[is_unseen][0])
                    raise unseen_category(table.describe(column), value, seen.tolist())
                values = table.dense() if values is None else values
                values[is_unseen, column] = np.nan
        return table if values is None else table._replace(values=values)

    def _object_to(self, names: Names, owner: str) -> None:
        """Refuse other column names, or warn of absent ones, in scikit-learn's own words."""
        if names and len(set(names)) < len(names):
            raise ValueError(f"X repeats a column name, and {owner} was fitted on other names.")
        stand_in = type(owner, (BaseEstimator,), {})()
        if self.names:
            stand_in.feature_names_in_ = np.array(self.names, object)
        header = pd.DataFrame(columns=names)
        validate_data(stand_in, header, reset=False, skip_check_array=True, ensure_2d=False)

    def check_one_hot(self, table: Table) -> None:
        """Refuse rows in which no filling could leave a one-hot group with exactly one 1."""
        for name, span in spans(self.units):
            if not UNITS[name].one_hot or self.kind[span.start] == INDICATOR:
                continue
            cells = table._replace(values=table.values[:, self.column[span]]).dense()
            n_set, n_free = (cells > 0.5).sum(axis=1), np.isnan(cells).sum(axis=1)
            if ((n_set > 1) | (n_set + n_free == 0)).any():
                first = table.describe(self.column[span.start])
                raise ValueError(
                    f"The {span.stop - span.start} columns from {first} on are one-hot, so clamp "
                    "must leave room for exactly one 1 among them."
                )

    def check_range(self, table: Table, summary: Summary) -> None:
        """Refuse extremes outside a given unit type's support. Warn if the type was automatic."""
        is_outside, is_too_large = (summary.reaches_outside(*ends) for ends in self._ranges)
        if is_too_large.any():
            raise ValueError(
                f"X's {table.describe(is_too_large.argmax())} holds a value too large for "
                "this model: over 1e12 times the column's scale in training. Correct it."
            )
        if not is_outside.any():
            return
        column = max(
            np.flatnonzero(is_outside).tolist(), key=lambda index: self.encoders[index] in UNITS
        )
        low, high = summary.minimum[column], summary.maximum[column]
        found = f"X's {table.describe(column)} runs from {low:g} to {high:g}"
        if (name := self.encoders[column]) in UNITS:
            raise ValueError(
                f"{found}, but {name} units take values from {UNITS[name].low:g} to "
                f"{UNITS[name].high:g}. Rescale it, or use visible='auto'."
            )
        warn(
            f"{found}, far outside its range in training. Is it scaled the same way?", stacklevel=2
        )

    def decode(self, units: Array) -> Array:
        """Return values in the user's scale, with each category's code or number."""
        if self.arrays.column is None and not self.offset.any() and (self.scale == 1).all():
            return units[:, : self.n_units]
        values = self._values_at(units[:, np.nan_to_num(self._linear[3]).astype(int)])
        for column, group in self._groups.items():
            values[:, column] = self.offset[group][units[:, group].argmax(axis=1)]
        return values

    def decode_within_support(self, units: Array, drawn: bool = True) -> Array:
        """Keep draws, or means, of Gaussian columns where those lie: positive, whole, 0 to 1."""
        values = self.decode(units)
        if self.support is None:
            return values
        return statistics.within_support(self.support, values, drawn)

    def fill_in(self, table: Table, units: Array, drawn: bool = True) -> Array:
        """Decode units into a table's missing cells. The others stay exactly as they are."""
        values = table.dense()
        return np.where(np.isnan(values), self.decode_within_support(units, drawn), values)

    def log_folding(
        self, data: Data, up: Layer, n_jobs: Jobs, down: Layer | None = None
    ) -> Array | float:
        """Return what reflecting and rounding the draws adds to each row's log-likelihood.

        The draws come from `down`, which by default is the mirror image of `up`.
        """
        intervals = self.support is not None and statistics.folding_intervals(
            self.support[:, self.column], self.offset, self.scale
        )
        if not intervals:
            return 0.0
        folding = Folding(FOLDING_STEPS, *intervals)
        return scores(data, [Stage(folding, [up, down or up.mirrored()])], n_jobs)

    def present(self, values: Array) -> ArrayLike:
        """Return decoded values as they are, or as a DataFrame if they hold text or times."""
        if not (self.levels or self.times):
            return values
        frame = pd.DataFrame(values)
        for column, levels in self.levels.items():
            frame[column] = np.array(levels, object)[values[:, column].astype(int)]
        for column, zoned in self.times.items():
            frame[column] = to_times(values[:, column], "UTC" if zoned else None)
        return frame.set_axis(self.names or frame.columns, axis=1)

    def rows_of(self, units: Array) -> ArrayLike:
        """Return visible units as the user's rows."""
        return self.present(self.decode(units))
