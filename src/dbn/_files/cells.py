"""What the cells of a column mean, and how to write them so that they keep that meaning."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dbn._types import T

TEXT = "string[pyarrow]"
NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
NUMBER_LIKE = "[-+(\u2212$€£ ]*[0-9\uff10-\uff19][0-9\uff10-\uff19.,'\u2019 \xa0\u202f]*[-%)$€£ ]*"
CODE = r"0[0-9]+"  # a postcode or an identifier, whose leading zeros matter
NO_NUMBER = ["", ".", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]

FORMULA = re.compile(r"\s*[-=+@]|[\t\r\n]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LOOKALIKE = re.compile(
    rf"[ ($€£.]*\d[\d ,./:%)$€£+-]*(e[-+]?\d+|[ap]m)?|{_MONTH}[ /-]?\d+|\d+[ /-]?{_MONTH}",
    re.IGNORECASE,
)


def guarded(text: str, lookalikes: bool = True) -> str:
    """Put an apostrophe before text that a spreadsheet would run, or take for a number or date."""
    bare = text.lstrip("'")
    changes = FORMULA.match(bare) or (lookalikes and LOOKALIKE.fullmatch(bare))
    return "'" + text if changes else text


def tidy(text: str) -> str:
    """Strip padding and any guard, and compose accents."""
    text = unicodedata.normalize("NFC", text.strip())
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text


def folded(text: str) -> str:
    """Drop the differences that people overlook: letter case and width, spacing, a full stop."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split()).removesuffix(".")


def matching(text: str, known: Sequence[T]) -> T | None:
    """Return the known value that `text` spells, in any letter case if only one does."""
    for fold in (str, tidy, folded):
        found = [value for value in known if fold(str(value)) == fold(text)]
        if len(found) == 1:
            return found[0]
    return None


def is_text(column: pd.Series) -> bool:
    """Tell whether a column's cells are still as the file spelled them."""
    return not pd.api.types.is_numeric_dtype(column)


def where(column: pd.Series, wrong: np.ndarray) -> str:
    """Word the place and the value of the first wrong cell."""
    first = int(np.argmax(wrong))
    value = column.iloc[first : first + 1].tolist()[0]
    return f"{column.index.name} {column.index[first]} has {value!r} in column {column.name!r}"


def decimal_mark(frame: pd.DataFrame) -> str:
    """Return "," if some number has a comma that cannot be grouping thousands."""
    for _, column in frame.head(1000).items():
        if is_text(column):
            cells = column.astype(TEXT).str.strip().dropna()
            commas = cells.str.fullmatch(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
            grouped = cells.str.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
            if (commas & ~grouped).any() and commas.sum() > cells.str.contains(
                ".", regex=False
            ).sum():
                return ","
    return "."


def as_text(column: pd.Series, known: Sequence[object] = ()) -> pd.Series:
    """Read categories, spelled as in `known` if that is given. An empty cell is missing."""
    codes, found = column.factorize()
    values: list[object] = []
    for index, value in enumerate(found):
        text = tidy(str(value)) or None
        values.append(text)
        if known and text is not None and text not in known:
            values[index] = matching(text, known)
            if values[index] is None:
                shown = ", ".join(map(repr, known[:8])) + ", ..." * (len(known) > 8)
                raise ValueError(
                    f"{where(column, codes == index)}, a category not seen in training ({shown}). "
                    "Correct it, or empty the cell."
                )
    return pd.Series(np.array([*values, None], object)[codes], column.index, object, column.name)


def _parse(column: pd.Series, decimal: str) -> tuple[np.ndarray, pd.Series, np.ndarray, np.ndarray]:
    """Return each cell's position among the distinct ones; and their text, value and absence."""
    codes, found = column.astype(TEXT).fillna("").factorize()
    cells = pd.Series(found, dtype=TEXT).str.strip()
    valid = cells.str.fullmatch(NUMBER.pattern.replace(".,", decimal)).to_numpy(bool)
    values = np.full(len(cells), np.nan)
    values[valid] = cells[valid].str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
    return codes, cells, values, cells.str.lower().isin(NO_NUMBER).to_numpy(bool)


def holds_numbers(column: pd.Series, decimal: str) -> bool:
    """Tell whether a column is meant as numbers, even if some of its cells are not."""
    if not is_text(column):
        return True
    codes, cells, values, absent = _parse(column, decimal)
    if cells.str.fullmatch(CODE).any():
        return False
    numeric = ~np.isnan(values) | cells.str.fullmatch(NUMBER_LIKE).to_numpy(bool)
    return bool(numeric[codes].sum() > (~absent[codes]).sum() / 2 or (cells == "").all())


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """Read numbers. An empty cell, or a mark such as NA, is missing."""
    if not is_text(column):
        return column
    codes, _, values, absent = _parse(column, decimal)
    if (wrong := (~np.isfinite(values) & ~absent)[codes]).any():
        raise ValueError(
            f"{where(column, wrong)}, which is not a plain number with {decimal!r} as its decimal "
            "mark. Correct or empty the cell, or use --decimal; to train on such a column as "
            "categories, use --text."
        )
    return pd.Series(values[codes], column.index, name=column.name)
