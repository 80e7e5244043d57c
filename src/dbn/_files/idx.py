"""The IDX format of MNIST: two zero bytes, a type, a rank, big-endian sizes, then the cells."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from dbn._checks import fits_in_memory
from dbn._files.formats import open_input

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
CHUNK = 2**22


def read_idx(path: Path) -> np.ndarray:
    """Read an IDX file."""
    try:
        with open_input(path) as file:
            magic = file.read(4)
            if (
                len(magic) < 4
                or magic[:2] != b"\0\0"
                or magic[2] not in TYPES
                or not 0 < magic[3] <= 8
            ):
                raise ValueError(f"{path} is not an IDX file: its first four bytes are wrong.")
            sizes = file.read(4 * magic[3])
            if len(sizes) < 4 * magic[3]:
                raise ValueError(f"{path} is truncated inside its header.")
            shape, dtype = np.frombuffer(sizes, ">u4").tolist(), np.dtype(TYPES[magic[2]])
            declared = math.prod(shape) * dtype.itemsize
            if not declared:
                raise ValueError(f"{path} is empty: its header declares the shape {shape}.")
            fits_in_memory(
                f"{path}, as its header describes it,", declared, "Is the header damaged?"
            )
            cells = bytearray()  # grows only as data really arrives
            while len(cells) <= declared and (chunk := file.read(CHUNK)):
                cells += chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from None
    if len(cells) != declared:
        amount = "is truncated" if len(cells) < declared else "has extra data"
        raise ValueError(f"{path} {amount}: its header declares {declared} bytes.")
    return np.frombuffer(cells, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
