"""Saving, loading and exporting models."""

from pathlib import Path

from ._base import Estimator, Model
from ._checks import needing
from ._io.atomic import replacing
from ._io.model_file import read_model, write_model
from ._types import FilePath, Untyped


def save(model: Estimator, path: FilePath) -> None:
    """Write a fitted model to one file, with everything needed to predict and to go on training.

    An existing file is replaced in one step, so a crash or a full disk leaves it whole. Callbacks
    and schedules given as functions are not stored.
    """
    if not isinstance(model, Estimator):
        raise ValueError(
            f"Expected a dbn estimator, not {type(model).__name__}. For a Pipeline, use pickle."
        )
    model._require_state()
    write_model(model, Path(path))


def load(path: FilePath) -> Untyped:
    """Read a model written by `save` or a `Checkpoint`. No code in the file is ever run.

    Raises ValueError if it is truncated, altered, from a newer release or too large for memory.
    """
    return read_model(Path(path))


def export_onnx(model: Model, path: FilePath, *, transform: bool = False) -> None:
    """Write a model's prediction, input scaling included, as an ONNX graph.

    The input ``X`` is float32, with a text column given as the position of its value in the
    graph's "levels" metadata, or -1 if it is unseen. It is float64 if a column holds times, or
    numbers over 1,000 standard deviations from zero. A classifier outputs ``probabilities`` and
    ``label``, a regressor ``prediction``, and any other model, or any with
    `transform`, ``features``.
    """
    if not (isinstance(model, Model) and model._is_feed_forward):
        raise ValueError(
            f"{type(model).__name__} is no network with one forward pass. Use dbn.save."
        )
    with needing("export_onnx", "onnx"):
        from ._io.onnx_graph import build_graph
    imputation = next((stage.layers[0] for stage in model._fill_stages()), None)
    graph = build_graph(model._network, imputation, transform, type(model).__name__)
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(graph.SerializeToString())
