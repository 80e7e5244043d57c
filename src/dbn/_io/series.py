"""A pandas Series of any dtype as plain values and an Arrow stream, for a model file."""

import contextlib

import numpy as np
import pyarrow as pa
from pandas import ArrowDtype, Categorical, Series, StringDtype, arrays

from dbn._types import Tree


def saved_series(series: Series) -> Tree:
    """Return a description from which `restored_series` gives the same cells and dtype."""
    dtype = series.dtype
    if dtype == "category":
        categories = saved_series(Series(dtype.categories))
        return {"codes": series.array.codes, "categories": categories, "ordered": dtype.ordered}
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        table = pa.Table.from_pandas(series.to_frame("cells"), preserve_index=False)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        saved = {
            "arrow": np.frombuffer(sink.getvalue(), np.uint8),
            "is_arrow": isinstance(dtype, ArrowDtype),
            "is_object": dtype == "object",
            "storage": dtype.storage if str(dtype) == "string" else "",
        }
        if restored_series(saved).equals(series):
            return saved
    raise ValueError(
        f"Column {series.name!r} of dtype {dtype} has values that a model file cannot hold, such "
        "as mixed types. Convert it to text before fitting, or use pickle."
    )


def restored_series(saved: Tree) -> Series:
    """Undo `saved_series`."""
    if "categories" in saved:
        categories = restored_series(saved["categories"]).rename(None)
        return Series(Categorical.from_codes(saved["codes"], categories, saved["ordered"]))
    table = pa.ipc.open_stream(saved["arrow"].tobytes()).read_all()
    table.validate(full=True)
    if saved.get("is_arrow"):  # pandas cannot parse the names of all such dtypes.
        return Series(arrays.ArrowExtensionArray(table["cells"]))
    series = table.to_pandas()["cells"]
    if saved.get("storage"):
        return series.astype(StringDtype(saved["storage"]))
    return series.astype(object) if saved["is_object"] else series
