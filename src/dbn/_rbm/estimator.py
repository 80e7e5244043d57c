"""The restricted Boltzmann machine."""

from dataclasses import replace
from typing import Self

import numpy as np

from dbn._backend import (
    UNITS,
    Data,
    Energy,
    Gibbs,
    Layer,
    PseudoLikelihood,
    Stage,
    Substitution,
    betas_of,
    ends_by_unit,
    fits_in_memory,
    forward,
    gibbs,
    is_binary,
    key_from,
    log_weights,
    outputs,
    scores,
    seeded,
    spans,
    units_in,
)
from dbn._base import read_codes
from dbn._checks import choice, flag, whole
from dbn._data import Inputs
from dbn._options import Tempering
from dbn._training import State
from dbn._types import Array, ArrayLike, Arrays, RandomState, Untyped

from .config import resolve_defaults
from .couplings import coupling_strengths, effective_couplings, to_ising, zero_sum_weights
from .density import new_density_state, resolve_on_held_out_rows
from .generative import Generative
from .greedy import first_rbm
from .likelihood import require_energy, warn_of
from .marginal import marginal_log_weights
from .parameters import free_energy_gradient, read_parameter, tempered, write_parameter
from .settings import RBMSettings, read_categories

# Two rows of each type's column that leave it unscaled.
UNSCALED = {"spin": (-1, 1), "gaussian": (-1, 1), "exponential": (0.5, 1.5), "relu": (0.5, 1.5)}


def _parameter(name: str, doc: str) -> property:
    """Expose one of the layer's parameters as an attribute that can be read or assigned."""
    return property(
        lambda rbm: read_parameter(rbm._layer, name),
        lambda rbm, value: write_parameter(rbm._layer, name, np.asarray(value)),
        doc=doc,
    )


class RBM(RBMSettings, Generative):
    """A restricted Boltzmann machine, with energy ``-b.v - c.h - h.W v``.

    The parameters act on the visible units: the columns after scaling, with a unit for each
    category. On 0/1 data they mean what they mean in scikit-learn's ``BernoulliRBM``.
    """

    components_ = _parameter("components_", "W, a row for each hidden unit.")
    intercept_hidden_ = _parameter("intercept_hidden_", "c, the hidden biases.")
    intercept_visible_ = _parameter("intercept_visible_", "b, the visible biases.")
    precisions_ = _parameter(
        "precisions_", "The p in each visible unit's energy ``p v^2 / 2``: 0 unless it is Gaussian."
    )
    hidden_precisions_ = _parameter("hidden_precisions_", "The same for Gaussian hidden units.")
    kinks_ = _parameter(
        "kinks_", "The k in each drelu unit's energy ``h^2 / 2 + k |h|``. Below 0 it has two modes."
    )
    visible_kinks_ = _parameter("visible_kinks_", "The same for drelu visible units.")

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        dataset = self._read(inputs, state, categories=read_categories(settings.categories))
        state = state or new_density_state(settings, settings.hidden, dataset)
        config, dataset = resolve_on_held_out_rows(resolve_defaults, settings, state, dataset)
        self._run([*first_rbm(config, dataset)], config, state, dataset)
        if state.config["categories"] is None:
            state.config["categories"] = dataset.profile.categories
        return state

    @property
    def _energy_layer(self) -> Layer:
        require_energy(self._layer)
        return self._layer

    @classmethod
    def from_parameters(
        cls,
        components: ArrayLike,
        intercept_visible: ArrayLike,
        intercept_hidden: ArrayLike,
        *,
        visible: str = "bernoulli",
        hidden: str = "bernoulli",
    ) -> Self:
        """Return a fitted model with these parameters, on unscaled columns.

        Parameters
        ----------
        components : array of shape (n_hidden, n_columns)
            For ``visible="categorical"``, (n_hidden, n_columns, n_values); values count from 0.
        intercept_visible, intercept_hidden : array
            Shaped as one hidden unit's weights, and (n_hidden,).
        visible, hidden : str
            The unit types. Gaussian units have variance 1, and drelu units no kink.
        """
        weights, one_hot = np.asarray(components), UNITS[choice("visible", visible, UNITS)].one_hot
        if weights.ndim != 2 + one_hot or not weights.size:
            shape = "n_hidden, n_columns" + ", n_values" * one_hot
            raise ValueError(f"components must have shape ({shape}); got {weights.shape}.")
        if np.shape(intercept_visible) != weights.shape[1:]:
            raise ValueError(f"intercept_visible must have shape {weights.shape[1:]}.")
        values = np.arange(weights.shape[2]) if one_hot else UNSCALED.get(visible, (0, 1))
        model = cls(len(weights), visible=visible, hidden=hidden, n_epochs=0, random_state=0)
        model.fit(np.outer(values, np.ones(weights.shape[1]))).set_params(
            n_epochs="auto", random_state=None
        )
        model.components_ = weights.reshape(len(weights), -1)
        model.intercept_visible_ = np.ravel(intercept_visible)
        model.intercept_hidden_ = intercept_hidden
        layer = model._layer
        layer.mixture = model._network.encoding.support = None  # of those rows
        layer.base[:] = layer.visible_bias
        return model

    @property
    def weights_(self) -> Array:
        """W over categorical columns, as (hidden unit, column, value), summing to 0 over values.

        Values are in the order of `categories_`. A column with fewer is padded with zeros.
        """
        return self._by_value(zero_sum_weights(self._layer).T, padding=0)

    @property
    def categories_(self) -> list[list[object]]:
        """The values of each column, if all are categorical."""
        encoding = self._encoding
        return [
            list(encoding.levels.get(column, encoding.offset[span].tolist()))
            for column, span in enumerate(self._categorical_spans())
        ]

    @property
    def h_samples_(self) -> Array:
        """The hidden states of the persistent chains, which `warm_start` goes on from; editable."""
        layer, progress = self._layer, self._state.progress.get("rbm")
        if progress is None or (chains := progress.memory.get("worker0.stage0.chains0")) is None:
            raise AttributeError("Only a model trained with persistent chains has h_samples_.")
        states = chains.reshape(-1, layer.weights.strides[0] // chains.itemsize)
        rungs = len(betas_of(self._state.config.get("sampler", self.sampler)))
        return states[::rungs, : layer.n_hidden]

    def _categorical_spans(self) -> list[slice]:
        runs = spans(self._layer.visible)
        if len(runs) != self.n_features_in_ or not all(UNITS[name].one_hot for name, _ in runs):
            raise AttributeError("This needs a model whose columns are all categorical.")
        return [span for _, span in runs]

    def _by_value(self, units: Array, padding: float) -> Array:
        """Reshape (n, n_visible) to (n, n_columns, most values)."""
        sizes = np.array([span.stop - span.start for span in self._categorical_spans()])
        is_value = np.arange(sizes.max()) < sizes[:, None]
        result = np.full((len(units), *is_value.shape), padding, float)
        result[:, is_value] = units
        return result

    def _hidden_states(self, H: ArrayLike) -> Array:
        name, size = self._layer.hidden[0]
        states, (low, high, *_) = read_codes(H, size, "H"), UNITS[name]
        if states.min() < low or states.max() > high:
            raise ValueError(f"H must hold values of {name} units, from {low:g} to {high:g}.")
        return states

    def energy(self, V: ArrayLike, H: ArrayLike) -> Array:
        """Return E(v, h) row by row. ``exp(-E)`` sums over h to ``exp(-free_energy)``."""
        layer, data, states = self._energy_layer, self._complete_data(V), self._hidden_states(H)
        if len(states) != data.n_rows:
            raise ValueError(f"V has {data.n_rows} rows, but H has {len(states)}.")
        return (
            scores(data.with_targets(states), [Stage(Energy(), [layer])], self.n_jobs)
            - self._encoding.log_jacobian
        )

    def sample_hidden(
        self, V: ArrayLike, *, beta: float = 1, random_state: RandomState = None
    ) -> Array:
        """Draw the hidden units given each row, from ``exp(-beta E)``."""
        layer, scale = tempered(self._layer, beta)
        return self._draw_above(layer, self._complete_data(V), random_state) / scale

    def sample_visible(
        self, H: ArrayLike, *, beta: float = 1, random_state: RandomState = None
    ) -> ArrayLike:
        """Draw a row given each state of the hidden units, from ``exp(-beta E)``."""
        layer, scale = tempered(self._layer, beta)
        data = Data(self._hidden_states(H) * scale)
        return self._encoding.rows_of(self._draw_above(layer.mirrored(), data, random_state))

    def _draw_above(self, layer: Layer, data: Data, random_state: RandomState) -> Array:
        return outputs(data, forward([layer], draw=True), self.n_jobs, self._key(random_state))

    def pseudo_log_likelihood(self, X: ArrayLike) -> Array:
        """Return each row's sum over columns of ``log p(column | the others)``, which needs no Z.

        It is exact for discrete columns. Real ones are integrated numerically, which is slower.
        """
        stage = Stage(PseudoLikelihood(), [self._energy_layer])
        return scores(self._complete_data(X), [stage], self.n_jobs) + self._encoding.log_jacobian

    def score_mutations(self, X: ArrayLike) -> Array:
        """Return the change in each row's log-likelihood if one column took another value.

        The shape is (n_rows, n_columns, n_values), in the order of `categories_`, with 0 at the
        row's own values. Bits and spins have two values, the lower first.
        """
        layer, data = self._energy_layer, self._complete_data(X)
        lows, highs = ends_by_unit(layer.visible)

        def changes_to(values: Array) -> Array:
            return outputs(data, [Stage(Substitution(values), [layer])], self.n_jobs)

        if all(unit.one_hot for unit in units_in(layer.visible)):
            return self._by_value(changes_to(highs), np.nan)
        if not is_binary(layer.visible):
            raise ValueError(
                "score_mutations needs columns that are all categorical, or all binary."
            )
        return np.stack([changes_to(lows), changes_to(highs)], axis=2, dtype=float)

    def couplings(self, *, corrected: bool = True) -> Array:
        """Return the strength of each pair of columns' direct interaction, as a symmetric matrix.

        It is the norm of ``W' Cov(h | v) W`` over the pair's values, in the zero-sum gauge and
        averaged over the model's states. If `corrected`, the average product is subtracted. An
        alignment's gap, the category "-", does not count.
        """
        return coupling_strengths(
            self._sampler("couplings"), self._encoding, flag("corrected", corrected)
        )

    def effective_couplings(self, order: int = 2) -> Array:
        """Return the signed couplings between the visible units of a binary or spin RBM.

        With each unit written as a spin s of -1 or +1, log p has the terms ``J[i, j] s[i] s[j]``
        for i < j, and ``J[i, j, k] s[i] s[j] s[k]`` for i < j < k. J is symmetric, of shape
        (n, n), or (n, n, n) for `order` 3, and zero where an index repeats.
        """
        return effective_couplings(self._layer, whole("order", order, 2, 3))

    def to_ising(self) -> Untyped:
        """Return a binary or spin RBM as a ``dimod.BinaryQuadraticModel`` with the same energy.

        Its spins are ``("v", i)`` and ``("h", j)``, and +1 stands for a unit that is on. Its
        Boltzmann distribution at temperature 1 is the RBM's. It needs the ``dimod`` extra.
        """
        return to_ising(self._layer)

    def free_energy(self, X: ArrayLike) -> Array:
        """Return F(x) for each row, where ``log p(x) = -F(x) - log Z``. Lower is likelier.

        That p is the units' own density, before `sample` reflects or rounds any Gaussian column.
        """
        weights = log_weights(self._energy_layer, self._complete_data(X), self.n_jobs)
        return -weights - self._encoding.log_jacobian

    def free_energy_gradient(self, V: ArrayLike, sample_weight: ArrayLike = None) -> Arrays:
        """Return the weighted sum of the gradients of `free_energy`, by each parameter's name.

        Weights may be negative. With 1 / n for the data's rows and -1 / m for the model's samples,
        it is the gradient of the negative log-likelihood. Any parameter can then be assigned.
        """
        data = self._complete_data(V)
        weights = np.asarray(1 if sample_weight is None else sample_weight, float)
        if weights.shape not in ((), (data.n_rows,)) or not np.isfinite(weights).all():
            raise ValueError(f"sample_weight needs a finite number for each of {data.n_rows} rows.")
        weights = np.broadcast_to(weights, data.n_rows)
        return free_energy_gradient(self._energy_layer, data, weights, self.n_jobs)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's normalised log-likelihood in nats, using `log_partition`.

        It is that of the rows which `sample` draws: real columns give a log-density in the user's
        units, and columns of whole numbers a log-probability. For grey values under Bernoulli
        units it is a lower bound on the mean log-likelihood of their random binarisations. A row
        with missing values gets the likelihood of the cells that it has.
        """
        encoding, layer = self._encoding, self._energy_layer
        table = encoding.read(X, True, type(self).__name__)
        data = encoding.data(table)
        found = log_weights(layer, data, self.n_jobs) + encoding.log_jacobian
        incomplete = np.flatnonzero(np.isnan(table.values.sum(axis=1)))
        if len(incomplete):
            encoding.check_one_hot(table._replace(values=table.values[incomplete]))
            found[incomplete], warning = marginal_log_weights(
                layer, data, incomplete, self._state.seed, self.n_jobs
            )
            warn_of(warning, "The sum over the missing values is")
        return found + encoding.log_folding(data, layer, self.n_jobs) - self._log_z()

    def impute_proba(
        self,
        X: ArrayLike,
        method: str = "mean",
        *,
        n_steps: int = 200,
        random_state: RandomState = None,
    ) -> list[Array]:
        """Return the probability of each value of each cell, given the cells that its row has.

        The columns must be binary or categorical. Each gets an array (n_rows, n_values), with the
        values in the order of their units. The arguments are those of `impute`.
        """
        encoding = self._encoding
        if not set(encoding.encoders) <= {"bit", "bernoulli", "categorical"}:
            raise ValueError("impute_proba needs columns that are binary or categorical.")
        units = self._infer_missing(X, method, n_steps, random_state)[1]
        means = [units[:, encoding.column == column] for column in range(self.n_features_in_)]
        return [
            own if name == "categorical" else np.hstack([1 - own, own])
            for name, own in zip(encoding.encoders, means, strict=True)
        ]

    def gibbs(
        self,
        X: ArrayLike,
        n_steps: int = 1,
        *,
        beta: float = 1,
        record_every: int | None = None,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Return where a Gibbs chain from each row is after `n_steps`. Each call draws afresh.

        With `record_every`, return the rows after every so many steps, as an array of shape
        (n_steps // record_every, n_rows, n_columns). `beta` is the inverse temperature.
        """
        layer, _ = tempered(self._layer, beta)
        data, steps, key = self._data(X), whole("n_steps", n_steps), self._key(random_state)
        stretch = steps if record_every is None else whole("record_every", record_every, high=steps)
        n_cells = steps // stretch * data.n_rows * self.n_features_in_
        fits_in_memory("The result", 8.0 * n_cells, "Record fewer chains, or less often.")
        stage, records = gibbs(layer, Gibbs(stretch)), []
        for _ in range(steps // stretch):
            units = outputs(data, [stage], self.n_jobs, key)
            records.append(self._encoding.rows_of(units))
            data, key = Data(units), key_from(seeded(key))
        return records[0] if record_every is None else np.array(records)

    def sample(
        self,
        n_samples: int | None = None,
        *,
        clamp: ArrayLike = None,
        n_steps: int = 1000,
        sampler: str | Tempering | None = None,
        beta: float = 1,
        random_state: RandomState = None,
    ) -> ArrayLike:
        """Draw rows from the model, each from a chain of its own.

        Parameters
        ----------
        n_samples : int, optional
            By default one, or one for each row of `clamp`.
        clamp : dict or table, optional
            Columns to hold fixed: ``{column: value}``, or rows with NaN in the free cells.
        n_steps : int
            Length of each chain. Without `clamp`, the first half anneals from a mixture that
            covers the model's modes. Chains also make independence moves from it.
        sampler : "pt" or Tempering, optional
            Use parallel tempering as well. By default, if training did.
        beta : float
            The inverse temperature: rows and hidden states come from ``exp(-beta E)``.
        random_state : int, optional
            By default each call draws afresh.
        """
        clamped, count = self._clamped(clamp, n_samples)
        model, layer = self, tempered(self._layer, beta)[0]
        if layer is not self._layer:
            network = replace(self._network, layers={"hidden0": layer}, cache={})
            model = self._holding(replace(self._state, network=network))
            random_state = self._key(random_state)
        return model._sample(count, None, clamped, n_steps, sampler or self.sampler, random_state)
