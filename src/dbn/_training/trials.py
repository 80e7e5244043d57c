"""Small, quick models of the targets, fitted on the side to settle a choice about the real one."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from dbn._data.encoding import Encoding
from dbn._engine.job import Stage, forward, outputs, seeded
from dbn._engine.layer import Layer, random_layer
from dbn._engine.units import Segments
from dbn._training import defaults
from dbn._training.method import SETTINGS, Method, resolve_method
from dbn._training.phase import Phase, PhaseRun, Running
from dbn._training.state import State
from dbn._training.task import Task, spread_over

MOST_ROWS = 10_000
LINEAR_STEPS, LEAST_LINEAR_PASSES, MOST_LINEAR_PASSES = 200, 8, 60
NETWORK_WIDTH, NETWORK_EPOCHS, NETWORK_EXAMPLES = 64, 4, 20_000
CONFIDENCES = 2.0 ** np.linspace(-1, 1, 5)


def trial_rows(task: Task) -> np.ndarray:
    """Return this rank's rows for trials, whose cost need not grow with the table."""
    return spread_over(task.rows, MOST_ROWS // task.ranks.size)


@dataclass
class Trials:
    """Fits and scores layers that belong to no model. Every rank must make the same calls.

    An epoch here may be several passes, since on few rows its overhead would outweigh its steps.
    """

    seed: int
    encoding: Encoding
    output: Segments
    task: Task
    fill: list[Stage]
    n_jobs: Any

    @property
    def _is_real(self) -> bool:
        return self.output[0][0] == "gaussian"

    def linear(self, rows: np.ndarray) -> Layer:
        """Fit ridge or logistic regression on the visible units."""
        layer, n_rows = Layer(self.encoding.segments, self.output), self.task.total(rows)
        batch_size = int(np.clip(n_rows * LEAST_LINEAR_PASSES / LINEAR_STEPS, 32, 256))
        passes = np.clip(
            LINEAR_STEPS * batch_size / n_rows, LEAST_LINEAR_PASSES, MOST_LINEAR_PASSES
        )
        # For classes, the prior expects logits of one size however many columns add up to them.
        rate, penalty = (0.15, 1.0) if self._is_real else (0.4, len(self.encoding.types) / 16)
        method = Method(
            n_epochs=int(np.clip(n_rows / 100, 2, LEAST_LINEAR_PASSES)),
            batch_size=batch_size,
            rate=rate * min(1, math.sqrt(16 / layer.n_visible)),
            rate_name="learning_rate",
            schedule=lambda done: (1 - done) ** 2,  # a long quiet end, to settle at the optimum
            weight_decay=0,
            decay_follows_noise=False,
            optimizer="adam",
            settings={"momentum": 0.9, "penalty": penalty / n_rows},
        )
        self._train([layer], {}, np.tile(rows, round(passes / method.n_epochs)), method)
        return layer

    def network(
        self, rows: np.ndarray, noise: dict[str, Any], loss_range: tuple[float, float]
    ) -> list[Layer]:
        """Fit a narrow network as the real one is fine-tuned, for a third to two thirds as long."""
        rng, hidden = seeded(self.seed, "trial"), (("relu", NETWORK_WIDTH),)
        layers = [
            random_layer(self.encoding.segments, hidden, rng, input_means=self.encoding.means),
            random_layer(hidden, hidden, rng),
            random_layer(hidden, self.output, rng, 0.5 / math.sqrt(NETWORK_WIDTH)),
        ]
        n_rows = self.task.total(rows)
        given: dict[str, Any] = dict.fromkeys(SETTINGS, "auto")
        given["batch_size"] = int(np.clip(max(n_rows / 12, layers[0].n_visible / 4), 16, 128))
        rule = functools.partial(defaults.for_fine_tuning, layers, n_rows, pixels=False)
        method = resolve_method(given, rule)
        passes = np.clip(NETWORK_EXAMPLES / n_rows, method.n_epochs / 3, method.n_epochs * 2 / 3)
        repeated = np.tile(rows, math.ceil(passes / NETWORK_EPOCHS))
        self._train(layers, noise, repeated, method._replace(n_epochs=NETWORK_EPOCHS), loss_range)
        return layers

    def _train(
        self,
        layers: list[Layer],
        noise: dict[str, Any],
        rows: np.ndarray,
        method: Method,
        loss_range: tuple[float, float] = (0, 1),
    ) -> None:
        stages = [*self.fill, Stage("backprop", layers, noise, learns=True)]
        phase = Phase("trial", stages, rows, method, loss_range=loss_range)
        scratch, data = State(self.seed, self.encoding), self.task.data(self.encoding.recipe)
        PhaseRun(phase, scratch, self.task, data, Running(self.n_jobs)).run(lambda record: False)

    def predict(self, layers: list[Layer], rows: np.ndarray) -> np.ndarray:
        """Return the output layer's input: logits, or standardised targets."""
        *below, output = layers
        plain = Layer(output.visible, (("gaussian", output.n_hidden),))
        plain.buffer[:] = output.buffer
        data, stages = self.task.data(self.encoding.recipe), self.fill + forward([*below, plain])
        return outputs(data, stages, output.n_hidden, self.n_jobs, rows=rows).astype(np.float64)

    def evidence(self, predicted: np.ndarray, rows: np.ndarray) -> float:
        """Return the log-likelihood of the rows' targets, up to a constant.

        The noise's variance, or the logits' scale, is the one that suits the predictions best.
        Otherwise label smoothing would count against a network.
        """
        given = self.task.supervision
        weights = np.ones(len(rows)) if given["weights"] is None else given["weights"][rows]
        if self._is_real:
            losses = ((predicted - given["targets"][rows]) ** 2).sum(axis=1)[None]
        else:
            log_chances = log_softmax(CONFIDENCES[:, None, None] * predicted, axis=2)
            losses = -log_chances[:, np.arange(len(rows)), given["labels"][rows]]
        own = [*(losses * weights).sum(axis=1), weights.sum()]
        *totals, weight = np.sum(self.task.ranks.gather(own), axis=0).tolist()
        return float(-weight / 2 * math.log(totals[0] + 1e-30) if self._is_real else -min(totals))
