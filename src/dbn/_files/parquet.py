"""Reads Parquet, keeping each column's own type."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dbn._files.column import Column, Part, row_numbers

CELLS_AT_A_TIME = 2**18


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give all of Arrow's ways to store text one type."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text or pa.types.is_null(cells.type) else cells


def read_parquet(source: BinaryIO, streams: bool) -> Iterator[Part]:
    """Read the columns, and set aside a pandas index that has a name."""
    file = pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
    schema, first = file.schema_arrow, 0
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    kept = [index for index, name in enumerate(schema.names) if name not in indexes]
    # pandas knows which labels were positions, and stores a range as its ends alone.
    labels = [n if isinstance(n, int) else str(n) for n in schema.empty_table().to_pandas().columns]
    ranges = [index for index in indexes if isinstance(index, dict) and index["name"]]
    n_rows = max(1024, CELLS_AT_A_TIME // max(1, len(schema)))
    batches = file.iter_batches(n_rows, use_threads=False)
    for table in map(pa.table, batches) if streams else [file.read()]:
        places = row_numbers(len(table), first)
        columns = [
            Column(label, _plain(table.column(index)), places)
            for label, index in zip(labels, kept, strict=True)
        ]
        asides = [Column(n, _plain(table[n]), places) for n in schema.names if n in indexes]
        asides += [
            Column(r["name"], r["start"] + r["step"] * np.array(places), places) for r in ranges
        ]
        yield Part(columns, asides)
        first += len(table)
