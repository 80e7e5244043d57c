"""A model's forward pass, input scaling included, as an ONNX graph."""

import json
from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import ModelProto, TensorProto, helper

from dbn._backend import (
    ASINH,
    CAP,
    CAPPED,
    FOURIER,
    INDICATOR,
    LINEAR,
    MAX_LOG_COUNT,
    MEAN_FIELD_STEPS,
    MISSING,
    PIECEWISE,
    Layer,
    spans,
)
from dbn._data import Encoding
from dbn._training import Network
from dbn._types import Array, Untyped

from .onnx_builder import Graph, Value

OPSET, IR_VERSION = 17, 8
MAX_FLOAT_OFFSET = 1000  # standard deviations from zero, at which float32 is off by 1e-4 of one
FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
Outputs = dict[str, tuple[Value, int, Untyped]]


def _truncated_mean(graph: Graph, a: Value) -> Value:
    # In float64 the closed form holds down to where its first-order series is exact in float32.
    a = a.cast(DOUBLE)
    closed = graph.Div(-1.0, graph.Exp(a * -1.0) - 1.0) - graph.Reciprocal(a)
    return graph.Where(graph.Abs(a) < 1e-3, a / 12.0 + 0.5, closed).cast(FLOAT)


# A Gaussian unit's input is first divided by its precision.
MEANS: dict[str, Callable[[Graph, Value], Value]] = {
    "bernoulli": lambda graph, a: graph.Sigmoid(a),
    "spin": lambda graph, a: graph.Tanh(a),
    "categorical": lambda graph, a: graph.Softmax(a, axis=1),
    "gaussian": lambda graph, a: a,
    "exponential": lambda graph, a: graph.Div(np.float32(-1), graph.Min(a, np.float32(-0.01))),
    "truncated_exponential": _truncated_mean,
    "relu": lambda graph, a: graph.Relu(a),
}
FEATURES: dict[int, Callable[[Graph, Value], Value]] = {
    INDICATOR: lambda graph, z: graph.Equal(z, 0.0).cast(DOUBLE),
    ASINH: lambda graph, z: graph.Asinh(z.cast(FLOAT)).cast(DOUBLE),
    PIECEWISE: lambda graph, z: graph.Clip(z, 0.0, 1.0),
    CAPPED: lambda graph, z: graph.Clip(z, -CAP, CAP),
    FOURIER: lambda graph, z: graph.Sin((z - graph.Floor(z)) * (2 * np.pi)),
    MISSING: lambda graph, z: graph.IsNaN(z).cast(DOUBLE),
}


def _activate(graph: Graph, layer: Layer, inputs: Value) -> Value:
    parts = []
    for unit, span in spans(layer.hidden):
        if unit not in MEANS:
            raise ValueError(f"ONNX has no operators for the means of {unit} units.")
        own = inputs
        if len(layer.hidden) > 1:
            own = graph.Slice(inputs, [span.start], [span.stop], [1])
        if unit == "gaussian":
            own = own / np.exp(layer.arrays["hidden_log_precision"][span])
        parts.append(MEANS[unit](graph, own))
    return graph.Concat(*parts, axis=1) if len(parts) > 1 else parts[0]


def _up(graph: Graph, layer: Layer, values: Value) -> Value:
    return _activate(graph, layer, graph.Gemm(values, layer.weights, layer.hidden_bias))


def _cell_type(encoding: Encoding) -> int:
    """Take float32, unless its rounding would move a unit, as for times and long numbers."""
    is_linear = np.isin(encoding.kind, (LINEAR, CAPPED, ASINH))
    is_far = is_linear & (np.abs(encoding.offset * encoding.scale) > MAX_FLOAT_OFFSET)
    return DOUBLE if encoding.times or is_far.any() else FLOAT


def _columns(graph: Graph, encoding: Encoding) -> Value:
    """Return the table as `Encoding.read` and `Encoding.cells` prepare it, in float64."""
    cells = Value(graph, "X").cast(DOUBLE)
    if encoding.levels:  # a code that no level has is unknown
        limits = np.outer([-np.inf, np.inf], np.ones(encoding.n_columns))
        for column, levels in encoding.levels.items():
            limits[:, column] = 0, len(levels) - 1
        cells = graph.Where(graph.Or(cells < limits[0], cells > limits[1]), np.nan, cells)
    if encoding.fills:
        cells = graph.Where(graph.IsNaN(cells), encoding.fill_values, cells)
    if encoding.bounds is not None:
        low, high = encoding.bounds
        cells = graph.Where(cells < low, low, graph.Where(cells > high, high, cells))
    found = []
    for column, means in encoding.target_means.items():
        codes = graph.Gather(cells, column, axis=1)
        codes = graph.Where(graph.IsNaN(codes), -1.0, codes).cast(INT64)
        found.append(graph.Gather(np.vstack([means, 0 * means[:1]]), codes))
    return graph.Concat(cells, *found, axis=1) if found else cells


def _encode(graph: Graph, encoding: Encoding) -> tuple[Value, Value]:
    """Return the visible units, and a mark on those that read a missing value."""
    is_indicator, offset = encoding.kind == INDICATOR, encoding.offset.copy()
    # A category is compared as the caller can write it.
    if _cell_type(encoding) == FLOAT:
        offset[is_indicator] = offset[is_indicator].astype("f4")
    cells = graph.Gather(_columns(graph, encoding), encoding.column, axis=1)
    units = z = (cells - offset) * encoding.scale
    for kind in sorted(FEATURES.keys() & set(encoding.kind)):
        units = graph.Where(encoding.kind == kind, FEATURES[kind](graph, z), units)
    missing = graph.IsNaN(z)
    usual = np.where(is_indicator, encoding.means, encoding.kind == MISSING)
    return graph.Where(missing, usual if encoding.fills else np.nan, units).cast(FLOAT), missing


def _impute(graph: Graph, layer: Layer, units: Value, missing: Value) -> Value:
    """Infer the missing units by mean field."""
    mirror = layer.mirrored()
    # As dbn_pin does: a one-hot group's observed cells decide, or rule themselves out.
    certain = (units - np.float32(0.5)) * np.float32(2e30)

    def given(inputs: Value | Array) -> Value:
        means = _activate(graph, mirror, graph.Where(missing, inputs, certain))
        return graph.Where(missing, means, units)

    filled = given(layer.base[None])
    for _ in range(MEAN_FIELD_STEPS):
        filled = given(graph.Gemm(_up(graph, layer, filled), mirror.weights, mirror.hidden_bias))
    return filled


def _beyond_bounds(graph: Graph, network: Network) -> Value:
    """Return what the outputs gain by following their slopes to cells that were clipped."""
    cells, reach = Value(graph, "X").cast(DOUBLE), np.nan_to_num(network.reach)
    (low, high), (below, above) = np.asarray(network.encoding.bounds), np.asarray(network.slopes)
    applies = graph.Gather(graph.Or(cells < low, cells > high), network.partners, axis=1)
    under = graph.Where(graph.And(applies, cells < low), graph.Max(cells - low, -reach), 0.0)
    over = graph.Where(graph.And(applies, cells > high), graph.Min(cells - high, reach), 0.0)
    return (graph.MatMul(under, below) + graph.MatMul(over, above)).cast(FLOAT)


def _prediction(graph: Graph, network: Network, values: Value) -> Value:
    """Return a regressor's outputs in the targets' units."""
    offset, scale = np.asarray(network.target_scaling).reshape(2, -1)
    values, count = values.cast(DOUBLE), len(network.loss.quantiles)
    if network.loss.name == "poisson":
        values = graph.Exp(graph.Min(values, MAX_LOG_COUNT))
    if network.loss.listed:
        values = graph.TopK(graph.Reshape(values, [0, -1, count]), [count], largest=0)
        graph.nodes[-1].output.append("places")
        values = graph.Flatten(values)
    return graph.Add(values * scale, offset)


def _outputs(graph: Graph, network: Network, values: Value) -> Outputs:
    """Return a predictor's outputs by name, each with its type and shape."""
    classes, shape = network.classes, ["rows", network.layers["output"].n_hidden]
    if classes is None:
        return {"prediction": (_prediction(graph, network, values), DOUBLE, shape)}
    if network.loss.name == "multilabel":
        label = (values > np.float32(0.5)).cast(INT64), INT64, shape
    else:
        classes = classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)
        best = graph.Gather(classes, graph.ArgMax(values, axis=1, keepdims=0))
        label = best, helper.np_dtype_to_tensor_dtype(classes.dtype), shape[:1]
    return {"probabilities": (values, FLOAT, shape), "label": label}


def build_graph(
    network: Network, imputation: Layer | None, transform: bool, name: str
) -> ModelProto:
    """Return the graph of a network's prediction, or of its top hidden layer."""
    graph, encoding, has_output = Graph(), network.encoding, "output" in network.layers
    if network.classes is not None and not has_output:
        raise ValueError("DBN(conditional=True) cannot be exported: it sums over its labels.")
    values, missing = _encode(graph, encoding)
    if imputation and not encoding.fills:
        values = graph.If(
            graph.ReduceSum(missing.cast(FLOAT), keepdims=0) > np.float32(0),
            then_branch=graph.branch(partial(_impute, graph, imputation, values, missing)),
            else_branch=graph.branch(partial(graph.Identity, values)),
        )
    for layer in network.hidden:
        values = _up(graph, layer, values)
    outputs: Outputs = {"features": (values, FLOAT, ["rows", layer.n_hidden])}
    if has_output and not transform:
        values = _up(graph, network.layers["output"], values)
        if network.slopes is not None:
            values = values + _beyond_bounds(graph, network)
        outputs = _outputs(graph, network, values)
    described = [
        helper.make_tensor_value_info(graph.Identity(value, name=output).name, kind, shape)
        for output, (value, kind, shape) in outputs.items()
    ]
    inputs = [
        helper.make_tensor_value_info("X", _cell_type(encoding), ["rows", encoding.n_columns])
    ]
    result = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, described, list(graph.constants.values())),
        producer_name="dbncore",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    metadata = {"columns": encoding.names, "levels": encoding.levels, "times": list(encoding.times)}
    helper.set_model_props(result, {name: json.dumps(value) for name, value in metadata.items()})
    return result
