"""A fitted mapping between the user's columns and a model's visible units."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dbn._data.summary import scan
from dbn._data.table import Levels, Table, names_of, read_table, unseen_category
from dbn._engine.job import ASINH, INDICATOR, LINEAR, Recipe
from dbn._engine.units import UNITS, Side, spans
from dbn._types import ArrayLike


@dataclass
class Encoding:
    """Each unit reads one column, as `Recipe` describes; a column may feed several units."""

    readings: list[str]  # one a column
    types: list[str]  # likewise
    side: Side
    column: np.ndarray  # (n_units,), as are the next four
    kind: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    means: np.ndarray
    levels: Levels
    names: list[str] | None

    @functools.cached_property
    def strict(self) -> np.ndarray:
        """For each column, whether a value outside its type's support is refused."""
        return np.array([name in UNITS for name in self.readings])

    @functools.cached_property
    def recipe(self) -> Recipe:
        """The core's view of this encoding."""
        if len(self.column) == len(self.types) and (self.kind == LINEAR).all():
            return Recipe(self.offset, self.scale)
        return Recipe(self.offset, self.scale, self.column, self.kind)

    @functools.cached_property
    def log_jacobian(self) -> float:
        """What turns a log-density over units into one over the user's columns."""
        continuous = [span for name, span in spans(self.side) if not UNITS[name].discrete]
        return float(sum(np.log(self.scale[span]).sum() for span in continuous))

    @functools.cached_property
    def _groups(self) -> dict[int, np.ndarray]:
        """The indicator units of each categorical column."""
        indicators = self.kind == INDICATOR
        columns = np.unique(self.column[indicators]).tolist()
        return {column: np.flatnonzero(indicators & (self.column == column)) for column in columns}

    @functools.cached_property
    def _first_units(self) -> np.ndarray:
        return np.unique(self.column, return_index=True)[1]

    @functools.cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The values beyond which a column is refused or, if its type was automatic, queried."""
        low, high = np.array([UNITS[name][:2] for name in self.types]).T
        slack = np.where(self.strict, 1e-6, 2.0)
        offset, scale = self.offset[self._first_units], self.scale[self._first_units]
        low, high = (low - slack) / scale + offset, (high + slack) / scale + offset
        low[list(self._groups)], high[list(self._groups)] = -np.inf, np.inf
        return low, high

    @functools.cached_property
    def _largest(self) -> np.ndarray:
        """The sizes past which a column's cells could overflow float32 on the way up."""
        first = self._first_units
        largest = np.abs(self.offset[first]) + 1e12 / self.scale[first]
        return np.where(self.kind[first] == LINEAR, largest, np.inf)

    @property
    def twins(self) -> tuple[np.ndarray, np.ndarray]:
        """The linear and the compressed unit of each column that has both."""
        compressed = np.flatnonzero(self.kind == ASINH)
        linear = self._first_units[self.column[compressed]]
        return linear[linear != compressed], compressed[linear != compressed]

    def read(self, X: ArrayLike, allow_nan: bool, owner: str) -> Table:
        """Read rows that must have these columns. `owner` names the estimator in messages."""
        if (names := names_of(X)) != self.names:
            self._object_to(names, owner)
        table = read_table(X, self.levels)
        if table.n_columns != len(self.types):
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting "
                f"{len(self.types)} features as input."
            )
        self.check(table, allow_nan)
        return table

    def _object_to(self, names: list[str] | None, owner: str) -> None:
        """Refuse other column names, or warn of absent ones, in scikit-learn's own words."""
        import pandas as pd

        if names and len(set(names)) < len(names):
            raise ValueError(f"X repeats a column name, and {owner} was fitted on other names.")
        stand_in = type(owner, (BaseEstimator,), {})()
        if self.names:
            stand_in.feature_names_in_ = np.array(self.names, object)
        header = pd.DataFrame(columns=names)
        validate_data(stand_in, header, reset=False, skip_check_array=True, ensure_2d=False)

    def check(self, table: Table, allow_nan: bool) -> None:
        """Refuse values that these units cannot stand for."""
        least, most = scan(table, allow_nan)[:2]
        self.check_range(table, least, most)
        for column, units in self._groups.items():
            if column in self.levels:
                continue
            values = table.column(column)
            unseen = values[~np.isin(values, self.offset[units]) & ~np.isnan(values)]
            if unseen.size:
                raise unseen_category(
                    table.describe(column), float(unseen[0]), self.offset[units].tolist()
                )

    def check_one_hot(self, table: Table) -> None:
        """Refuse rows in which no filling could leave a one-hot group with exactly one 1."""
        for name, span in spans(self.side):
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

    def check_range(self, table: Table, least: np.ndarray, most: np.ndarray) -> None:
        """Refuse columns whose extremes lie outside their units' support."""
        too_large = np.maximum(-least, most) > self._largest
        if too_large.any():
            raise ValueError(
                f"X's {table.describe(int(too_large.argmax()))} holds a value too large for this "
                "model: over 1e12 times the column's scale in training. Correct it."
            )
        outside = (least < self._limits[0]) | (most > self._limits[1])
        if not outside.any():
            return
        column = int((outside * (1 + self.strict)).argmax())
        found = f"X's {table.describe(column)} runs from {least[column]:g} to {most[column]:g}"
        if self.strict[column]:
            low, high = UNITS[self.types[column]][:2]
            raise ValueError(
                f"{found}, but {self.types[column]} units take values from {low:g} to {high:g}. "
                "Rescale it, or use visible='auto'."
            )
        warnings.warn(
            f"{found}, far outside its range in training. Is it scaled the same way?", stacklevel=2
        )

    def decode(self, units: np.ndarray) -> np.ndarray:
        """Return values in the user's scale, with each category's code or number."""
        if self.recipe.column is None and not self.offset.any() and (self.scale == 1).all():
            return units
        first = self._first_units
        values = units[:, first] / self.scale[first] + self.offset[first]
        for column, group in self._groups.items():
            values[:, column] = self.offset[group][units[:, group].argmax(axis=1)]
        return np.asarray(values)

    def fill_in(self, table: Table, units: np.ndarray) -> np.ndarray:
        """Decode units into the gaps of a table, whose other cells stay exactly as they are."""
        values = table.dense()
        return np.where(np.isnan(values), self.decode(units), values)

    def present(self, values: np.ndarray) -> ArrayLike:
        """Return decoded values as they are, or as a DataFrame if some columns hold text."""
        if not self.levels:
            return values
        import pandas as pd

        frame = pd.DataFrame(values)
        for column, levels in self.levels.items():
            frame[column] = np.array(levels, object)[values[:, column].astype(int)]
        return frame.set_axis(self.names or frame.columns, axis=1)
