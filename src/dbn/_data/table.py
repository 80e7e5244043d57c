"""Turns whatever table the user has into numbers that the core can read in place."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

import dbncore
from dbn._types import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

MOST_LEVELS = 1000

Level = str | int | float
Levels = dict[int, list[Level]]
"""For each column of text or categories, the values that its codes 0, 1, ... stand for."""


class Table(NamedTuple):
    """An array or CSR matrix, with text columns replaced by codes."""

    values: np.ndarray | sparse.csr_matrix  # (n_rows, n_columns)
    names: list[str] | None
    levels: Levels

    @property
    def n_rows(self) -> int:
        """How many rows there are."""
        return int(self.values.shape[0])

    @property
    def n_columns(self) -> int:
        """How many columns there are."""
        return int(self.values.shape[1])

    def column(self, number: int) -> np.ndarray:
        """Copy one column as float64."""
        return self._replace(values=self.values[:, [number]]).dense()[:, 0]

    def describe(self, column: int) -> str:
        """Name a column for a message."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def dense(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy some rows as float64."""
        part = self.values[rows]
        return np.array(
            part if isinstance(part, np.ndarray) else part.toarray(), np.float64, order="C"
        )


def column_number(key: object, names: list[str] | None, n_columns: int, setting: str) -> int:
    """Find a column given by name or by position."""
    if names and isinstance(key, str) and key in names:
        if names.count(key) > 1:
            raise ValueError(f"Several columns are named {key!r}. In {setting}, give a position.")
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < n_columns:
        return int(key)
    raise ValueError(f"{setting} refers to column {key!r}, which X does not have.")


def names_of(X: ArrayLike) -> list[str] | None:
    """Return a data frame's column names as text, unless none of them is text."""
    labels = list(getattr(X, "columns", ()))
    return list(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


def read_table(X: ArrayLike, known: Levels | None = None) -> Table:
    """Read `X`, coding its text by the `known` levels if a model has fixed them."""
    readable = dbncore.core.CELL_TYPES
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in readable and not known:
        return Table(X, None, {})
    if hasattr(X, "columns"):
        return _read_frame(X, known)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
    values = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(values):
        return Table(_checked_csr(values), None, {})
    if known or values.dtype.kind in "OUS":
        return _read_frame(values, known)
    if values.dtype.kind in "mM":
        raise ValueError("X holds dates or durations. Convert them to numbers first.")
    if values.dtype == bool:
        values = values.view(np.uint8)
    elif values.dtype not in readable:
        native = values.dtype.newbyteorder("=")
        values = values.astype(
            native if native in readable else np.result_type(native, "f4").char.replace("g", "d")
        )
    return Table(values, None, {})


def _checked_csr(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Make sure that the core can follow the matrix's indices without leaving its arrays."""
    dtype = matrix.dtype if matrix.dtype in dbncore.core.CELL_TYPES else np.float64
    parts = np.ascontiguousarray(matrix.data, dtype), matrix.indices, matrix.indptr
    own = sparse.csr_matrix((parts[0], *map(np.ascontiguousarray, parts[1:])), shape=matrix.shape)
    own.check_format(full_check=True)
    return own


def _read_frame(X: ArrayLike, known: Levels | None) -> Table:
    import pandas as pd

    labels, names = list(getattr(X, "columns", ())), names_of(X)
    if isinstance(X, np.ndarray):
        X = pd.DataFrame(X.astype(str) if X.dtype.kind == "S" else X)
    elif not isinstance(X, pd.DataFrame):
        X = pd.DataFrame({label: X[label].to_numpy() for label in labels})
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}; it needs at least one row and one column.")
    if not known and all(isinstance(t, np.dtype) and t.kind in "iuf" for t in X.dtypes):
        return read_table(X.to_numpy())._replace(names=names)

    table = Table(np.empty(X.shape), names, {})
    for index in range(X.shape[1]):
        column = X.iloc[:, index].infer_objects()
        if column.dtype.kind in "mMc":
            raise ValueError(
                f"X's {table.describe(index)} holds {column.dtype}. Convert it to real numbers."
            )
        is_text = pd.api.types.infer_dtype(column) in ("string", "categorical")
        if is_text if known is None else index in known:
            table.levels[index] = (
                _levels_of(column, table.describe(index)) if known is None else known[index]
            )
            table.values[:, index] = _codes(column, table.levels[index], table.describe(index))
            continue
        try:
            table.values[:, index] = (
                column.astype(object).where(column.notna(), np.nan).astype(np.float64)
            )
        except ValueError as error:
            raise ValueError(f"X's {table.describe(index)} should hold numbers: {error}.") from None
    return table


def _levels_of(column: "pd.Series", name: str) -> list[Level]:
    levels = column.astype("category").cat.categories
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"X's {name} has {len(levels)} different values, and a categorical column may have "
            f"{MOST_LEVELS}. If it is an identifier or free text, leave it out."
        )
    return [
        level if isinstance(level, str | int | float) else str(level) for level in levels.tolist()
    ]


def _codes(column: "pd.Series", levels: list[Level], name: str) -> np.ndarray:
    present = column.notna().to_numpy()
    positions, values = column.factorize()
    number = {level: code for code, level in enumerate(levels)}
    codes = [number.get(value, number.get(str(value))) for value in values.tolist()]
    if None in codes:
        raise unseen_category(name, values.tolist()[codes.index(None)], levels)
    return np.where(present, np.array([*codes, 0])[positions], np.nan)


def unseen_category(name: str, value: object, levels: list[Level]) -> ValueError:
    """Word the error for a category that the model has no unit for."""
    shown = ", ".join(map(repr, levels[:8])) + (", ..." if len(levels) > 8 else "")
    return ValueError(
        f"X's {name} holds {value!r}, a category not seen in training ({shown}). "
        "Correct it, or train on data that includes it."
    )


def merge_levels(shards: list[Levels]) -> Levels:
    """Unite the levels that several tables found in the same columns."""
    # A part in which a column is wholly empty finds no levels for it.
    return {
        column: list(dict.fromkeys(level for shard in shards for level in shard.get(column, ())))
        for column in sorted(set().union(*shards))
    }
