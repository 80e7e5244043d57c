"""What every reader gives: columns whose cells are still as the file has them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.string()
SAMPLED_CELLS = 20_000
Label = str | int  # a column's name or, if it has none, its position


class Request(NamedTuple):
    """What the user has said about a file. None leaves a matter to be found from the file."""

    format: str | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    quotes: bool | None = None
    header: bool | None = None
    units_row: bool | None = None
    sheet: str | None = None
    bare: bool = False  # whether a table with no header is acceptable
    one_column: bool = False  # whether one is expected, so that spaces separate nothing
    streams: bool = False  # whether the rows may come in several parts


@dataclass(eq=False)
class Column:
    """One column. It is no pandas Series, since making 10,000 of those takes a second."""

    label: Label
    cells: pa.ChunkedArray | np.ndarray  # an array holds numbers, and may be a view of a file
    places: pd.Index  # each cell's "line" or "row"
    levels: Sequence[str] = ()  # the categories that the file declares
    # Kept by hand, since before Python 3.12 cached_property lets only one thread work at a time.
    _spellings: tuple[np.ndarray, pa.Array] | None = field(default=None, init=False)

    @property
    def arrow(self) -> pa.ChunkedArray:
        """The cells, for Arrow's functions."""
        return pa.chunked_array([self.cells]) if isinstance(self.cells, np.ndarray) else self.cells

    @property
    def is_numeric(self) -> bool:
        """Whether the file itself stores numbers here."""
        if isinstance(self.cells, np.ndarray):
            return True
        kind = self.cells.type
        if pa.types.is_boolean(kind):
            return not self.cells.null_count  # as pandas has it
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))

    @property
    def is_text(self) -> bool:
        """Whether the file stores text here."""
        return not isinstance(self.cells, np.ndarray) and bool(self.cells.type == TEXT)

    @property
    def may_hold_integers(self) -> bool:
        """Whether whole numbers here are meant as integers, though they were read as floats."""
        return self.is_text or bool(pa.types.is_integer(self.arrow.type))

    @property
    def spellings(self) -> tuple[np.ndarray, pa.Array]:
        """Each cell's position among the different ones, and those as text with no padding."""
        self._spellings = self._spellings or self._spell()
        return self._spellings

    def _spell(self) -> tuple[np.ndarray, pa.Array]:
        arrow = self.arrow
        if pa.types.is_nested(arrow.type):
            raise ValueError(f"Column {self.label!r} holds lists or records, not single values.")
        if not self.is_text:
            codes, values = arrow.to_pandas(integer_object_nulls=True).factorize()
            text = pa.array([*map(str, values), ""])
            return np.where(codes < 0, len(values), codes), pc.utf8_trim_whitespace(text)
        coded = (arrow.fill_null("") if arrow.null_count else arrow).dictionary_encode()
        last = coded.chunks[-1].dictionary  # all the chunks share it
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in coded.chunks])
        return codes, pc.utf8_trim_whitespace(last)

    @functools.cached_property
    def sample(self) -> "Column":
        """Some cells at random, which settle what is plain about a long column."""
        if len(self.places) <= 2 * SAMPLED_CELLS:
            return self
        rng = np.random.default_rng(0)
        rows = np.sort(rng.choice(len(self.places), SAMPLED_CELLS, replace=False))
        chunks = self.arrow.chunks  # one at a time, or Arrow would join them all first
        starts = np.cumsum([0, *map(len, chunks)])
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        taken = [
            chunk.take(part - starts[n])
            for n, (chunk, part) in enumerate(zip(chunks, parts, strict=True))
        ]
        return Column(self.label, pa.chunked_array([pa.concat_arrays(taken)]), self.places[rows])

    def series(self) -> pd.Series:
        """Return the cells for output, in a type that does not depend on their gaps."""
        if isinstance(self.cells, np.ndarray):
            return pd.Series(self.cells, name=self.label)
        kind = self.cells.type
        if pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
            return self.cells.to_pandas().rename(self.label)
        return pd.Series(pd.arrays.ArrowExtensionArray(self.cells), name=self.label)

    def where(self, wrong: np.ndarray) -> str:
        """Word the place and the value of the first wrong cell."""
        first = int(np.argmax(wrong))
        value = self.arrow[first].as_py()
        value = value if isinstance(value, str | int | float) else str(value)
        return f"{self.places.name} {self.places[first]} has {value!r} in column {self.label!r}"


class Part(NamedTuple):
    """All of a table's rows, or some that follow one another."""

    columns: list[Column]
    asides: Sequence[Column] = ()  # such as an index: used only when asked for by name
    matrix: np.ndarray | None = None  # the first columns in one piece, to be used without a copy


def holds_byte(text: pa.ChunkedArray, byte: bytes) -> bool:
    """Tell quickly whether some cell may hold a character. A slice answers for its whole array."""
    return any(byte in bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)


def row_numbers(count: int, first: int = 0) -> pd.Index:
    """Return the places of rows in a file that has no lines."""
    return pd.RangeIndex(first, first + count, name="row")
