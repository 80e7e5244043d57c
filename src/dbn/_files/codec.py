"""A model's state as JSON values and named arrays: the versioned form behind files and pickles."""

from typing import Any

import numpy as np

from dbn._data.encoding import Encoding
from dbn._engine.job import ASINH
from dbn._engine.layer import PARTS, Layer
from dbn._engine.units import UNITS, Segments, size_of
from dbn._training.state import State, Track

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]

ENCODING_ARRAYS = {"column": "i8", "kind": "i8", "offset": "f8", "scale": "f8", "means": "f8"}
STATE_FIELDS = (
    "seed",
    "history",
    "epochs_run",
    "draws",
    "inherited",
    "usable",
    "unfinished",
    "notes",
)
TRACK_FIELDS = ("epoch", "done", "count", "setup", "last_loss", "best_loss", "stale_epochs")


def encode_state(state: State) -> tuple[dict[str, Any], Arrays]:
    """Return the description and the arrays of a state, as docs/file-format.md sets them out."""
    encoding = state.encoding
    arrays = {f"encoding/{name}": getattr(encoding, name) for name in (*ENCODING_ARRAYS, "chosen")}
    for name, layer in state.layers.items():
        arrays |= {
            f"layers/{name}/{part}": np.ascontiguousarray(getattr(layer, part))
            for part in (*PARTS, "base")
        }
    for name, track in state.tracks.items():
        arrays |= {f"memory/{name}/{slot}": array for slot, array in track.memory.items()}
        arrays |= {f"saved/{name}/{slot}": array for slot, array in track.saved.items()}
    if state.target_scaling is not None:
        arrays["target_scaling"] = state.target_scaling
    description = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(state, name) for name in STATE_FIELDS},
        "types": encoding.types,
        "segments": encoding.segments,
        "levels": list(encoding.levels.items()),
        "names": encoding.names,
        "classes": None if state.classes is None else _encode_classes(state.classes),
        "layers": {name: [layer.visible, layer.hidden] for name, layer in state.layers.items()},
        "tracks": {
            name: {f: getattr(track, f) for f in TRACK_FIELDS}
            for name, track in state.tracks.items()
        },
    }
    return description, arrays


def _encode_classes(classes: np.ndarray) -> dict[str, Any]:
    as_text = classes.dtype.kind in "SmM"
    dtype = classes.dtype.kind if classes.dtype.kind in "US" else classes.dtype.str
    return {"dtype": dtype, "values": (classes.astype(str) if as_text else classes).tolist()}


def check_version(version: Any) -> None:
    """Refuse a format that this release does not know."""
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this dbncore reads up to {FORMAT_VERSION}. "
            "Upgrade dbncore"
        )


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not match the rest")


def _side(runs: Any) -> Segments:
    _require(
        runs and all(name in UNITS and type(n) is int and n > 0 for name, n in runs),
        "a list of units",
    )
    return tuple((name, count) for name, count in runs)


def _decode_layer(name: str, sides: Any, arrays: Arrays) -> Layer:
    visible, hidden = map(_side, sides)
    # Sizes are believed only once an array of that size has been seen.
    _require(
        arrays[f"layers/{name}/weights"].shape == (size_of(visible), size_of(hidden)),
        f"layer {name}",
    )
    layer = Layer(visible, hidden)
    for part in (*PARTS, "base"):
        stored = arrays[f"layers/{name}/{part}"]
        _require(
            stored.shape == getattr(layer, part).shape and np.isfinite(stored).all(),
            f"{name}'s {part}",
        )
        getattr(layer, part)[:] = stored
    return layer


def _decode_encoding(description: dict[str, Any], arrays: Arrays) -> Encoding:
    types, segments = list(description["types"]), _side(description["segments"])
    parts = {
        name: np.array(arrays[f"encoding/{name}"], dtype) for name, dtype in ENCODING_ARRAYS.items()
    }
    levels = {int(column): list(values) for column, values in description["levels"]}
    names, chosen = description["names"], np.array(arrays["encoding/chosen"], bool)
    _require(
        all(
            part.shape == (size_of(segments),) and np.isfinite(part).all()
            for part in parts.values()
        )
        and np.array_equal(np.unique(parts["column"]), np.arange(len(types)))
        and 0 <= parts["kind"].min() <= parts["kind"].max() <= ASINH
        and parts["scale"].min() > 0
        and set(types) <= UNITS.keys()
        and chosen.shape == (len(types),)
        and (names is None or len(names) == len(types))
        and all(
            len(values) == (parts["column"] == column).sum() for column, values in levels.items()
        ),
        "the column encoding",
    )
    return Encoding(types, segments, **parts, levels=levels, names=names, chosen=chosen)


def _check_wiring(state: State) -> None:
    """Check that each layer's input is what the one below gives, since the core trusts that."""
    layers, stack = state.layers, state.stack()
    n_classes, n_targets = state.n_classes, state.n_classes or state.n_targets
    below = [state.encoding.segments, *(layer.hidden for layer in stack)]
    expected: dict[str, tuple[Segments, Any]] = {
        "filler": (below[0], None),
        "output": (below[-1], n_targets),
    }
    for index, layer in enumerate(stack):
        labelled = (*below[index], ("categorical", n_classes))
        may_hold_label = 0 < index == len(stack) - 1 and "output" not in layers
        expected[f"hidden{index}"] = (
            labelled if may_hold_label and layer.visible == labelled else below[index],
            None,
        )
        expected[f"head{index}"] = (layer.hidden, n_targets)
        expected[f"generative{index}"] = expected[f"decoder{index}"] = (
            layer.hidden,
            size_of(below[index]),
        )
    for name, layer in layers.items():
        visible, n_hidden = expected[name]
        _require(layer.visible == visible and n_hidden in (None, layer.n_hidden), f"layer {name}")
    _require(stack or not state.usable, "the list of layers")


def decode_state(description: dict[str, Any], arrays: Arrays) -> State:
    """Rebuild a state, checking everything that the core would otherwise have to trust."""
    check_version(description["format_version"])
    state = State(
        encoding=_decode_encoding(description, arrays),
        **{name: description[name] for name in STATE_FIELDS},
    )
    state.history = list(state.history)
    state.layers = {
        name: _decode_layer(name, sides, arrays) for name, sides in description["layers"].items()
    }
    if classes := description["classes"]:
        dtype = np.dtype(classes["dtype"])
        _require(dtype.itemsize <= 16, "the type of the classes")
        state.classes = np.array(classes["values"], dtype)
        _require(state.classes.ndim == 1, "the list of classes")
    if "target_scaling" in arrays:
        state.target_scaling = np.array(arrays["target_scaling"], np.float64)
        _require(state.target_scaling.shape[:1] == (2,), "the targets' scaling")
    for name, fields in description["tracks"].items():
        state.tracks[name] = Track(**{field: fields[field] for field in TRACK_FIELDS})
    for key, array in arrays.items():
        if key.startswith(("memory/", "saved/")):
            group, name, slot = key.split("/")
            getattr(state.tracks[name], group)[slot] = np.array(array, np.float32)
    _check_wiring(state)
    return state
