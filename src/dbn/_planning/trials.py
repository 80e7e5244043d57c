"""Small, quick models of the targets, fitted on the side to settle a choice about the real one.

An epoch here may be several passes, since on few rows its overhead would outweigh its steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import outputs
from dbn._engine.layer import Layer, random_layer
from dbn._engine.seeds import seeded
from dbn._engine.settings import Backprop
from dbn._engine.stages import Stage, fill, forward
from dbn._engine.units import size_of
from dbn._model.network import Network
from dbn._planning import defaults
from dbn._planning.arguments import Request
from dbn._planning.config import resolve_descent
from dbn._training.run import train_aside
from dbn._training.steps import Descent, Phase

MOST_ROWS = 10_000
LINEAR_STEPS, LEAST_LINEAR_PASSES, MOST_LINEAR_PASSES = 200, 8, 60
NETWORK_WIDTH, NETWORK_EPOCHS, NETWORK_EXAMPLES = 64, 4, 20_000


def trial_rows(rows: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return this rank's rows for trials, whose cost need not grow with the table."""
    return spread_over(rows, MOST_ROWS // dataset.ranks.size)


def linear_phase(
    network: Network, feed: Sequence[Stage[str]], rows: np.ndarray, dataset: Dataset
) -> Phase:
    """Return the phase that fits ridge or logistic regression, as the layer named "linear"."""
    n_rows, encoding = dataset.total(rows), network.encoding
    batch_size = int(np.clip(n_rows * LEAST_LINEAR_PASSES / LINEAR_STEPS, 32, 256))
    passes = np.clip(LINEAR_STEPS * batch_size / n_rows, LEAST_LINEAR_PASSES, MOST_LINEAR_PASSES)
    # For classes, the prior expects logits of one size however many columns add up to them.
    rate, penalty = (0.15, 1.0) if network.classes is None else (0.4, len(encoding.types) / 16)
    descent = Descent(
        n_epochs=int(np.clip(n_rows / 100, 2, LEAST_LINEAR_PASSES)),
        batch_size=batch_size,
        learning_rate=rate * min(1, math.sqrt(16 / size_of(encoding.side))),
        learning_rate_schedule="quadratic",  # a quiet end, to settle at the optimum
        momentum=0.9,
        weight_decay=penalty / n_rows,
        optimizer="adam",
    )
    stages = [*feed, Stage(network.loss.settings, ["linear"], learns=True)]
    repeated = np.tile(rows, round(passes / descent.n_epochs))
    return Phase("trial", stages, repeated, descent, penalises=True)


@dataclass
class Trials:
    """Fits layers that belong to no model. Every rank must make the same calls."""

    network: Network  # gives the encoding and the targets; its layers are not used
    dataset: Dataset
    seed: int
    n_jobs: int

    def __post_init__(self) -> None:
        encoding = self.network.encoding  # the real filler is not trained yet
        self.network = replace(self.network, layers={"filler": self.network.filler_of_means})
        needs_filling = self.dataset.profile.allow_nan and not encoding.fills
        self.feed = [fill("filler", draw=False)] if needs_filling else []

    def linear(self, rows: np.ndarray) -> Layer:
        """Fit ridge or logistic regression on the visible units."""
        layer = Layer(self.network.encoding.side, self.network.target_side)
        self._train(linear_phase(self.network, self.feed, rows, self.dataset), {"linear": layer})
        return layer

    def curved(self, rows: np.ndarray, noise: Backprop) -> list[Layer]:
        """Fit a narrow network as the real one is fine-tuned, for a third to two thirds as long."""
        rng, hidden = seeded(self.seed, "trial"), (("relu", NETWORK_WIDTH),)
        encoding, n_rows = self.network.encoding, self.dataset.total(rows)
        layers = {
            "first": random_layer(encoding.side, hidden, rng, input_means=encoding.means),
            "second": random_layer(hidden, hidden, rng),
            "last": random_layer(hidden, self.network.target_side, rng, 0.5 / NETWORK_WIDTH**0.5),
        }
        shapes = [defaults.Shape(layer.visible, layer.hidden) for layer in layers.values()]
        batch_size = int(np.clip(max(n_rows / 12, size_of(encoding.side) / 4), 16, 128))
        rule = partial(defaults.for_fine_tuning, shapes, n_rows, False, 0)
        usual = resolve_descent(Request(batch_size=batch_size), rule)
        passes = np.clip(NETWORK_EXAMPLES / n_rows, usual.n_epochs / 3, usual.n_epochs * 2 / 3)
        stages = [*self.feed, Stage(noise, list(layers), learns=True)]
        repeated = np.tile(rows, math.ceil(passes / NETWORK_EPOCHS))
        self._train(
            Phase("trial", stages, repeated, replace(usual, n_epochs=NETWORK_EPOCHS)), layers
        )
        return list(layers.values())

    def _train(self, phase: Phase, layers: dict[str, Layer]) -> None:
        train_aside(phase, layers, self.network, self.seed, self.dataset, self.n_jobs)

    def predict(self, layers: list[Layer], rows: np.ndarray) -> np.ndarray:
        """Return the last layer's input, logits or standardised targets: (n_rows, n_outputs)."""
        *below, output = layers
        plain = Layer(output.visible, (("gaussian", output.n_hidden),))
        plain.buffer[:] = output.buffer
        data = self.dataset.data(self.network.encoding)
        stages = self.network.bind(self.feed) + forward([*below, plain])
        return outputs(data, stages, output.n_hidden, self.n_jobs, rows=rows).astype(np.float64)
