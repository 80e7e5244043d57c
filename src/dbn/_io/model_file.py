"""One safetensors file for a model: its arrays, a JSON description, and a checksum of both."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from dbn import _options
from dbn._backend import fits_in_memory
from dbn._checks import plain
from dbn._training import lost_schedule
from dbn._types import Arrays, Tree, Untyped

from .atomic import replacing
from .migration import FORMAT_VERSION, check_version, upgraded
from .series import restored_series, saved_series

CLASSES: dict[str, Untyped] = {
    name: kind for name, kind in vars(_options).items() if is_dataclass(kind)
}
"""The only classes that a file can name: the options, and the estimators that `dbn` exports."""


def library_class(value: object) -> Untyped:
    """Return the public class that something is or is derived from, if any."""
    return next((kind for kind in type(value).__mro__ if kind in CLASSES.values()), None)


def _encode(value: Untyped, path: str, arrays: Arrays) -> Untyped:
    """Return a value as JSON, with its arrays under `path`. Keys that start with $ are tags."""
    if isinstance(scalar := plain(value), str | int | float | None):
        return scalar
    if hasattr(value, "_saved"):
        arguments, saved = value._arguments(), value._saved()
        if "callbacks" in arguments:
            arguments["callbacks"] = None
        if not isinstance(arguments["random_state"], int | np.integer | None):
            arguments["random_state"] = saved["random_state"]
        parts = _encode({"arguments": arguments, "fitted": saved}, path, arrays)
        return {"$class": library_class(value).__name__, **parts}
    if kind := library_class(value):
        return {"$class": kind.__name__, "arguments": _encode(vars(value), path, arrays)}
    if isinstance(value, pd.Series):
        return {"$series": _encode(saved_series(value), path, arrays)}
    if isinstance(value, range) or (hasattr(value, "__array__") and np.ndim(value)):
        array = np.asarray(value)
        if array.dtype.kind in "OU":
            return {"$list": _encode(array.tolist(), path, arrays), "dtype": array.dtype.kind}
        stored = {"m": "i8", "M": "i8", "g": "f8"}.get(array.dtype.char, array.dtype)
        arrays[path[1:]] = np.asarray(array, stored, order="C")
        return {"$array": path[1:], "dtype": array.dtype.str}
    if isinstance(value, Mapping):
        items = {key: _encode(item, f"{path}/{key}", arrays) for key, item in value.items()}
        if all(isinstance(key, str) and key[:1] != "$" for key in items):
            return items
        return {"$dict": [[_encode(key, path, arrays), item] for key, item in items.items()]}
    if isinstance(value, list | tuple):
        each = [_encode(item, f"{path}/{index}", arrays) for index, item in enumerate(value)]
        return {"$tuple": each} if isinstance(value, tuple) else each
    if not callable(value):
        raise ValueError(f"A model file cannot hold {value!r}. Give it as text or as a float.")
    return {"$function": True}


def _decode(value: Untyped, arrays: Arrays) -> Untyped:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    match parts := {key: _decode(item, arrays) for key, item in value.items()}:
        case {"$class": name, "arguments": arguments}:
            built = CLASSES[name](**arguments)
            if "fitted" in parts:
                built._restore(parts["fitted"])
            return built
        case {"$array": name}:
            return np.array(arrays[name], parts.get("dtype"))
        case {"$list": items, "dtype": dtype}:
            return np.array(items, np.dtype(dtype).kind)
        case {"$series": saved}:
            return restored_series(saved)
        case {"$dict": pairs}:
            return dict(pairs)
        case {"$tuple": items}:
            return tuple(items)
        case {"$function": _}:
            return lost_schedule
    return parts


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def pack(description: Tree, arrays: Arrays) -> bytes:
    """Return the bytes of a model file."""
    import safetensors.numpy

    text = json.dumps(description)
    return safetensors.numpy.save(arrays, {"dbncore": text, "sha256": _checksum(text, arrays)})


def unpack(path: Path) -> tuple[Tree, Arrays]:
    """Read a file's description and arrays, and verify its checksum."""
    from safetensors import safe_open

    # safetensors checks every declared size against the file's own before it reads any.
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if "dbncore" not in metadata:
            raise ValueError("it is a safetensors file, but not a dbncore model")
        description = json.loads(metadata["dbncore"])
        check_version(description["format_version"])
        fits_in_memory("It", 2.0 * path.stat().st_size, "Load it on a larger machine")
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if _checksum(metadata["dbncore"], arrays) != metadata["sha256"]:
        raise ValueError("it has been altered or damaged, for its checksum is wrong")
    return description, arrays


def write_model(model: object, path: Path) -> None:
    """Save an estimator, whether or not its fit has finished."""
    arrays: Arrays = {}
    description = {"format_version": FORMAT_VERSION, **_encode(model, "", arrays)}
    _decode(description, arrays)  # so that a file which could not be loaded replaces no other
    contents = pack(description, arrays)
    with replacing(path) as temporary:
        temporary.write_bytes(contents)


def read_model(path: Path) -> Untyped:
    """Load an estimator."""
    from safetensors import SafetensorError

    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {os.fspath(path)}.")
    try:
        description, arrays = unpack(path)
        model = _decode(upgraded(description, arrays), arrays)
        vars(model)["_state"]  # which a description of anything else lacks
    except SafetensorError as error:
        raise ValueError(
            f"Cannot load {path}: it is truncated, or not a model file ({error})."
        ) from None
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}.") from None
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"Cannot load {path}: its description is damaged ({error!r}).") from None
    return model
