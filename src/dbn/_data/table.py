"""Turns whatever table the user has into numbers that the core can read in place."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, SupportsIndex

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

import dbncore
from dbn._checks import shown
from dbn._types import Array, ArrayLike

from .columns import Level, LevelCodes, as_array, as_frame, has_zone, kind_of, levels_of, to_numbers

MAX_LEVELS = 1000
INFREQUENT = "<infrequent>"  # a level that stands for those that are too rare to store
FEW_CELLS = 4000  # which are quicker to take as objects than to ask pandas for by column

Names = list[str] | None
Levels = dict[int, list[Level]]
"""For each column of text or categories, the values that its codes 0, 1, ... stand for."""
Times = dict[int, bool | None]
"""For each column of times, whether they have a zone, if that is known."""


class Table(NamedTuple):
    """An array or CSR matrix, with text replaced by codes, and times by seconds since 1970."""

    values: Array | sparse.csr_matrix  # (n_rows, n_columns)
    names: Names
    levels: Levels
    times: Times
    unseen: tuple[tuple[int, object, int], ...] = ()  # column, commonest new level, and its rows
    unclipped: "Table | None" = None  # if some values lay beyond a model's bounds

    @property
    def n_rows(self) -> int:
        """How many rows there are."""
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        """How many columns there are."""
        return self.values.shape[1]

    @property
    def is_numeric(self) -> bool:
        """Whether it has no column of categories or times."""
        return not (self.levels or self.times)

    def column(self, number: int) -> Array:
        """Copy one column as float64."""
        return self._replace(values=self.values[:, [number]]).dense()[:, 0]

    def describe(self, column: SupportsIndex) -> str:
        """Name a column for a message."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def changed(self, change: Callable[[Array, Array], Array]) -> "Table":
        """Return a copy with each cell put through a function of it and its column's number."""
        values, columns = self.values, np.arange(self.n_columns)
        if isinstance(values, np.ndarray) or change(np.zeros(self.n_columns), columns).any():
            return self._replace(values=change(self.dense(), columns))
        values = values.astype(float)
        values.sum_duplicates()
        values.data = change(values.data, values.indices)
        return self._replace(values=values)

    def dense(self, rows: Array | slice = slice(None)) -> Array:
        """Copy some rows as float64."""
        part = self.values[rows]
        return np.array(part if isinstance(part, np.ndarray) else part.toarray(), float, order="C")


def column_number(key: object, names: Names, n_columns: int, setting: str) -> int:
    """Find a column given by name or by position."""
    if names and isinstance(key, str) and key in names:
        if names.count(key) > 1:
            raise ValueError(f"Several columns are named {key!r}. In {setting}, give a position.")
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < n_columns:
        return int(key)
    raise ValueError(f"{setting} refers to column {key!r}, which X does not have.")


def names_of(X: ArrayLike) -> Names:
    """Return a data frame's column names as text, unless none of them is text."""
    columns = (
        X.column_names if isinstance(X, pa.Table | pa.RecordBatch) else getattr(X, "columns", ())
    )
    labels = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    return list(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


@dataclass
class Schema:
    """Which of a model's columns hold categories or times, and which it ignores."""

    levels: Levels
    times: Times = field(default_factory=dict)
    ignored: Collection[int] = ()

    @functools.cached_property
    def codes(self) -> dict[int, LevelCodes]:
        """For each categorical column, the position of each level."""
        return {column: LevelCodes(levels) for column, levels in self.levels.items()}


def read_table(X: ArrayLike, schema: Schema | None = None, allow_unseen: bool = False) -> Table:
    """Read `X`, by a model's schema if it has fixed one.

    An unseen level is a missing value if that is allowed, and otherwise joins any pooled ones.
    """
    is_numeric, readable = not (schema and (schema.levels or schema.times)), dbncore.core.CELL_TYPES
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in readable and is_numeric:
        return Table(X, None, {}, {})
    if hasattr(X, "columns"):
        return _read_frame(as_frame(X), names_of(X), schema, allow_unseen)
    values = as_array(X)
    if sparse.issparse(values):
        return Table(_checked_csr(values), None, {}, {})
    if (schema and schema.levels) or values.dtype.kind in "OUSmM":
        return _read_frame(as_frame(values), None, schema, allow_unseen)
    if values.dtype == bool:
        values = values.view(np.uint8)
    elif values.dtype not in readable:
        native = values.dtype.newbyteorder("=")
        values = values.astype(
            native if native in readable else np.result_type(native, "f4").char.replace("g", "d")
        )
    return Table(values, None, {}, {})


def _checked_csr(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Make sure that the core can follow the matrix's indices without leaving its arrays."""
    data = matrix.data if matrix.dtype in dbncore.core.CELL_TYPES else matrix.data.astype(float)
    parts = map(np.ascontiguousarray, (data, matrix.indices, matrix.indptr))
    own = sparse.csr_matrix(tuple(parts), matrix.shape)
    own.check_format(full_check=True)
    return own


def _read_frame(
    frame: pd.DataFrame, names: Names, schema: Schema | None, allow_unseen: bool
) -> Table:
    kinds = [dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in frame.dtypes.tolist()]
    plain = np.array([kind in "biuf" for kind in kinds])
    if schema:
        plain[[index for index in (*schema.levels, *schema.times) if index < len(plain)]] = False
    if plain.all():
        is_mixed = "b" in kinds and len(set(kinds)) > 1  # which pandas would make objects of
        return read_table(frame.to_numpy(float if is_mixed else None))._replace(names=names)

    table = Table(np.empty(frame.shape), names, {}, {})
    cells = frame.to_numpy(object) if frame.size <= FEW_CELLS else None
    table.values[:, plain] = (
        frame.loc[:, plain].to_numpy(float) if cells is None else cells[:, plain]
    )
    for index in np.flatnonzero(~plain).tolist():
        if schema and index in schema.levels:
            own = frame.iloc[:, index] if cells is None else cells[:, index]
            table.levels[index] = schema.levels[index]
            codes = _codes(own, schema.codes[index], table.describe(index), allow_unseen)
            table.values[:, index] = codes
            if index not in schema.ignored and len(new := own[np.isnan(codes) & pd.notna(own)]):
                table = table._replace(
                    unseen=(*table.unseen, (index, *Counter(new).most_common(1)[0]))
                )
        else:
            table.values[:, index] = _read_column(frame.iloc[:, index], index, table, schema)
    return table


def _read_column(column: pd.Series, index: int, table: Table, schema: Schema | None) -> ArrayLike:
    """Return a column's cells as numbers, and note any levels or times in the table."""
    name = table.describe(index)
    kind = "time" if schema and index in schema.times else kind_of(column)
    if schema and index in schema.ignored and index not in schema.times and kind != "number":
        return np.nan  # it may have been empty, and so of no known kind
    if kind == "category" and not schema:
        table.levels[index] = levels_of(column)
        return _codes(column, LevelCodes(table.levels[index]), name, False)
    values = to_numbers(column, kind, name)
    if kind == "time":
        table.times[index] = has_zone(column, name, schema.times.get(index) if schema else None)
        if schema and index not in schema.times:
            raise ValueError(f"X's {name} holds dates, but held numbers in training.")
    return values


def _codes(cells: ArrayLike, codes: LevelCodes, name: str, allow_unseen: bool) -> Array:
    positions, distinct = pd.factorize(cells)  # a missing value's is -1
    values, pooled = distinct.tolist(), None if allow_unseen else codes.exact.get(INFREQUENT)
    found = [pooled if (code := codes.find(value)) is None else code for value in values]
    if None in found and not allow_unseen:
        raise unseen_category(name, values[found.index(None)], list(codes.exact))
    return np.array([*found, None], float)[positions]


def unseen_category(name: str, value: object, levels: list[object]) -> ValueError:
    """Word the error for a category that the model has no unit for."""
    return ValueError(
        f"X's {name} holds {value!r}, a category not seen in training ({shown(levels)}). "
        "Correct it, or use missing='auto' to treat it as unknown."
    )


def merge_levels(shards: Sequence[Levels]) -> Levels:
    """Unite the levels that several tables found in the same columns."""
    # A part in which a column is wholly empty finds no levels for it.
    return {
        column: list(dict.fromkeys(level for shard in shards for level in shard.get(column, ())))
        for column in sorted(set().union(*shards))
    }
