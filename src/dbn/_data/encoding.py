"""A fitted mapping between the user's columns and a model's visible units."""

import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import dbncore
from dbn._data.summary import scan
from dbn._data.table import Levels, Table, unseen_category
from dbn._engine.job import ASINH, INDICATOR, LINEAR, Recipe
from dbn._engine.units import UNITS, Segments, spans


@dataclass
class Encoding:
    """Each unit reads one column, as `Recipe` describes; a column may feed several units."""

    types: list[str]  # one a column
    segments: Segments
    column: np.ndarray
    kind: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    means: np.ndarray
    levels: Levels
    names: list[str] | None
    chosen: np.ndarray  # for each column, whether the user named its type

    @functools.cached_property
    def recipe(self) -> Recipe:
        """The core's view of this encoding."""
        if len(self.column) == len(self.types) and (self.kind == LINEAR).all():
            return Recipe(self.offset, self.scale)
        return Recipe(self.offset, self.scale, self.column, self.kind)

    @functools.cached_property
    def log_jacobian(self) -> float:
        """What turns a log-density over units into one over the user's columns."""
        continuous = [span for name, span in spans(self.segments) if UNITS[name].continuous]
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
        supports = {name: dbncore.core.support(name) for name in set(self.types)}
        low, high = np.array([supports[name] for name in self.types]).T
        slack = np.where(self.chosen, 1e-6, 2.0)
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

    def without_tails(self, dropped: np.ndarray) -> "Encoding":
        """Return an encoding that keeps only the compressed unit of the `twins` marked."""
        linear, compressed = (units[dropped] for units in self.twins)
        units = np.arange(len(self.kind))
        units[linear] = compressed
        units = np.delete(units, compressed)
        *earlier, (name, size) = self.segments  # compressed units come last
        last = [(name, size - len(compressed))] if size > len(compressed) else []
        arrays = ("column", "kind", "offset", "scale", "means")
        return replace(
            self, segments=(*earlier, *last), **{a: getattr(self, a)[units] for a in arrays}
        )

    def check(self, table: Table, allow_nan: bool) -> None:
        """Refuse values that these units cannot stand for."""
        least, most = scan(table, allow_nan)[:2]
        self.check_range(table, least, most)
        for column, units in self._groups.items():
            if column in self.levels:
                continue
            values = table.dense((slice(None), [column]))
            unseen = values[~np.isin(values, self.offset[units]) & ~np.isnan(values)]
            if unseen.size:
                raise unseen_category(
                    table.describe(column), float(unseen[0]), self.offset[units].tolist()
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
        column = int((outside * (1 + self.chosen)).argmax())
        found = f"X's {table.describe(column)} runs from {least[column]:g} to {most[column]:g}"
        if self.chosen[column]:
            low, high = dbncore.core.support(self.types[column])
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
        return values

    def present(self, values: np.ndarray) -> Any:
        """Return decoded values as they are, or as a DataFrame if some columns hold text."""
        if not self.levels:
            return values
        import pandas as pd

        frame = pd.DataFrame(values)
        for column, levels in self.levels.items():
            frame[column] = np.array(levels, object)[values[:, column].astype(int)]
        return frame.set_axis(self.names or frame.columns, axis=1)
