"""A network's state as plain values and named arrays, which docs/file-format.md sets out."""

import numpy as np

from dbn._backend import UNITS, Layer, Units, size_of
from dbn._checks import choice, whole
from dbn._data import Encoding, Loss
from dbn._training import Network, Progress, State
from dbn._types import Tree, Untyped

# Each table maps the keys in a file, which are promised to stay, to attributes, which are not.
ENCODING = {
    "column_names": "names",
    "column_encoders": "encoders",
    "column_levels": "levels",
    "column_times": "times",
    "column_bounds": "bounds",
    "column_support": "support",
    "target_means": "target_means",
    "indicates_missing": "fills",
    "unit_types": "units",
    "unit_columns": "column",
    "unit_functions": "kind",
    "unit_offsets": "offset",
    "unit_scales": "scale",
    "unit_means": "means",
}
STATE = {
    "random_state": "seed",
    "config": "config",
    "history": "history",
    "n_epochs_run": "epochs_run",
    "n_draws": "draws",
    "n_members": "n_members",
    "n_warm_layers": "inherited",
    "is_images": "images",
    "is_complete": "usable",
    "data_digest": "unfinished",
    "sample_weight_total": "weight_total",
    "notes": "notes",
}

NETWORK = ("classes", "target_scaling", "log_partition", "slopes", "partners")  # or else None
PROGRESS = {
    "epoch": "epoch",
    "is_done": "done",
    "n_updates": "counts",
    "optimizer": "setup",
    "optimizer_state": "memory",
    "snapshots": "saved",
    "first_loss": "first_loss",
    "last_loss": "last_loss",
    "best_loss": "best_loss",
    "last_validation_loss": "last_monitored",
    "n_epochs_no_change": "stale_epochs",
    "n_divergences": "divergences",
}


def _saved(record: object, keys: dict[str, str]) -> Tree:
    return {key: getattr(record, attribute) for key, attribute in keys.items()}


def _restored(saved: Tree, keys: dict[str, str]) -> Tree:
    return {attribute: saved[key] for key, attribute in keys.items()}


def _saved_layer(layer: Layer) -> Tree:
    arrays = layer.arrays | {"base": layer.base}
    mixture = layer.mixture and _saved_layer(layer.mixture)
    return {"visible": layer.visible, "hidden": layer.hidden, "mixture": mixture, **arrays}


def saved_encoding(encoding: Encoding) -> Tree:
    """Return what turns columns into units."""
    return _saved(encoding, ENCODING)


def saved_state(state: State) -> Tree:
    """Return all that a model needs to answer and to go on training."""
    network = state.network
    return {
        **saved_encoding(network.encoding),
        **_saved(state, STATE),
        "stages": {name: _saved(each, PROGRESS) for name, each in state.progress.items()},
        "layers": {name: _saved_layer(layer) for name, layer in network.layers.items()},
        **{name: getattr(network, name) for name in NETWORK},
        "loss": list(network.loss),
    }


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not match the rest")


def _units(runs: Untyped) -> Units:
    return tuple((choice("A unit", name, UNITS), whole("A size", size)) for name, size in runs)


def _restored_layer(name: str, saved: Tree) -> Layer:
    visible, hidden = _units(saved["visible"]), _units(saved["hidden"])
    # Sizes are believed only once an array of that size has been seen.
    _require(saved["weights"].shape == (size_of(visible), size_of(hidden)), f"layer {name}")
    layer = Layer(visible, hidden)
    for part, own in [*layer.arrays.items(), ("base", layer.base)]:
        stored = saved[part]
        _require(stored.shape == own.shape and np.isfinite(stored).all(), f"{name}'s {part}")
        own[:] = stored
    layer.mixture = _restored_layer(name, saved["mixture"]) if saved["mixture"] else None
    return layer


def restored_encoding(saved: Tree) -> Encoding:
    """Undo `saved_encoding`."""
    encoding = Encoding(**_restored(saved, ENCODING))
    encoding.units = _units(encoding.units)
    by_unit = [encoding.column, encoding.kind, encoding.offset, encoding.scale, encoding.means]
    n_columns = encoding.n_columns + sum(each.shape[1] for each in encoding.target_means.values())
    _require(np.isfinite(by_unit).all() and encoding.column.max() < n_columns, "the encoding")
    _require(encoding.names is None or list(map(str, encoding.names)) == encoding.names, "a name")
    described = encoding.schema.codes.keys() | encoding.times.keys()
    _require(all(type(column) is int for column in described), "a column's number")
    for ends in (encoding.bounds, encoding.support):
        _require(
            ends is None or ends.astype(float, casting="safe").shape[1] == encoding.n_columns,
            "a range",
        )
    return encoding


def restored_state(saved: Tree) -> State:
    """Rebuild a state. A checksum has found any damage, and the core checks what it is given."""
    encoding = restored_encoding(saved)
    layers = {name: _restored_layer(name, each) for name, each in saved["layers"].items()}
    name, quantiles, is_listed = saved["loss"]
    loss = Loss(name, tuple(quantiles), is_listed)
    optional: Tree = {key: saved.get(key) for key in NETWORK}
    network = Network(encoding, layers, loss=loss, **optional)
    state = State(network=network, **_restored(saved, STATE))
    for name, each in saved["stages"].items():
        state.progress[name] = Progress(**_restored(each, PROGRESS)).copy()
    state.history = list(state.history)
    return state
