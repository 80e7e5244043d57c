"""What ``visible="auto"`` makes of each column."""

from collections.abc import Mapping, Sequence

import numpy as np

from dbn._backend import statistics
from dbn._checks import choice
from dbn._types import Array

from .encoders import ENCODERS, one_hot_groups
from .profile import Profile
from .table import Table, column_number

Visible = str | Sequence[str] | dict[str | int, str]


def given_encoders(visible: Visible, table: Table) -> Array:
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


def shared_codes(profile: Profile) -> list[int]:
    """Return the whole numbers that every column uses as codes, as an alignment does, if any."""
    codes = statistics.possible_codes(profile.summary)
    may_be_codes = len(codes) and profile.table.is_numeric
    return (
        codes.tolist() if may_be_codes and statistics.are_codes(profile.sample, codes[1:-1]) else []
    )


def common_encoder(given: Array, profile: Profile, preferred: str | None) -> str | None:
    """Return the one encoder that suits every column, if any does. Bits come before `preferred`."""
    summary = profile.summary
    if summary.minimum.min() < 0 and (summary.ones == summary.present).all():
        return "sign"
    if summary.binary.all():
        return "bit"
    is_free = profile.table.is_numeric and (given == "auto").all()
    if not preferred and is_free and statistics.are_intensities(summary):
        return "probability" if summary.maximum.max() == 1 else "intensity"
    return preferred


def choose_encoders(given: Array, profile: Profile, common: str | None, bounded: bool) -> Array:
    """Replace each "auto". Exponential hidden units need real columns to be `bounded`."""
    table, summary = profile.table, profile.summary
    encoders, is_automatic = given.copy(), given == "auto"
    if (is_empty := (summary.present == 0) & (given != "ignored")).any():
        raise ValueError(f"X's {table.describe(is_empty.argmax())} is empty. Leave it out.")
    encoders[is_automatic] = common or ("bounded" if bounded else "gaussian")
    if not common:
        encoders[is_automatic & summary.binary] = "bit"
    encoders[[column for column in table.levels if is_automatic[column]]] = "categorical"
    if not common:
        encoders[one_hot_groups(is_automatic & (encoders == "bit"), profile) >= 0] = "one-hot"
    return encoders
