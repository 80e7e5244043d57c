"""Saving, loading and exporting models."""

import os
from pathlib import Path

from dbn._estimators.autoencoder import DeepAutoencoder
from dbn._estimators.base import Model
from dbn._estimators.belief_network import DBN
from dbn._estimators.classifier import DBNClassifier
from dbn._estimators.imputer import RBMImputer
from dbn._estimators.outlier_detector import RBMOutlierDetector
from dbn._estimators.rbm import RBM
from dbn._estimators.regressor import DBNRegressor
from dbn._estimators.synthesizer import RBMSynthesizer
from dbn._estimators.table_model import TableModel
from dbn._files.atomic import replacing
from dbn._files.model_file import read_model, write_model, write_table_model
from dbn._types import ArrayLike

ESTIMATORS: dict[str, type[Model]] = {
    kind.__name__: kind for kind in (RBM, DBN, DBNClassifier, DBNRegressor, DeepAutoencoder)
}
TABLE_MODELS: dict[str, type[TableModel[ArrayLike]]] = {
    kind.__name__: kind for kind in (RBMSynthesizer, RBMImputer, RBMOutlierDetector)
}


def _require_model(model: object) -> None:
    if isinstance(model, TableModel):
        raise ValueError(f"{type(model).__name__} is no single network. Use dbn.save for it.")
    if not isinstance(model, Model):
        raise ValueError(
            f"Expected a dbn estimator, not {type(model).__name__}. For a Pipeline, use pickle."
        )


def save(model: Model | TableModel[ArrayLike], path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, with everything needed to predict and to go on training.

    An existing file is replaced in one step, so a crash or a full disk leaves it whole. Callbacks
    and schedules given as functions are not stored.
    """
    if isinstance(model, TableModel):
        write_table_model(model, Path(path), ESTIMATORS)
        return
    _require_model(model)
    if "_state" not in vars(model):
        model._fitted()
    write_model(model, Path(path))


def load(path: str | os.PathLike[str]) -> Model | TableModel[ArrayLike]:
    """Read a model written by `save` or a `Checkpoint`. No code in the file is ever run.

    Raises ValueError if it is truncated, altered, from a newer release or too large for memory.
    """
    return read_model(Path(path), ESTIMATORS, TABLE_MODELS)


def export_onnx(model: Model, path: str | os.PathLike[str], *, transform: bool = False) -> None:
    """Write a model's prediction, input scaling included, as an ONNX graph.

    The input ``X`` is float32, with a text column given as the position of its value in the
    graph's "levels" metadata, or -1 if it is unseen. With a column of times it is float64. A
    classifier outputs ``probabilities`` and ``label``, a regressor
    ``prediction``, and any other model, or any with `transform`, ``features``.
    """
    _require_model(model)
    try:
        from dbn._files.onnx_graph import build_graph
    except ImportError as error:
        raise ImportError("export_onnx needs the onnx package: pip install onnx") from error
    filler = model._filler() if model._fill_stages() else None
    contents = build_graph(
        model._network, filler, transform, type(model).__name__
    ).SerializeToString()
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(contents)
