"""Writing a file so that it is either the old one or the whole new one."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work is spent on its contents."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file.")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place once it is safely on disk."""
    check_writable(path)
    if path.exists() and not path.is_file():  # a pipe or device cannot be replaced
        yield path
        return
    path = path.resolve()
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
