"""Lines of text as UTF-8 bytes, which Arrow splits without their being decoded."""

import codecs
import io
import re
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa

LINE_END = re.compile(rb"\r?\n|\r(?=[^\n])")


def as_utf8(source: BinaryIO, encoding: str) -> io.BufferedReader:
    """Return a file of text in the named encoding as one in UTF-8."""
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return cast(io.BufferedReader, source)
    return io.BufferedReader(pa.transcoding_input_stream(pa.input_stream(source), encoding, "utf8"))


def check_utf8(data: bytes) -> None:
    """Raise Arrow's error unless the bytes are UTF-8."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)


def read_lines(file: io.BufferedReader, size: int) -> bytes:
    """Read `size` bytes, and on to the end of a line, which may be a lone carriage return."""
    parts, end = [file.read(size)], None
    while end is None and (ahead := file.peek(1)):
        end = LINE_END.search(ahead)
        parts.append(file.read(end.end() if end else len(ahead)))
    return b"".join(parts)


def split_lines(data: bytes) -> list[str]:
    """Return the lines, with their ends."""
    return [line.decode() for line in data.splitlines(keepends=True)]


def last_line(data: bytes) -> str:
    """Return the last line, without its end."""
    end = len(data) - data.endswith((b"\n", b"\r")) - data.endswith(b"\r\n")
    start = data.rfind(b"\n", 0, end) + 1
    return data[max(start, data.rfind(b"\r", start, end) + 1) : end].decode()


def count_lines(data: bytes) -> int:
    """Count the ends of lines."""
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
    return int(np.count_nonzero(ends))
