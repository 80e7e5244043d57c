"""Brings what an earlier release saved up to today's format. No other module knows of old ones."""

import sys
from types import ModuleType

import numpy as np

from dbn._backend import ASINH, INDICATOR, LINEAR
from dbn._checks import entries_under
from dbn._data import cell_type_of, has_zone, kind_of, to_numbers
from dbn._training import lost_schedule
from dbn._types import Tree, Untyped

from .series import restored_series

FORMAT_VERSION = 3
LENIENT = {"bernoulli": "bit", "spin": "sign", "truncated_exponential": "bounded"}
RENAMED = {
    "names": "column_names",
    "readings": "column_encoders",
    "fills": "indicates_missing",
    "segments": "unit_types",
    "column": "unit_columns",
    "kind": "unit_functions",
    "offset": "unit_offsets",
    "scale": "unit_scales",
    "means": "unit_means",
    "bounds": "column_bounds",
    "support": "column_support",
    "filler": "imputation",
    "seed": "random_state",
    "epochs_run": "n_epochs_run",
    "draws": "n_draws",
    "inherited": "n_warm_layers",
    "images": "is_images",
    "usable": "is_complete",
    "unfinished": "data_digest",
    "weighed": "sample_weight_total",
    "done": "is_done",
    "counts": "n_updates",
    "setup": "optimizer",
    "last_watched": "last_validation_loss",
    "stale_epochs": "n_epochs_no_change",
    "setbacks": "n_divergences",
    "numbers": "bins",
    "smooth": "is_continuous",
    "gap_state": "missing_state",
    "centre": "center",
    "width": "scale",
    "blur": "noise",
    "surprises": "costs",
    "knots": "quantiles",
    "centres": "means",
    "spreads": "stds",
}
PICKLED_MODULES = [
    "dbn._columns.bins",
    "dbn._columns.codebook",
    "dbn._columns.linear",
    "dbn._columns.scales",
    "dbn._columns.schema",
    "dbn._estimators.imputer",
    "dbn._estimators.inner",
    "dbn._estimators.outlier_detector",
    "dbn._estimators.synthesizer",
    "dbn._files.model_file",
]
PICKLED_CLASSES = [
    "Binned",
    "Bins",
    "Codebook",
    "Column",
    "Features",
    "Gaussian",
    "Inner",
    "Ranked",
    "Rarity",
    "Scale",
    "Schema",
    "Urns",
    "_Fitted",
]
ESTIMATE = ("value", "stderr", "method", "effective_runs", "reverse", "reverse_stderr")


def check_version(version: object) -> None:
    """Refuse a format that this release does not know."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format version {version}, and this dbncore reads up to {FORMAT_VERSION}. "
            "Upgrade dbncore"
        )


def _within(path: str, arrays: Tree) -> Tree:
    return entries_under(f"{path}/", arrays)


def _renamed(old: Tree) -> Tree:
    return {RENAMED.get(key, key): value for key, value in old.items()}


def _encoders(types: list[str], arrays: Tree) -> list[str]:
    encoders = []
    for number, name in enumerate(types):
        is_own = arrays["column"] == number
        kinds = arrays["kind"][is_own]
        if ASINH in kinds:
            name = "gaussian+compressed" if LINEAR in kinds else "compressed"
        elif name == "categorical" and INDICATOR not in kinds:
            name = "one-hot"
        elif name == "bernoulli" and any(arrays["scale"][is_own] != 1):
            name = "intensity"
        elif not arrays["chosen"][number]:
            name = LENIENT.get(name, name)
        encoders.append(name)
    return encoders


def _from_version_1(old: Tree, arrays: Tree) -> None:
    for progress in old["tracks"].values():
        progress.update(counts=[progress["count"]], setbacks=0, first_loss=None, last_watched=None)
    old["readings"] = _encoders(old["types"], _within("encoding", arrays))
    # Only a predictor of images had Bernoulli units all through its first layer.
    visible, hidden = old["layers"].get("hidden0", [old["segments"], [["relu"]]])
    is_wide = len(visible) == 1 and visible[0][0] == "bernoulli" and visible[0][1] >= 100
    old.update(images=is_wide and hidden[0][0] != "relu", times=[], fills=False, lookups=[])
    old.update(loss=["", [], False], n_members=1, log_partition=None, weighed=[0, 0])


def _network(old: Tree, arrays: Tree) -> Tree:
    """Return what a network saves today, from a description of version 1 or 2 and its arrays."""
    if old["format_version"] == 1:
        _from_version_1(old, arrays)
    new = _renamed(
        dict.fromkeys(["bounds", "support", "slopes", "partners"])
        | old
        | _within("encoding", arrays)
    )
    new["column_times"] = dict.fromkeys(old["times"])
    new["target_means"] = {n: arrays[f"encoding/lookups/{n}"] for n in old["lookups"]}
    new["target_scaling"] = arrays.get("target_scaling")
    new["column_levels"] = dict(old["levels"])
    new["layers"] = layers = {
        RENAMED.get(name, name): {"visible": visible, "hidden": hidden}
        | _within(f"layers/{name}", arrays)
        for name, (visible, hidden) in old["layers"].items()
    }
    for name in sorted(layers, key=len, reverse=True):
        layer = layers[name]
        for units in ("visible", "hidden"):  # a drelu unit kept its kink as a precision
            layer[f"{units}_log1p_kink"] = layer[f"{units}_log_precision"]
        layer["mixture"] = layers.pop(f"{name}.mixture", None)
    new["stages"] = {
        name: _renamed(progress)
        | {"optimizer_state": _within(f"memory/{name}", arrays)}
        | {"snapshots": _within(f"saved/{name}", arrays)}
        for name, progress in old["tracks"].items()
    }
    if classes := old["classes"]:
        new["classes"] = np.array(classes["values"], classes["dtype"])
    if known := old["log_partition"]:
        estimate = dict(zip(ESTIMATE, known["result"], strict=True))
        known.update(checksum=known["digest"], estimate=estimate, warning=known["doubt"])
    return new


def _retagged(value: Untyped) -> Untyped:
    """Return an argument with today's tags."""
    if isinstance(value, list):
        return list(map(_retagged, value))
    if not isinstance(value, dict):
        return value
    if "option" in value:
        return {"$class": value["option"], "arguments": _arguments(value["fields"])}
    return {f"${tag}": _retagged(item) for tag, item in value.items()}


def _arguments(old: Tree) -> Tree:
    return {name: _retagged(value) for name, value in old.items()}


class _Record(Tree):
    """Stands in for each class that the pickle of a table's model named in version 2."""

    __setstate__ = dict.update


_STAND_IN = ModuleType("dbn._version_2")
vars(_STAND_IN).update(dict.fromkeys(PICKLED_CLASSES, _Record), _lost_function=lost_schedule)
sys.modules.update(dict.fromkeys(PICKLED_MODULES, _STAND_IN))


def _records(old: Untyped, path: str, arrays: Tree) -> Untyped:
    """Put the arrays, series and RBMs of a table's model in their places, as in its pickle."""
    if isinstance(old, list):
        return [_records(item, f"{path}/{index}", arrays) for index, item in enumerate(old)]
    if not isinstance(old, dict):
        return old
    own = _within(path, arrays)
    if "estimator" in old:
        return upgraded(old, own)
    if "categories" in old:
        old["categories"] |= own
    if not (kind := old.pop("kind", None)):
        return restored_series(old | own)
    if kind == "ndarray":
        return arrays[path]
    return {key: _records(item, f"{path}/{key}", arrays) for key, item in old.items()}


def _column(name: object, old: Tree) -> Tree:
    known = old["known"]
    kind = "category" if old["has_levels"] else kind_of(known)
    step = old["step"]
    origin = int(known[0]) if step and kind == "number" else 0
    if kind in ("time", "duration"):
        origin = round(1e6 * to_numbers(known, kind, "").sum())
        step = step / 1000 or 10**6
    return {
        "name": name,
        "kind": kind,
        "levels": known,
        "cell_type": cell_type_of(known),
        "has_zone": has_zone(known, "") if kind == "time" else None,
        "origin": origin,
        "step": step,
        "ignored": "",
    }


def _encoder(old: Tree) -> Tree:
    """Flatten what a table's model kept of a column."""
    new = _renamed(old)
    if "urns" in old:
        new |= _renamed(new.pop("urns"))
        new["bins"] = np.repeat(np.arange(len(new["starts"]) - 1), np.diff(new.pop("starts")))
        new.pop("has_levels", None)
    elif "bins" in old:
        new |= _renamed(old["bins"])
    if "groups" in old:
        new["groups"] = _renamed(old["groups"])
    return new


def _table_model(old: Tree, n_draws: int) -> Tree:
    """Return what a table's model saves today, from its records in version 2."""
    schema = old["schema"]
    new = {
        "columns": list(map(_column, schema["labels"], schema["columns"])),
        "array_dtype": schema["array_dtype"],
        "random_state": old["seed"],
        "n_draws": n_draws,
        "rbms": list(map(dict, old.get("members") or [old["inner"]])),
        "encoders": list(map(_encoder, old.get("codebook", old)["codings"])),
    }
    if "codebook" in old:
        new["relations"] = {
            "orders": [],
            "distances": [],
            "cycles": [],
            "ranges": {},
            "formulas": [],
        }
    if "gaussian" in old:
        # Only the numbers were blended, and the RBM alone gave the rest.
        n_others = len(old["features"]["columns"]) - len(old["leanings"])
        log_odds = np.append(old["leanings"], np.full(n_others, 100))
        new |= {"gaussian": dict(old["gaussian"]), "log_odds": log_odds}
        new["features"] = _renamed(old["features"])
    if "members" in old:  # Their free energies were those of the scaled columns.
        rbms = [member["rbm"] for member in old["members"]]
        saved = [rbm["fitted"] if isinstance(rbm, dict) else rbm._saved() for rbm in rbms]
        shift = np.dot((0.2, 0.4, 0.4), [np.log(each["unit_scales"]).sum() for each in saved])
        new |= {"median_free_energy": old["usual"] - shift, "offset": old["offset"]}
    return new


def upgraded(description: Tree, arrays: Tree) -> Tree:
    """Return a file's description as today's release would have written it."""
    if description["format_version"] == FORMAT_VERSION:
        return description
    if "fitted" in description:
        records = _records(description["fitted"], "fitted", arrays)
        fitted = _table_model(records, description["draws"])
    else:
        fitted = _network(description, arrays) | {
            "config": _arguments(description.get("config", {}))
        }
    arguments = _arguments(description["settings"])
    return {"$class": description["estimator"], "arguments": arguments, "fitted": fitted}


def upgraded_pickle(pickled: Tree) -> Tree:
    """Return a pickled estimator's attributes, with its state as today's release would save it."""
    pickled = dict(pickled)
    pickled.pop("_sklearn_version", None)
    if version := pickled.pop("format_version", None):
        check_version(version)
    elif "_state" in pickled:
        pickled["_state"] = _network(*pickled["_state"]) | {"config": pickled.pop("_config", {})}
    elif "_result" in pickled:
        pickled["_state"] = _table_model(pickled.pop("_result"), pickled.pop("_draws"))
    return pickled
