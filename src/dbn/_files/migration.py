"""Brings what an earlier release saved up to today's format."""

import json
from collections.abc import Mapping

import numpy as np

from dbn._engine.job import ASINH, INDICATOR, LINEAR

FORMAT_VERSION = 2
LENIENT = {"bernoulli": "bit", "spin": "sign", "truncated_exponential": "bounded"}


def check_version(version: object) -> None:
    """Refuse a format that this release does not know."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format version {version}, and this dbncore reads up to {FORMAT_VERSION}. "
            "Upgrade dbncore"
        )


def _readings(types: list[str], arrays: Mapping[str, np.ndarray]) -> list[str]:
    column, kind, scale, chosen = (
        arrays[f"encoding/{name}"] for name in ("column", "kind", "scale", "chosen")
    )
    linear, compressed = set(column[kind == LINEAR]), set(column[kind == ASINH])
    scaled, indicated = set(column[scale != 1]), set(column[kind == INDICATOR])
    readings = []
    for number, name in enumerate(types):
        if number in compressed:
            name = "gaussian+compressed" if number in linear else "compressed"
        elif name == "categorical" and number not in indicated:
            name = "one-hot"
        elif name == "bernoulli" and number in scaled:
            name = "intensity"
        elif not chosen[number]:
            name = LENIENT.get(name, name)
        readings.append(name)
    return readings


def upgraded(description: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> object:
    """Return a state's description as today's release would have written it."""
    check_version(description["format_version"])
    if description["format_version"] == FORMAT_VERSION:
        return description
    new = json.loads(json.dumps(description))  # a pickle's tuples become lists, as in a file
    for progress in new["tracks"].values():
        progress["counts"] = [progress.pop("count")]
        progress |= {"setbacks": 0, "first_loss": None, "last_watched": None}
    new["readings"] = _readings(new["types"], arrays)
    # Only a predictor of images had Bernoulli units all through its first layer.
    visible, hidden = new["layers"].get("hidden0", [new["segments"], [["relu"]]])
    is_wide = len(visible) == 1 and visible[0][0] == "bernoulli" and visible[0][1] >= 100
    new["images"] = is_wide and hidden[0][0] != "relu"
    new |= {"times": [], "fills": False, "lookups": [], "loss": ["", [], False], "n_members": 1}
    return new | {"log_partition": None, "weighed": [0, 0]}
