"""Layers and their parameters, with what turns columns into units and outputs into answers."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

import dbncore
from dbn._backend import (
    BoundStages,
    Data,
    Layer,
    Layers,
    Stage,
    Stages,
    Units,
    forward,
    inputs_for_means,
)
from dbn._data import Encoding, Loss, Table
from dbn._types import Array, Pair, Tree


class SingleRow:
    """It reads the layers in place, so it follows any edit of them. One thread may use it."""

    def __init__(self, encoding: Encoding, layers: Layers) -> None:
        self.low, self.high = encoding.ordinary_range
        self.row, self.width = np.empty((1, len(self.low))), layers[-1].n_hidden
        self.job = dbncore.core.Job(Data(self.row, encoding.arrays), forward(layers), 1)

    def through(self, X: Array) -> Array | None:
        """Return the last layer's means, or None if the row needs the full checks."""
        row = self.row
        if X.shape != row.shape or X.dtype.kind not in "fiu":
            return None
        row[:] = X
        if np.count_nonzero((self.low <= row) & (row <= self.high)) < row.size:
            return None
        values = np.empty((1, self.width), np.float32)
        self.job.evaluate(1, None, 1, 0, values, None)
        return values


IMPUTATION = "imputation"  # the layer that infers missing values

EXTRAPOLATED_WIDTHS = 3  # further out, a cell is more likely wrong than on a trend


@dataclass
class Network:
    """All that predicting and sampling need. docs/file-format.md lists the layers' names."""

    encoding: Encoding
    layers: dict[str, Layer] = field(default_factory=dict)
    classes: Array | None = None  # (n_classes,)
    target_scaling: Array | None = None  # offsets, then scales: (2,) or (2, n_targets)
    loss: Loss = field(default_factory=Loss)
    log_partition: Tree | None = None  # the most thorough estimate so far
    slopes: Array | None = None  # of the outputs below and above each column's bounds
    partners: Array | None = None  # each must be beyond its own too, for a slope to apply
    cache: Tree = field(default_factory=dict)  # of what is slow to find, and is never saved

    _idle: list[tuple[object, SingleRow]] = field(default_factory=list, init=False, repr=False)

    def one_row(self, X: Array, layers: Layers) -> Array | None:
        """Pass `X` up through the layers the quick way, if it is one row that needs no checks."""
        if X.shape[:1] != (1,):
            return None
        key = dbncore.core, *layers
        try:
            made_for, route = self._idle.pop()  # so that no other thread has it
        except IndexError:
            made_for = None
        if made_for != key:
            route = SingleRow(self.encoding, layers)
        found = route.through(X)
        self._idle.append((key, route))
        return found

    def copy(self) -> "Network":
        """Return a network whose parameters are its own."""
        layers = {name: layer.copy() for name, layer in self.layers.items()}
        return replace(self, layers=layers, cache=dict(self.cache))

    def beyond_bounds(self, table: Table) -> Pair:
        """Return how far each clipped cell is followed below and above its column's bounds."""
        excess = np.nan_to_num((table.unclipped or table).dense() - table.dense())
        excess *= excess[:, self.partners] != 0
        return excess.clip(-self.reach, 0), excess.clip(0, self.reach)

    @property
    def reach(self) -> Array:
        """How far beyond its bounds each column's slope is followed."""
        return EXTRAPOLATED_WIDTHS * np.ptp(np.asarray(self.encoding.bounds), axis=0)

    def _numbered(self, prefix: str) -> list[Layer]:
        layers: list[Layer] = []
        while layer := self.layers.get(f"{prefix}{len(layers)}"):
            layers.append(layer)
        return layers

    @property
    def hidden(self) -> list[Layer]:
        """The hidden layers, from the bottom up."""
        return self._numbered("hidden")

    @property
    def top(self) -> Layer:
        """The last of them."""
        return self.hidden[-1]

    @property
    def head(self) -> list[Layer]:
        """What fine-tuning puts above the hidden layers: an output layer, a decoder or nothing."""
        if "output" in self.layers:
            return [self.layers["output"]]
        return self._numbered("decoder")[::-1]

    @property
    def stack(self) -> list[Layer]:
        """The hidden layers, and then those."""
        return self.hidden + self.head

    @property
    def generative(self) -> list[Layer]:
        """A DBN's directed layers from the bottom up, each facing down."""
        untied = self._numbered("generative")
        return untied + [layer.mirrored() for layer in self.hidden[len(untied) : -1]]

    @property
    def downward(self) -> list[Layer]:
        """The layers that lead from a code back to the visible units."""
        return self.head or [self.top.mirrored(), *self.generative[::-1]]

    @functools.cached_property
    def independent_model(self) -> Layer:
        """An RBM with no weights, which gives each missing value its mean."""
        units = self.encoding.units
        imputation = Layer(units, (("bernoulli", 1),))
        imputation.visible_bias[:] = inputs_for_means(units, self.encoding.means, 10_000)
        return imputation

    @property
    def n_classes(self) -> int:
        """How many classes the model knows, if any."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def target_units(self) -> Units:
        """The units that stand for `y`, if any."""
        if self.target_scaling is not None:
            return (("gaussian", self.target_scaling.size // 2),)
        unit = "bernoulli" if self.loss.name == "multilabel" else "categorical"
        return () if self.classes is None else ((unit, self.n_classes),)

    def bind(self, stages: Stages) -> BoundStages:
        """Give a plan's stages the layers that they name."""
        return [
            Stage(stage.objective, [self.layers[name] for name in stage.layers], *stage[2:])
            for stage in stages
        ]
