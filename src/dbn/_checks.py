"""Checks on settings. Each returns the value or raises a ValueError that names the setting."""

import contextlib
import math
from collections.abc import Collection, Iterator
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups of version 2 and 1: the folder, the limit, the use, and the prefix in memory.stat.
GROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def plain(value: object) -> object:
    """Return a NumPy scalar as the Python value that a user would type, for a message."""
    return value.item() if isinstance(value, np.generic) else value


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
        raise ValueError(
            f"{name} must be a whole number from {least} to {most}; got {plain(value)!r}."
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


def _left_in_groups() -> Iterator[int]:
    """Yield what each cgroup around this process, such as a container's, would still grant."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in GROUP_FILES:
            continue
        (limit, use, prefix), own = GROUP_FILES[controller], Path(name.lstrip("/"))
        for folder in (GROUPS / controller / group for group in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError, KeyError):  # unseen here, or "max"
                left = int((folder / limit).read_text()) - int((folder / use).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but are given up on demand.
                yield left + int(stat[f"{prefix}inactive_file"]) + int(stat[f"{prefix}active_file"])


def _left_by_ulimit() -> Iterator[int]:
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - size


def free_memory() -> tuple[int, str]:
    """Return the bytes that this process can still take, and words for what limits them."""
    return min(
        [
            (psutil.virtual_memory().available, ""),
            *((max(left, 0), " within this container's limit") for left in _left_in_groups()),
            *((max(left, 0), " within ulimit") for left in _left_by_ulimit()),
        ]
    )


def fits_in_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse at once what the system would grant and then kill us for using."""
    if n_bytes <= 2**26:
        return
    free, limit = free_memory()
    if n_bytes > free:
        raise ValueError(
            f"{what} needs {n_bytes / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free"
            f"{limit}. {remedy}"
        )
