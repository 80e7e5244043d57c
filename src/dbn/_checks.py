"""Checks on settings. Each returns the value or raises a ValueError that names the setting."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import cast

import numpy as np

from ._types import Auto, T

Check = Callable[[str, object], object]


def plain(value: object) -> object:
    """Return a NumPy scalar as the Python value that a user would type, for a message."""
    return value.item() if isinstance(value, np.generic) else value


def shown(values: Sequence[object]) -> str:
    """List the first few values for a message."""
    return ", ".join(map(repr, values[:10])) + ", ..." * (len(values) > 10)


def is_auto(value: object) -> bool:
    """Tell whether a setting was left for the library to choose."""
    return isinstance(value, str) and value == "auto"


def listed(value: object) -> list[object]:
    """Return a setting's entries, or the setting as the only one."""
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def whole(name: str, value: object, low: int = 1, high: int = 2**31 - 1) -> int:
    """Require an integer within inclusive limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(
            f"{name} must be a whole number from {low} to {high}; got {plain(value)!r}."
        )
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
    raise ValueError(
        f"{name} must be a number in {ends[0]}{low}, {high}{ends[1]}; got {plain(value)!r}."
    )


def flag(name: str, value: object) -> bool:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {plain(value)!r}.")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Require one of a few names."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, options))}; got {plain(value)!r}."
        )
    return str(value)


fraction: Check = partial(real, low=0, high=1)
non_negative: Check = partial(real, low=0)


def one_of(*options: str | type) -> Check:
    """Return a check for some names, and for instances of some classes."""
    names = [option for option in options if isinstance(option, str)]
    kinds = tuple(option for option in options if isinstance(option, type))
    return lambda name, value: value if isinstance(value, kinds) else choice(name, value, names)


def or_auto(check: Check) -> Check:
    """Return a check that lets "auto" through too."""
    return lambda name, value: value if is_auto(value) else check(name, value)


def resolve(value: T | Auto, default: T) -> T:
    """Return the value that was given, or for "auto" the default."""
    return default if is_auto(value) else cast(T, value)


def one_or_each(values: Iterable[T]) -> T | tuple[T, ...]:
    """Return values for each layer or column as one value, if they are all the same."""
    each = tuple(values)
    return each[0] if each.count(each[0]) == len(each) else each


def entries_under(prefix: str, named: Mapping[str, T]) -> dict[str, T]:
    """Return the entries whose names start with a prefix, without it."""
    return {name.removeprefix(prefix): named[name] for name in named if name.startswith(prefix)}


@contextlib.contextmanager
def needing(feature: str, package: str) -> Iterator[None]:
    """Say how to install an optional package, if an import within fails."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{feature} needs more packages: pip install {package}") from error
