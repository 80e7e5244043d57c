"""What this installation runs on."""

from importlib.metadata import PackageNotFoundError, version

import dbncore

from ._backend import available_threads

try:
    VERSION = version("dbncore")
except PackageNotFoundError:  # a build directory
    VERSION = "unknown"


def configuration() -> dict[str, str | int]:
    """Return what `show_config` prints."""
    return {
        "dbncore": VERSION,
        "SIMD path": f"{dbncore.PATH} (this CPU runs {', '.join(dbncore.PATHS)})",
        "BLAS": dbncore.blas.library().description,
        "threads": available_threads(),
    }


def show_config() -> None:
    """Print the version, the SIMD path, the BLAS and the threads that ``n_jobs=None`` may use."""
    for name, value in configuration().items():
        print(f"{name}: {value}")
