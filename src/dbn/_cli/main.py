"""Runs one command, and turns whatever goes wrong into one line and an exit status."""

import io
import os
import sys
import warnings
from functools import cache, partial

from pyarrow import ArrowException

from dbn._io.atomic import naming

from .arguments import parse


def _say(kind: str, message: object) -> None:
    line = " ".join(str(message).replace("X's column", "column").split())
    print(f"dbn: {kind}: {line}", file=sys.stderr)


def _drop_unwritten() -> None:
    """Keep Python from failing on standard output once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(arguments: list[str] | None = None) -> int:
    """Run the ``dbn`` command."""
    options = parse(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            note = cache(partial(_say, "note"))  # once, not for each part
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            options.run(options)
        with naming("standard output"):
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has seen enough
        _drop_unwritten()
        return 141
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    except (ValueError, OSError, MemoryError, ImportError, RuntimeError, ArrowException) as error:
        _say("error", str(error) or "out of memory")
        try:
            sys.stdout.flush()
        except OSError:
            _drop_unwritten()
        return 1
    return 0
