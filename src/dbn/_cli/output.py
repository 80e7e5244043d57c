"""Results go to standard output or a file; progress goes to standard error."""

import json
import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from dbn._io.atomic import check_writable, naming
from dbn._io.tables.writing import Parts, Result, write_table, write_text
from dbn._types import Tree, Untyped

MAX_HELD_BYTES = 2**20


def progress(options: Namespace, message: str) -> None:
    """Say what is happening."""
    if not options.quiet:
        print(message, file=sys.stderr)


def _as_json(value: object) -> str:
    """Write numbers with all their digits, times as in ISO 8601, and NaN as null."""
    text = json.dumps(value, default=lambda cell: getattr(cell, "isoformat", cell.__str__)())
    return json.dumps(json.loads(text, parse_constant=lambda _: None))


def _write_json(parts: Parts, file: Untyped) -> None:
    """Write one list, with an object for each row."""
    for number, part in enumerate(parts):
        file.write((", " if number else "[") + _as_json(part.table.to_pylist())[1:-1])
    file.write("]\n")


def report(options: Namespace, result: Tree) -> None:
    """Print named values, a line each or as one JSON object."""
    if options.json:
        print(_as_json({name.replace(" ", "_"): value for name, value in result.items()}))
        return
    for name, value in result.items():
        if isinstance(value, dict):
            print(f"{name}:", *(f"  {key}: {entry}" for key, entry in value.items()), sep="\n")
            continue
        if isinstance(value, float):
            value = f"{value:.2%}" if "accuracy" in name or "test error" in name else f"{value:.4g}"
        print(f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}")


def emit(options: Namespace, parts: Parts) -> None:
    """Write a table to -o or standard output: all of it or, after an error in any part, none."""
    counts = []

    def counted(part: Result) -> Result:
        counts.append(len(part.table))
        return part

    if options.output:
        write_table(map(counted, parts), options.output)
        if options.json:
            report(options, {"file": options.output, "rows": sum(counts)})
        return
    with tempfile.SpooledTemporaryFile(MAX_HELD_BYTES, "w+", encoding="utf-8", newline="") as held:
        with naming(f"the result by way of {tempfile.gettempdir()}"):
            (_write_json if options.json else write_text)(parts, held)
            held.seek(0)
        with naming("standard output"):
            shutil.copyfileobj(held, sys.stdout)


def check_output(options: Namespace, path: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if path is None:
        return
    check_writable(path)
    for source in map(vars(options).get, ("data", "labels", "model_file")):
        if source and source.is_file() and path.exists() and path.samefile(source):
            raise ValueError(f"{path} is also an input. Write to another file.")
