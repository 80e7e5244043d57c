"""A table file, and what the user has said or its reader has found about it."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

from pandas import DataFrame, Series

from dbn._types import ArrayLike, Tree, Untyped

STREAMED_CELLS = 250_000

# What a reader yields: the cells as the file has them. An index names rows, and is no feature.
Frames = Iterator[DataFrame]


@dataclass
class TableFile:
    """A matter that is left open is found from the file, and its reader then fills it in."""

    path: Path
    format: str = ""
    encoding: str = "utf-8"
    separator: str = "\t;|, "  # or those it may be; a comma loses a tie, being a decimal mark too
    decimal: str = ""
    dates: str = ""
    quotes: bool | None = None
    header: bool | None = None
    units_row: bool | None = None
    sheet: str = ""
    alphabet: str = "auto"
    usual_decimal: str = ""  # holds unless the file shows its own
    date_orders: Tree = field(default_factory=dict)  # by column
    needs_header: bool = True
    copies_cells: bool = True  # so numbers must stay as they were spelled
    streams: bool = False  # so the rows may come in several frames
    is_padded: bool = False  # spaces stand before quotes
    source: Untyped = None  # its bytes, while it is being read
    place: str = "row"  # or "line"
    places: Untyped = count  # numbers all the rows, on demand
    first_row: int = 0  # of the frame that is being read

    def rows_in_a_frame(self, width: int) -> int:
        """Return the most rows that a reader should yield at a time."""
        return STREAMED_CELLS // width + 1024 if self.streams else 1_000_000_000_000

    def lines(self, errors: str = "strict") -> Iterator[str]:
        """Yield the lines of text, with their ends."""
        with opened(self.path, "rt", encoding=self.encoding, errors=errors, newline="") as text:
            for line in text:
                yield line.lstrip("\ufeff")

    def where(self, cells: Series, is_wrong: ArrayLike) -> str:
        """Word the place and the value of the first wrong cell in a column of the latest frame."""
        row = is_wrong.argmax()
        place = next(islice(self.places(), self.first_row + row, None))
        return f"{self.place} {place} has {str(cells.iloc[row])!r} in column {cells.name!r}"

    def refuse(self, cells: Series, is_wrong: ArrayLike, reason: str) -> None:
        """Raise an error if any cell is wrong."""
        if is_wrong.any():
            raise ValueError(f"{self.where(cells, is_wrong)}, {reason}")


def name_ends(path: Path, pattern: str) -> Untyped:
    """Tell whether a name ends so, in any letter case and before any .gz."""
    return re.search(rf"(?i)(?:{pattern})(\.gz)?$", path.name)


def opened(path: Path, mode: str, **how: Untyped) -> Untyped:
    """Open a file, through gzip if its name says so."""
    return (gzip.open if name_ends(path, r"\.gz") else open)(path, mode, **how)


@contextmanager
def explaining(source: object) -> Iterator[None]:
    """Put a file's name into whatever a reader, or the library behind it, objects to."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"Cannot read {source}: its text has another encoding. Name that, as in --encoding "
            "cp1252 or --encoding utf-16."
        ) from None
    except (ImportError, MemoryError, FileNotFoundError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(f"Cannot read {source}: {str(error).rstrip('.')}.") from error
