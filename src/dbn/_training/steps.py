"""A plan is a list of steps, each of which changes a fit. They refer to layers by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from dbn._backend import (
    Data,
    Layer,
    Parallelism,
    Shape,
    Stages,
    inputs_for_means,
    outputs,
    random_layer,
    seeded,
    size_of,
)
from dbn._data import Dataset, Encoding, subsample
from dbn._types import Array, Generator, Record

from .network import Network
from .state import State

ROWS_FOR_MEANS = 500

Step = Callable[["Fit"], None]
"""A resumed fit runs the whole plan again, so a step skips what it has already done."""

Plan = list[Step]

Listener = Callable[[State, Record, Callable[[], None]], None]
"""Is told of each epoch, and given a function that ends the phase."""


@dataclass(frozen=True)
class Fit:
    """A state in training, with its rows and threads."""

    state: State
    dataset: Dataset
    parallelism: Parallelism
    verbose: bool = False
    listener: Listener | None = None

    def run(self, steps: Iterable[Step]) -> None:
        """Take the steps in turn."""
        for step in steps:
            step(self)

    @property
    def network(self) -> Network:
        """The state's network."""
        return self.state.network

    @property
    def encoding(self) -> Encoding:
        """That network's encoding."""
        return self.state.encoding

    @property
    def layers(self) -> dict[str, Layer]:
        """That network's layers."""
        return self.network.layers

    @property
    def seed(self) -> int:
        """The state's seed."""
        return self.state.seed

    @property
    def n_jobs(self) -> int:
        """The most threads to use."""
        return self.parallelism.n_jobs

    @property
    def data(self) -> Data:
        """The rows as the core takes them."""
        return self.dataset.data(self.encoding)

    @property
    def validation_data(self) -> Data:
        """The same of the rows among which some are held out."""
        return self.dataset.for_validation.data(self.encoding)

    def outputs(self, stages: Stages, rows: Array, key: int = 0) -> Array:
        """Pass some of this rank's rows through the network."""
        return outputs(self.data, self.network.bind(stages), self.n_jobs, key, rows)

    def aside(self, layers: dict[str, Layer]) -> "Fit":
        """Return a fit of layers that belong to no model. It may read this one's too."""
        network = replace(self.network, layers=self.layers | layers)
        parallelism = self.parallelism._replace(parallel="sync")
        return Fit(State(self.seed, network), self.dataset, parallelism)


@dataclass(frozen=True)
class NewLayer:
    """Adds a layer with random weights, unless it exists."""

    name: str
    shape: Shape
    std: float | None  # of the weights; None for Glorot's
    # For a layer that starts near the independent model of its input: the stages that feed it.
    feed: Stages | None = None
    bias_shift: float = 0.0  # added to the hidden biases
    is_centered: bool = True

    def __call__(self, fit: Fit) -> None:
        if self.name not in fit.layers:
            fit.layers[self.name] = self.build(fit)

    def build(self, fit: Fit) -> Layer:
        """Return the layer."""
        layer, dataset = self._random(seeded(fit.seed, self.name)), fit.dataset
        if self.feed is not None:
            means = self._input_means(fit)
            if self.is_centered:
                layer.center(means)
            layer.hidden_bias += self.bias_shift
            n_rows = dataset.total(dataset.with_unlabelled(dataset.rows))
            layer.base[:] = layer.visible_bias[:] = inputs_for_means(layer.visible, means, n_rows)
        return layer

    def _rows(self, dataset: Dataset) -> Array:
        return dataset.with_unlabelled(dataset.rows)

    def _random(self, rng: Generator) -> Layer:
        return random_layer(*self.shape, rng, self.std)

    def _input_means(self, fit: Fit) -> Array:
        dataset = fit.dataset
        if not self.feed:
            return dataset.weighted_means(fit.encoding)
        codes = fit.outputs(self.feed, subsample(self._rows(dataset), ROWS_FOR_MEANS))
        means = np.mean(dataset.ranks.gather(codes.mean(axis=0, dtype=float)), axis=0)
        n_labels = size_of(self.shape.visible) - len(means)
        return np.append(means, np.ones(n_labels) / n_labels)


def add_copy(name: str, source: str, copy: Callable[[Layer], Layer], fit: Fit) -> None:
    """Add a copy of a layer, unless it exists."""
    if name not in fit.layers:
        fit.layers[name] = copy(fit.layers[source])


def forget(names: list[str], fit: Fit) -> None:
    """Remove layers, and the progress of phases."""
    for name in names:
        fit.layers.pop(name, None)
        fit.state.progress.pop(name, None)
