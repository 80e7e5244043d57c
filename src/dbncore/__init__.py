"""The native core. Private: use the ``dbn`` package."""

import importlib
import os
from typing import Any

from dbncore import blas
from dbncore._cpu import available_paths

PATHS: tuple[str, ...] = available_paths()
PATH = os.environ.get("DBN_SIMD") or PATHS[0]

core: Any
"""The build in use. Read it as ``dbncore.core`` at each use, so that `use_path` takes effect."""


def use_path(name: str) -> None:
    """Switch every later call to the given SIMD path."""
    global core, PATH
    if name not in PATHS:
        raise ValueError(f"DBN_SIMD is {name!r}, but this CPU runs only: {', '.join(PATHS)}.")
    core, PATH = importlib.import_module(f"dbncore._{name}"), name
    blas.connect(core, name)


use_path(PATH)
