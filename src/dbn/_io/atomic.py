"""Writing a file so that it is either the old one or the whole new one."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _descriptor(path: Path) -> int | None:
    """Return the open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(8):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


@contextmanager
def naming(what: object) -> Iterator[None]:
    """Say what was being written when the system refuses, as it does when a disk is full."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        named = type(error)(f"Cannot write {what}: {cause}.")
        named.errno = error.errno
        raise named from error


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work is spent on its contents."""
    with naming(path):
        if path.is_dir():
            raise IsADirectoryError("it is a folder; name a file")
        if (descriptor := _descriptor(path)) is not None:
            os.write(descriptor, b"")
        elif not _is_stream(path):
            if not (folder := Path(os.path.realpath(path)).parent).is_dir():
                raise FileNotFoundError(f"the folder {path.parent} does not exist")
            with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
                trial.write(b"\0")


@contextmanager
def _passing_on(path: Path) -> Iterator[Path]:
    descriptor = _descriptor(path)
    with tempfile.TemporaryDirectory() as folder:
        with naming(f"{path} by way of {Path(folder).parent}"):
            yield (temporary := Path(folder, "contents"))
        # Opening the name again would empty a log that the shell appends to.
        target = path if descriptor is None else os.dup(descriptor)
        with naming(path), temporary.open("rb") as source, open(target, "wb") as stream:
            shutil.copyfileobj(source, stream)


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """Open the new file to those who could read the old one, and to nobody else."""
    try:
        if new.stat().st_gid != old.st_gid:
            os.chown(new, -1, old.st_gid)
        new.chmod(old.st_mode)
    except PermissionError:  # we are not in its group
        new.chmod(old.st_mode & ~0o070)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file takes the place of `path` once it is safely on disk."""
    check_writable(path)
    if _is_stream(path):
        with _passing_on(path) as temporary:
            yield temporary
        return
    real = Path(os.path.realpath(path))
    temporary = real.with_name(f".{secrets.token_hex(4)}.{real.name[-50:]}")
    try:
        with naming(path):
            temporary.touch(0o600 if real.exists() else 0o666, exist_ok=False)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            if real.exists():
                _copy_permissions(real.stat(), temporary)
            temporary.replace(real)
    finally:
        temporary.unlink(missing_ok=True)
