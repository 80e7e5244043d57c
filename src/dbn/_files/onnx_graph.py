"""A model's forward pass, input scaling included, as an ONNX graph."""

import json
from collections.abc import Callable

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from dbn._data.encoding import Encoding
from dbn._engine.job import ASINH, INDICATOR
from dbn._engine.layer import Layer
from dbn._engine.stages import MEAN_FIELD_STEPS
from dbn._engine.units import spans
from dbn._model.network import Network

OPSET, IR_VERSION = 17, 8
FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
Value = str | float | np.ndarray | np.generic


class Graph:
    """Collects nodes. An input is the name of an earlier value, or an array to embed."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[tuple[str, tuple[int, ...], bytes], TensorProto] = {}

    def _name(self, value: Value) -> str:
        if isinstance(value, str) and not isinstance(value, np.generic):
            return value
        array = np.asarray(value)
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant{len(self.constants)}")
        return str(self.constants[key].name)

    def add(self, operator: str, *inputs: Value, name: str = "", **attributes: int) -> str:
        """Append a node and return the name of its output."""
        name = name or f"{operator}{len(self.nodes)}"
        node = helper.make_node(operator, list(map(self._name, inputs)), [name])
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return name


def _truncated_mean(graph: Graph, a: Value, precision: np.ndarray) -> str:
    # In float64 the closed form holds down to where its first-order series is exact in float32.
    a = graph.add("Cast", a, to=DOUBLE)
    above = graph.add("Div", 1.0, graph.add("Sub", 1.0, graph.add("Exp", graph.add("Neg", a))))
    closed = graph.add("Sub", above, graph.add("Div", 1.0, a))
    series = graph.add("Add", 0.5, graph.add("Div", a, 12.0))
    is_small = graph.add("Less", graph.add("Abs", a), 1e-3)
    return graph.add("Cast", graph.add("Where", is_small, series, closed), to=FLOAT)


MEANS: dict[str, Callable[[Graph, Value, np.ndarray], str]] = {
    "bernoulli": lambda graph, a, _: graph.add("Sigmoid", a),
    "spin": lambda graph, a, _: graph.add("Tanh", a),
    "categorical": lambda graph, a, _: graph.add("Softmax", a, axis=1),
    "gaussian": lambda graph, a, precision: graph.add("Div", a, precision),
    "exponential": lambda graph, a, _: graph.add(
        "Div", np.float32(-1), graph.add("Min", a, np.float32(-0.01))
    ),
    "truncated_exponential": _truncated_mean,
    "relu": lambda graph, a, _: graph.add("Relu", a),
}


def _activate(graph: Graph, layer: Layer, inputs: Value) -> str:
    parts, precision = [], np.exp(layer.hidden_log_precision)
    for unit, span in spans(layer.hidden):
        own = inputs
        if len(layer.hidden) > 1:
            own = graph.add("Slice", inputs, *np.array([[span.start], [span.stop], [1]], np.int64))
        parts.append(MEANS[unit](graph, own, precision[span]))
    return graph.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]


def _up(graph: Graph, layer: Layer, values: str) -> str:
    return _activate(graph, layer, graph.add("Gemm", values, layer.weights, layer.hidden_bias))


def _encode(graph: Graph, encoding: Encoding) -> tuple[str, str]:
    """Return the visible units, and the cells that they were read from."""
    cells = graph.add("Gather", "X", encoding.column, axis=1)
    # A category is compared as the caller can write it: in float32.
    offset = np.where(encoding.kind == INDICATOR, encoding.offset.astype("f4"), encoding.offset)
    centred = graph.add("Sub", graph.add("Cast", cells, to=DOUBLE), offset)
    units = linear = graph.add("Cast", graph.add("Mul", centred, encoding.scale), to=FLOAT)
    if (encoding.kind == INDICATOR).any():
        matches = graph.add("Cast", graph.add("Equal", linear, np.float32(0)), to=FLOAT)
        units = graph.add("Where", encoding.kind == INDICATOR, matches, units)
    if (encoding.kind == ASINH).any():
        units = graph.add("Where", encoding.kind == ASINH, graph.add("Asinh", linear), units)
    return units, cells


def _fill(graph: Graph, filler: Layer, units: str, cells: str) -> str:
    gaps, mirror = graph.add("IsNaN", cells), filler.mirrored()
    # As dbn_pin does: a one-hot group's observed cells decide, or rule themselves out.
    certain = graph.add("Mul", graph.add("Sub", units, np.float32(0.5)), np.float32(2e30))

    def given(inputs: Value) -> str:
        pinned = graph.add("Where", gaps, inputs, certain)
        return graph.add("Where", gaps, _activate(graph, mirror, pinned), units)

    filled = given(filler.base[None])
    for _ in range(MEAN_FIELD_STEPS):
        hidden = _up(graph, filler, filled)
        filled = given(graph.add("Gemm", hidden, mirror.weights, mirror.hidden_bias))
    return filled


def _storable(classes: np.ndarray) -> np.ndarray:
    return classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)


def build_graph(network: Network, filler: Layer | None, transform: bool, name: str) -> ModelProto:
    """Return the graph of a network's prediction, or of its top hidden layer."""
    graph, has_output = Graph(), "output" in network.layers
    predicts = has_output and not transform
    if network.classes is not None and not has_output:
        raise ValueError("DBN(conditional=True) cannot be exported: it sums over its labels.")
    values, cells = _encode(graph, network.encoding)
    if filler:
        values = _fill(graph, filler, values, cells)
    layers = network.hidden + network.head if predicts else network.hidden
    for layer in layers:
        values = _up(graph, layer, values)

    shape: list[str | int] = ["rows", layers[-1].n_hidden]
    if not predicts:
        outputs = [(graph.add("Identity", values, name="features"), FLOAT, shape)]
    elif network.classes is None:
        offset, scale = np.asarray(network.target_scaling).reshape(2, -1)
        scaled = graph.add("Mul", graph.add("Cast", values, to=DOUBLE), scale)
        outputs = [(graph.add("Add", scaled, offset, name="prediction"), DOUBLE, shape)]
    else:
        classes = _storable(network.classes)
        best = graph.add("ArgMax", values, axis=1, keepdims=0)
        label_type = helper.np_dtype_to_tensor_dtype(classes.dtype)
        outputs = [
            (graph.add("Identity", values, name="probabilities"), FLOAT, shape),
            (graph.add("Gather", classes, best, name="label"), label_type, ["rows"]),
        ]
    body = helper.make_graph(
        graph.nodes,
        name,
        [helper.make_tensor_value_info("X", FLOAT, ["rows", len(network.encoding.types)])],
        [helper.make_tensor_value_info(*output) for output in outputs],
        list(graph.constants.values()),
    )
    result = helper.make_model(
        body,
        producer_name="dbncore",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    metadata = {"columns": network.encoding.names, "levels": network.encoding.levels}
    helper.set_model_props(result, {name: json.dumps(value) for name, value in metadata.items()})
    return result
