"""The deep belief network as a generative model."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from dbn._checks import flag, or_auto, whole
from dbn._data.targets import class_numbers, read_labels
from dbn._engine import chains
from dbn._engine.job import Data, Stage, forward, key_from, outputs, scores, seeded
from dbn._engine.layer import Layer
from dbn._engine.units import Segments
from dbn._estimators.classifier import supervise_by_class
from dbn._estimators.generative import Generative
from dbn._estimators.layers import chain_settings
from dbn._estimators.parameters import documented
from dbn._estimators.stack import Stack
from dbn._likelihood import require_energy
from dbn._options import Pretraining
from dbn._training import defaults
from dbn._training.method import resolve_method
from dbn._training.phase import Phase
from dbn._training.state import State
from dbn._training.task import Task

BOUND_DRAWS = 8


@documented
class DBN(Generative, Stack):
    """A deep belief network: directed layers under an RBM (Hinton, Osindero and Teh, 2006).

    `n_epochs` counts epochs of up-down fine-tuning, of which there are none by default.
    """

    _pretrains_at_length = True

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 256),
        *,
        conditional: bool = False,
        visible: Any = "auto",
        hidden: Any = "bernoulli",
        pretrain: Any = "rbm",
        pretrain_epochs: int | str = "auto",
        pretrain_learning_rate: float | str = "auto",
        schedule: str = "greedy",
        sampler: Any = "cd",
        gibbs_steps: int = 1,
        centered: bool = False,
        n_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        learning_rate_schedule: Any = "auto",
        momentum: float | str = "auto",
        weight_decay: float | str = "auto",
        optimizer: Any = "auto",
        missing: str = "error",
        n_jobs: int | None = None,
        parallel: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        callbacks: Any = None,
    ) -> None:
        self._store(locals())

    conditional: bool
    n_epochs: Any
    sampler: Any
    _shared_with_pretraining = (
        "batch_size",
        "optimizer",
        "momentum",
        "weight_decay",
        "learning_rate_schedule",
    )

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray | None:
        return (
            read_labels(y, n_rows, "DBN(conditional=True)")
            if flag("conditional", self.conditional)
            else None
        )

    def _supervise(self, state: State, task: Task, y: Any, classes: Any) -> None:
        if state.layers and self.conditional != (state.classes is not None):
            raise ValueError("conditional cannot change while training continues. Fit afresh.")
        if self.conditional:
            supervise_by_class(state, task, y, classes)

    def _pretraining_defaults(self, layer: Layer, how: Pretraining, n_rows: int) -> Any:
        if how.method != "rbm":
            return super()._pretraining_defaults(layer, how, n_rows)
        return functools.partial(defaults.for_density, layer, n_rows)

    def _new_layer(self, state: State, task: Task, index: int, sides: list[Segments]) -> Layer:
        if self.conditional and (len(sides) < 2 or state.inherited):
            raise ValueError(
                "conditional=True needs at least two hidden layers, and cannot add more later."
            )
        if self.conditional and index == len(sides) - 1:
            n_classes = state.n_classes
            means = np.append(
                self._input_means(state, task, index), np.full(n_classes, 1 / n_classes)
            )
            visible = (*sides[index - 1], ("categorical", n_classes))
            return self._start_layer(state, task, index, visible, sides[index], means)
        layer = super()._new_layer(state, task, index, sides)
        if index and index == state.inherited:
            _tie_to(layer, state.stack()[-1])
        return layer

    def _label_stages(self, state: State, index: int) -> list[Stage]:
        layer = state.stack()[index]
        holds_label = index > 0 and layer.n_visible > state.stack()[index - 1].n_hidden
        return [Stage("append_label", [layer])] * holds_label

    def _learning_stages(
        self, state: State, task: Task, index: int, how: Pretraining
    ) -> list[Stage]:
        return self._label_stages(state, index) + super()._learning_stages(state, task, index, how)

    def _reconstruction_stages(self, state: State, task: Task, indices: range) -> list[Stage]:
        *lower, last = super()._reconstruction_stages(state, task, indices)
        return [*lower, *self._label_stages(state, indices[-1]), last]

    def _plan(self, state: State, task: Task) -> Iterator[Phase]:
        n_epochs = 0 if task.streaming else whole("n_epochs", or_auto(self.n_epochs, 0), least=0)
        # A network that up-down has untied can only go on that way.
        untied = task.streaming and "generative0" in state.layers
        grows = len(self._hidden_sides(state, task)) > state.inherited
        if not untied:
            again = not (grows or n_epochs or "generative0" in state.layers)
            yield from self._pretrain(state, task, task.rows, again)
        state.usable = True
        if not (n_epochs or untied):
            return
        *recognition, top = state.stack()
        if not recognition:
            raise ValueError(
                "Up-down needs two hidden layers. For one, set pretrain_epochs, not n_epochs."
            )
        if "filler" not in state.layers and (filler := self._filler(state)):
            state.layers["filler"] = filler.copy()
        generation = self._generation(state)
        state.layers |= {f"generative{index}": layer for index, layer in enumerate(generation)}
        chain = chain_settings(self) | top.path()
        up_down = Stage("up_down", [*recognition, *generation, top], chain, learns=True)
        n_rows = task.expected(task.rows)
        method = resolve_method(
            vars(self), functools.partial(defaults.for_up_down, state.stack(), n_rows)
        )
        yield Phase("up-down", [*self._fill_stages(state), up_down], task.rows, method)

    def _filler(self, state: State) -> Layer | None:
        how = self._pretraining()
        is_rbm = how is not None and how.method == "rbm"
        return state.layers.get("filler", state.layers["hidden0"] if is_rbm else None)

    def _generation(self, state: State) -> list[Layer]:
        """Return the directed layers from the bottom up, each facing down."""
        return [
            state.layers.get(f"generative{index}") or layer.mirrored()
            for index, layer in enumerate(state.stack()[:-1])
        ]

    def _downward(self, state: State) -> list[Layer]:
        return [state.stack()[-1].mirrored(), *self._generation(state)[::-1]]

    def _with_each_label(self, data: Data) -> list[Data]:
        n_classes, n_rows = self._state.n_classes, data.table.shape[0]
        return [
            data._replace(labels=np.full(n_rows, k, np.int32), target_size=n_classes)
            for k in range(n_classes)
        ]

    def _through(self, X: Any, layers: list[Layer]) -> np.ndarray:
        """Average over the label, which the caller does not give, at the top layer."""
        state = self._fitted()
        if state.classes is None:
            return super()._through(X, layers)
        depth, top = len(state.stack()), state.stack()[-1]
        labelled = self._with_each_label(Data.of_units(super()._through(X, layers[: depth - 1])))
        join = self._label_stages(state, depth - 1)
        weights = [
            scores(data, [*join, Stage("free_energy", [top])], self.n_jobs) for data in labelled
        ]
        codes: Any = sum(
            chance[:, None].astype(np.float32)
            * outputs(data, join + forward([top]), top.n_hidden, self.n_jobs)
            for data, chance in zip(labelled, softmax(weights, axis=0), strict=True)
        )
        return outputs(
            Data.of_units(codes), forward(layers[depth:]), layers[-1].n_hidden, self.n_jobs
        )

    def _reverse_start(self, X: Any) -> Data:
        state = self._fitted()
        *recognition, top = state.stack()
        key, width = (
            key_from(seeded(state.seed, "reverse")),
            top.n_visible - state.n_classes,
        )
        start = np.full((np.shape(X)[0], top.n_visible), np.nan, np.float32)
        start[:, :width] = outputs(
            self._complete_data(X), forward(recognition, draw=True), width, self.n_jobs, key
        )
        if state.classes is None:
            return Data.of_units(start)
        label = chains.gibbs(top, 20, clamp=True)
        return Data.of_units(
            outputs(Data.of_units(start), [label], top.n_visible, self.n_jobs, key)
        )

    def score_samples(self, X: Any) -> np.ndarray:
        """Estimate the variational lower bound on each row's log-likelihood, in nats.

        It averages eight upward passes, seeded by the model, and uses `log_partition`. With one
        hidden layer it is that RBM's log-likelihood.
        """
        state, data = self._fitted(), self._complete_data(X)
        *recognition, top = state.stack()
        require_energy(*state.stack())
        stages = [
            Stage("bound_step", pair)
            for pair in zip(recognition, self._generation(state), strict=True)
        ]
        stages += [*self._label_stages(state, len(recognition)), Stage("free_energy", [top])]
        variants = [data] if state.classes is None else self._with_each_label(data)
        # The same key gives every label the same upward pass, and every row its own noise.
        keys = [key_from(seeded(state.seed, "bound", draw)) for draw in range(BOUND_DRAWS)]
        draws = [
            logsumexp([scores(each, stages, self.n_jobs, key) for each in variants], axis=0)
            for key in keys
        ]
        return np.mean(draws, axis=0) + state.encoding.log_jacobian - self._log_z()

    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: Any = None,
        clamp: Any = None,
        n_steps: int = 1000,
        random_state: Any = None,
    ) -> Any:
        """Draw rows: run the top RBM's chain, then sample down through the directed layers.

        Parameters
        ----------
        n_samples : int, optional
            By default one, or one for each entry of `y` or row of `clamp`.
        y : label or array of labels, optional
            The class to draw from, for a model with ``conditional=True``.
        clamp : dict or table, optional
            Columns to hold fixed: ``{column: value}``, or rows with NaN in the free cells. With
            many of them the chain moves slowly, and draws are nearer a guess than exact.
        n_steps : int
            Length of each chain.
        random_state : int, optional
            By default each call draws afresh.
        """
        state, steps = self._fitted(), whole("n_steps", n_steps, most=10**7)
        if y is not None and state.classes is None:
            raise ValueError("Sampling from a class needs a model trained with conditional=True.")
        n_samples = np.size(y) if n_samples is None and np.ndim(y) else n_samples
        n_samples = None if n_samples is None else whole("n_samples", n_samples)
        table = None if clamp is None else self._clamped(clamp, n_samples)
        n_samples = (n_samples or 1) if table is None else table.values.shape[0]
        labels = None
        if y is not None:
            if np.size(y) not in (1, n_samples):
                raise ValueError(
                    f"y has {np.size(y)} labels; it needs one, "
                    f"or one for each of {n_samples} samples."
                )
            labels = np.resize(class_numbers(np.ravel(y), self.classes_), n_samples)
        encoding, key = state.encoding, self._key(random_state)
        if table is None:
            data, stages = self._free_chain(n_samples, labels, steps)
        else:
            data, stages = self._clamped_chain(Data(table.values, encoding.recipe), labels, steps)
        units = outputs(data, stages, len(encoding.means), self.n_jobs, key)
        return encoding.present(
            encoding.decode(units) if table is None else self._keeping_observed(table, units)
        )

    def _free_chain(
        self, n_samples: int, labels: np.ndarray | None, steps: int
    ) -> tuple[Data, list[Stage]]:
        top, settings = self._state.stack()[-1], chains.sampler_settings(self.sampler)
        down = forward(self._generation(self._state)[::-1], draw=True)
        if labels is None:
            chain = [chains.anneal(top, -(-steps // 2)), chains.gibbs(top, steps // 2, **settings)]
            return Data.unobserved(n_samples, top.n_visible), chain + down
        start = np.full((n_samples, top.n_visible), np.nan, np.float32)
        start[:, -len(self.classes_) :] = np.eye(len(self.classes_))[labels]
        return Data.of_units(start), [chains.gibbs(top, steps, clamp=True, **settings), *down]

    def _clamped_chain(
        self, data: Data, labels: np.ndarray | None, steps: int
    ) -> tuple[Data, list[Stage]]:
        *recognition, top = self._state.stack()
        if not recognition:
            return data, [
                chains.gibbs(top, steps, clamp=True, **chains.sampler_settings(self.sampler))
            ]
        if labels is not None:
            data = data._replace(labels=labels, target_size=len(self.classes_))
        settings = {
            "steps": steps,
            "fixed_label": labels is not None,
            "bottom_base": recognition[0].base,
        }
        layers = [*recognition, *self._generation(self._state), top, top.mirrored()]
        return data, [Stage("deep_clamp", layers, settings | top.path())]


def _tie_to(layer: Layer, below: Layer) -> None:
    """Start a new top RBM as the old one upside down, where it has the units for that.

    The model's distribution is then unchanged and its bound tight; training releases the tie.
    """
    count = below.n_visible
    if (
        len(below.visible) > 1
        or below.visible[0][0] != layer.hidden[0][0]
        or layer.n_hidden < count
    ):
        return
    layer.weights[:, :count], layer.hidden_bias[:count] = below.weights.T, below.visible_bias
    layer.weights[:, count:] *= 0.1
    layer.visible_bias[:], layer.visible_log_precision[:] = (
        below.hidden_bias,
        below.hidden_log_precision,
    )
    layer.hidden_log_precision[:count] = below.visible_log_precision
