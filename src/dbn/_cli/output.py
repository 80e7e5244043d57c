"""Results go to standard output or a file; progress goes to standard error."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from dbn._files.atomic import check_writable


def progress(options: Namespace, message: str) -> None:
    """Say what is happening."""
    if not options.quiet:
        print(message, file=sys.stderr)


def report(options: Namespace, result: Mapping[str, object]) -> None:
    """Print named values, a line each or as one JSON object."""
    if options.json:
        finite = {
            name.replace(" ", "_"): None if isinstance(v, float) and not math.isfinite(v) else v
            for name, v in result.items()
        }
        print(json.dumps(finite))
        return
    for name, value in result.items():
        if isinstance(value, float):
            value = f"{value:.2%}" if name.endswith(("accuracy", "test error")) else f"{value:.4g}"
        print(f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}")


def check_output(options: Namespace, path: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if path is None:
        return
    check_writable(path)
    for name in ("data", "labels", "model_file"):
        source = getattr(options, name, None)
        if source and source.is_file() and path.exists() and path.samefile(source):
            raise ValueError(f"{path} is also an input. Write to another file.")
