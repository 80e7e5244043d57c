"""Reads a column's cells as numbers or as categories."""

import contextlib
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbn._files import cells
from dbn._files.ahead import map_ahead
from dbn._files.column import Column, holds_byte

_USUAL_GAPS = pa.array(["NaN", *cells.NO_NUMBER, *map(str.upper, cells.NO_NUMBER)])
_NULL = pa.scalar(None, pa.string())
PROBED_CELLS, PROBED_FOR_COMMAS = 16, 1000
PLAIN_EVIDENCE = 100  # cells of a sample, beyond which chance cannot mislead it
JOINED_COLUMNS, MOST_JOINED_ROWS = 64, 10_000


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Mark the cells that are wholly a pattern, in any letter case."""
    return np.asarray(pc.match_substring_regex(text, f"(?i)^(?:{pattern})$").fill_null(False))


def are_absent(text: pa.Array) -> np.ndarray:
    """Mark the cells that are empty, or say that a number or a date is missing."""
    return np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(cells.NO_NUMBER)))


def decimal_mark(columns: Sequence[Column]) -> str:
    """Return "," if some number has a comma that cannot be grouping thousands."""
    for head in (column.arrow[:PROBED_FOR_COMMAS] for column in columns if column.is_text):
        # Looking at the bytes first spares most columns the patterns.
        if not holds_byte(head, b","):
            continue
        text = pc.utf8_trim_whitespace(head)
        commas = matches(text, r"[-+]?[0-9]+,[0-9]+(?:e[-+]?[0-9]+)?")
        grouped = matches(text, r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
        if (commas & ~grouped).any() and commas.sum() > matches(text, r".*\..*").sum():
            return ","
    return "."


def _cast(text: pa.ChunkedArray) -> np.ndarray | None:
    with contextlib.suppress(pa.ArrowInvalid):
        return np.asarray(text.cast(pa.float64()).to_numpy())
    return None


def _without_gaps(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(text, _USUAL_GAPS), _NULL, text)


def _clean_numbers(column: Column, decimal: str) -> np.ndarray | None:
    """Return a column that is all numbers and gaps, as nearly all are, or else None."""
    text = column.arrow
    if column.is_numeric:
        return np.asarray(text.to_numpy())
    if not column.is_text:
        return None
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    # A cast that fails is slow, so a few cells are tried first.
    is_long = len(text) > 100 * PROBED_CELLS
    if is_long and _cast(_without_gaps(text[:PROBED_CELLS])) is None:
        return None
    values = None if is_long and _cast(text[: 100 * PROBED_CELLS]) is None else _cast(text)
    values = _cast(_without_gaps(text)) if values is None else values
    return None if values is None or np.isinf(values).any() else values


def _number_pattern(decimal: str) -> str:
    return cells.NUMBER.pattern.replace(".,", decimal)


def _checked_numbers(column: Column, decimal: str, codes: np.ndarray, text: pa.Array) -> np.ndarray:
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    plain = pc.if_else(matches(text, _number_pattern(decimal)), text, _NULL)
    values = np.array(pc.replace_substring(plain, ",", ".").cast(pa.float64()))
    values[matches(text, "true")], values[matches(text, "false")] = 1, 0
    if (wrong := (~np.isfinite(values) & ~are_absent(text))[codes]).any():
        units = " If that row holds units, pass --units-row." * bool(wrong[0] and wrong.sum() == 1)
        raise ValueError(
            f"{column.where(wrong)}, which is not a plain number with {decimal!r} as its decimal "
            "mark. Correct or empty the cell, or use --decimal; to train on such a column as "
            f"categories, use --text.{units}"
        )
    return np.asarray(values[codes])


def as_numbers(column: Column, decimal: str) -> np.ndarray:
    """Read numbers. An empty cell or NA is missing, True is 1, and a duration is in seconds."""
    if isinstance(column.cells, np.ndarray):
        return column.cells
    if pa.types.is_duration(kind := column.cells.type) or pa.types.is_time(kind):
        unit = pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
        return np.asarray(column.cells.cast(unit, safe=False).cast(pa.int64()).to_numpy() / 1e6)
    if (values := _clean_numbers(column, decimal)) is not None:
        return values
    return _checked_numbers(column, decimal, *column.spellings)


def _starts_as_code(text: pa.StringArray) -> bool:
    """Tell, from the bytes, whether some cell may be a 0 and then another digit."""
    offsets = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)
    starts = offsets[:-1][np.diff(offsets) > 1]
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return bool((data.take(starts[data.take(starts) == ord("0")] + 1) >= ord("0")).any())


def _may_hold_codes(column: Column) -> bool:
    return not column.is_numeric and any(map(_starts_as_code, column.arrow.chunks))


def _numbers_of_group(group: Sequence[Column], decimal: str) -> dict[Column, np.ndarray]:
    chunks = [chunk for column in group for chunk in column.arrow.chunks]
    chunks = [pa.concat_arrays(chunks)] if len(group) > 1 else chunks
    joined = Column("", pa.chunked_array(chunks), group[0].places)
    values = _clean_numbers(joined, decimal)
    if values is None or _may_hold_codes(joined):
        return {}
    rows = values.reshape(len(group), -1)
    pairs = zip(group, rows, strict=True)
    return {column: row for column, row in pairs if row[0] == row[0] or not np.isnan(row).all()}


def numbers_in_bulk(columns: Sequence[Column], decimal: str) -> dict[Column, np.ndarray]:
    """Read columns of plain numbers on threads, and short ones joined, as each call has its cost.

    Any that are left out need reading one by one.
    """
    firsts = {column: column.cells[0].as_py() or "" for column in columns if column.is_text}
    likely = [c for c, first in firsts.items() if cells.is_number(first) or cells.is_absent(first)]
    count = JOINED_COLUMNS if likely and len(likely[0].places) <= MOST_JOINED_ROWS else 1
    groups = [likely[n : n + count] for n in range(0, len(likely), count)]
    found = map_ahead(lambda group: _numbers_of_group(group, decimal), groups)
    return {column: values for each in found for column, values in each.items()}


def _count_numbers(column: Column, decimal: str) -> tuple[int, int]:
    """Count the cells that look like numbers, and those that are not absent."""
    codes, text = column.spellings
    counts = np.bincount(codes, minlength=len(text))
    numeric = matches(text, f"{_number_pattern(decimal)}|{cells.NUMBER_LIKE}")
    if numeric.any():
        numeric = numeric & ~matches(text, r"[0-9]+\. ?[0-9][0-9]?\. ?[0-9]+")  # a date or version
    return counts[numeric].sum(), counts[~are_absent(text)].sum()


def numbers_if_meant(column: Column, decimal: str) -> np.ndarray | None:
    """Read a column that is meant as numbers, even if some of its cells are not; or return None."""
    if isinstance(column.cells, np.ndarray):
        return column.cells
    if column.levels:
        return None
    values = _clean_numbers(column, decimal)
    has_some = values is not None and (column.is_numeric or not np.isnan(values).all())
    if values is not None and has_some and not _may_hold_codes(column):
        return values
    n_numbers, n_present = _count_numbers(column.sample, decimal)
    if n_present > PLAIN_EVIDENCE and n_numbers < n_present / 4:
        return None
    codes, text = column.spellings
    n_numbers, n_present = _count_numbers(column, decimal)
    if n_numbers <= n_present / 2:
        is_empty = not pc.max(pc.binary_length(text)).as_py()
        return np.full(len(codes), np.nan) if is_empty else None
    if (is_code := matches(text, cells.CODE)).any():
        if is_code[codes].sum() < len(codes) / 2:
            message = f"{column.where(is_code[codes])}, so that column is read as categories."
            warnings.warn(message, stacklevel=2)
        return None
    return _checked_numbers(column, decimal, codes, text)


def are_whole(values: pd.Series) -> bool:
    """Tell whether all but the gaps are integers, and small enough to be exact as floats."""
    return bool(((values % 1 == 0) & (values.abs() < 2**53) | values.isna()).all())


def _sample_all_differs(column: Column) -> bool:
    n_sampled = len(column.sample.places)
    expected_repeats = n_sampled**2 / (2 * len(column.places))  # were every value there twice
    is_telling = expected_repeats > PLAIN_EVIDENCE
    return is_telling and len(column.sample.spellings[1].unique()) == n_sampled


def spell_ahead(columns: Sequence[Column]) -> None:
    """Find on threads the spellings of long columns of text, except those that will need none."""
    long = [c for c in columns if c.is_text and len(c.places) > MOST_JOINED_ROWS]
    list(map_ahead(lambda column: _sample_all_differs(column) or column.spellings, long))


def mostly_differs(column: Column) -> bool:
    """Tell whether a column is like names or identifiers, which are no use as categories."""
    if _sample_all_differs(column):
        return True
    codes, text = column.spellings
    filled = np.asarray(pc.binary_length(text)) > 0
    enough = max(10, (len(codes) if filled.all() else filled[codes].sum()) / 2)
    return bool(filled.sum() > enough and len(pc.filter(text, filled).unique()) > enough)


def as_text(column: Column, known: Sequence[object] = (), strict: bool = True) -> pd.Categorical:
    """Read categories, spelled as in `known` if that is given. An empty cell is missing.

    One that is not known is refused if `strict`, and otherwise joins the categories.
    """
    codes, text = column.spellings
    found = [cells.tidy(spelling) for spelling in text.to_pylist()]
    levels = list(known or column.levels or sorted(set(found) - {""}))
    position: dict[object, int] = {level: index for index, level in enumerate(levels)}
    position[""], expected = -1, levels.copy()
    match = cells.matcher(expected)
    for index, spelling in enumerate(found):
        if spelling in position:
            continue
        if (level := match(spelling)) is not None:
            position[spelling] = position[level]
        elif strict:
            raise ValueError(
                f"{column.where(codes == index)}, a category not seen in training "
                f"({cells.shown(expected)}). Correct it, or empty the cell."
            )
        else:
            position[spelling] = len(levels)
            levels.append(spelling)
    narrowest = np.min_scalar_type(-1 - len(levels))
    recoded = np.array([position[spelling] for spelling in found], narrowest).take(codes)
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object), validate=False)
