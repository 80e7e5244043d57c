"""dbn info."""

from argparse import Namespace
from collections import Counter

import dbn
from dbn._cli.models import Schema, schema_of
from dbn._cli.output import report
from dbn._estimators.base import Model
from dbn._installation import configuration

MOST_LISTED_COLUMNS = 50


def _read_as(schema: Schema, readings: list[str], lists_all: bool) -> dict[str, str]:
    """Say how each column is read or, if they are too many to list, how many are read each way."""
    kinds = []
    for position, reading in enumerate(readings):
        kind = "time" if position in schema.times else "number"
        kind = f"{len(schema.levels[position])} categories" if position in schema.levels else kind
        kinds.append(f"{kind}, as {reading}" if reading not in ("", kind) else kind)
    if lists_all or len(kinds) <= MOST_LISTED_COLUMNS:
        return dict(zip(map(str, schema.labels), kinds, strict=True))
    return {f"{count} columns": kind for kind, count in Counter(kinds).items()}


def _network(model: Model) -> dict[str, object]:
    state, network = model._state, model._state.network
    return {
        "finished": state.unfinished is None,
        "column types": [f"{n} {name}" for name, n in Counter(network.encoding.types).items()],
        "hidden layers": [f"{layer.n_hidden} {layer.hidden[0][0]}" for layer in network.hidden],
        "target": state.notes.get("target"),
        "classes": None if network.classes is None else list(map(str, network.classes)),
        "epochs": state.epochs_run,
    }


def info(options: Namespace) -> None:
    """Describe a saved model, or else this installation."""
    if options.model_file is None:
        report(options, configuration())
        return
    model = dbn.load(options.model_file)
    schema, untouched = schema_of(model), type(model)().get_params()
    is_network = isinstance(model, Model)
    readings = model._state.network.encoding.readings if is_network else [""] * schema.n_columns
    result: dict[str, object] = {
        "estimator": type(model).__name__,
        "columns": schema.names or schema.n_columns,
        **(_network(model) if isinstance(model, Model) else {"finished": True}),
        "outliers score below": getattr(model, "offset_", None),
        "settings": [
            f"{name}={value!r}"
            for name, value in model.get_params().items()
            if value != untouched[name]
        ],
        "read as": _read_as(schema, readings, options.json),
    }
    report(options, {name: value for name, value in result.items() if value is not None})
