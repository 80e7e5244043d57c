"""dbn info."""

from argparse import Namespace
from collections import Counter

import dbn
from dbn._cli.output import report
from dbn._installation import configuration


def info(options: Namespace) -> None:
    """Describe a saved model, or else this installation."""
    if options.model_file is None:
        report(options, configuration())
        return
    model = dbn.load(options.model_file)
    state, untouched = model._state, type(model)().get_params()
    result: dict[str, object] = {
        "estimator": type(model).__name__,
        "finished": state.unfinished is None,
        "columns": state.network.encoding.names or model.n_features_in_,
        "column types": [
            f"{count} {name}" for name, count in Counter(state.network.encoding.types).items()
        ],
        "hidden layers": [
            f"{layer.n_hidden} {layer.hidden[0][0]}" for layer in state.network.hidden
        ],
        "target": state.notes.get("target"),
        "classes": None if state.network.classes is None else list(map(str, state.network.classes)),
        "epochs": state.epochs_run,
        "settings": [
            f"{name}={value!r}"
            for name, value in model.get_params().items()
            if value != untouched[name]
        ],
    }
    report(options, {name: value for name, value in result.items() if value is not None})
