"""Checks on settings. Each returns the value or raises a ValueError that names the setting."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
import psutil


def is_auto(value: object) -> bool:
    """Tell whether a setting was left for the library to choose."""
    return isinstance(value, str) and value == "auto"


def listed(value: object) -> list[object]:
    """Return a setting's entries, or the setting as the only one."""
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def whole(name: str, value: object, least: int = 1, most: int = 2**31 - 1) -> int:
    """Require an integer within inclusive limits."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from {least} to {most}; got {value!r}.")
    return int(value)


def real(name: str, value: object, low: float, high: float = math.inf, ends: str = "[)") -> float:
    """Require a number in an interval, whose brackets are `ends`."""
    if isinstance(value, Real):
        number = float(value)
        if (
            low < number < high
            or (number, ends[0]) == (low, "[")
            or (number, ends[1]) == (high, "]")
        ):
            return number
    raise ValueError(f"{name} must be a number in {ends[0]}{low}, {high}{ends[1]}; got {value!r}.")


def flag(name: str, value: object) -> bool:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Require one of a few names."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return str(value)


def fits_in_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse at once what the system would grant and then kill us for using."""
    if n_bytes > 2**26 and n_bytes > (free := psutil.virtual_memory().available):
        raise ValueError(
            f"{what} needs {n_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free. "
            f"{remedy}"
        )
