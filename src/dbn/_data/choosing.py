"""What ``visible="auto"`` makes of each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from dbn._checks import choice
from dbncore import statistics

from .encoders import ENCODERS, one_hot_groups
from .profile import Profile
from .summary import Summary
from .table import Table, column_number

# Intensities are many columns on one scale, with a background of zeros.
MIN_INTENSITY_COLUMNS, MIN_BACKGROUND = 16, 0.25

MIN_SITES, MIN_CODED_ROWS, MAX_CODES, MAX_ZERO_CODES = 10, 30, 32, 0.7

Visible = str | Sequence[str] | dict[str | int, str]


def given_encoders(visible: Visible, table: Table) -> np.ndarray:
    """Read an estimator's `visible` as a name in ENCODERS, or "auto", for each column."""
    encoders = np.full(table.n_columns, "auto", object)
    if isinstance(visible, Mapping):
        for key, name in visible.items():
            encoders[column_number(key, table.names, table.n_columns, "visible")] = name
    elif isinstance(visible, str) or len(visible) == table.n_columns:
        encoders[:] = visible
    else:
        raise ValueError(
            f"visible names {len(visible)} unit types, but X has {table.n_columns} columns."
        )
    for name in set(encoders):
        choice("visible", name, ("auto", *ENCODERS))
    return encoders


def are_probabilities(profile: Profile) -> bool:
    """Tell probabilities from measurements that keep off 0 and 1, which are no bits."""
    summary = profile.summary
    is_in_range = summary.minimum.min() >= 0 and summary.maximum.max() <= 1
    at_ends = (summary.zeros + summary.ones).sum() >= MIN_BACKGROUND * summary.present.sum()
    # Bits of the same means would vary more, but not by much.
    near_ends = summary.variance.sum() > (summary.mean * (1 - summary.mean)).sum() / 2
    is_wide = len(summary.maximum) >= MIN_INTENSITY_COLUMNS
    return profile.table.is_numeric and is_in_range and (at_ends or (is_wide and near_ends))


def shared_codes(profile: Profile) -> range | None:
    """Return the whole numbers that every column uses as codes, as an alignment does, if any."""
    summary = profile.summary
    low, high = summary.minimum.min(), summary.maximum.max()
    is_large = len(summary.mean) >= MIN_SITES and summary.n_rows >= MIN_CODED_ROWS
    is_counted = summary.zeros.mean() > MAX_ZERO_CODES * summary.n_rows
    has_few = low in (0, 1) and high - low in range(2, MAX_CODES)
    if is_counted or not (is_large and has_few and profile.table.is_numeric):
        return None
    codes = range(int(low), int(high) + 1)
    return codes if statistics.are_codes(profile.sample, codes[1:-1]) else None


def _are_intensities(summary: Summary) -> bool:
    lit = summary.maximum[summary.maximum > 0]
    if len(lit) < MIN_INTENSITY_COLUMNS or summary.minimum.min() < 0:
        return False
    background = summary.zeros.sum() / summary.present.sum()
    return bool(background >= MIN_BACKGROUND and np.median(lit) >= 0.75 * lit.max())


def common_encoder(given: np.ndarray, profile: Profile, preferred: str | None) -> str | None:
    """Return the one encoder that suits every column, if any does. Bits come before `preferred`."""
    summary = profile.summary
    if summary.minimum.min() < 0 and (summary.ones == summary.present).all():
        return "sign"
    if summary.binary.all():
        return "bit"
    is_free = profile.table.is_numeric and (given == "auto").all()
    if not preferred and is_free and _are_intensities(summary):
        return "probability" if summary.maximum.max() == 1 else "intensity"
    return preferred


def choose_encoders(
    given: np.ndarray, profile: Profile, common: str | None, bounded: bool
) -> np.ndarray:
    """Replace each "auto". Exponential hidden units need real columns to be `bounded`."""
    table, summary = profile.table, profile.summary
    encoders, is_automatic = given.copy(), given == "auto"
    if (is_empty := (summary.present == 0) & (given != "ignored")).any():
        raise ValueError(f"X's {table.describe(int(is_empty.argmax()))} is empty. Leave it out.")
    encoders[is_automatic] = common or ("bounded" if bounded else "gaussian")
    if not common:
        encoders[is_automatic & summary.binary] = "bit"
    encoders[[column for column in table.levels if is_automatic[column]]] = "categorical"
    if not common:
        encoders[one_hot_groups(is_automatic & (encoders == "bit"), profile) >= 0] = "one-hot"
    return encoders
