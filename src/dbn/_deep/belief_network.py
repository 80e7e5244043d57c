"""The deep belief network as a generative model."""

from functools import partial
from typing import Self

import numpy as np
from scipy.special import softmax

from dbn._backend import (
    AppendLabel,
    BoundStages,
    BoundStep,
    Data,
    FreeEnergy,
    Layer,
    Stage,
    forward,
    key_from,
    outputs,
    scores,
    seeded,
)
from dbn._checks import whole
from dbn._data import Dataset, Inputs, by_class, class_numbers, fix_classes, read_labels
from dbn._rbm import (
    Generative,
    Stack,
    new_density_state,
    pretrains_rbms,
    read_pretrain,
    require_energy,
    resolve_on_held_out_rows,
)
from dbn._training import IMPUTATION, Network, State
from dbn._types import Array, ArrayLike, Jobs, RandomState

from .belief_training import DBNSettings, plan, resolve_defaults


class DBN(DBNSettings, Generative, Stack):
    """A deep belief network: directed layers under an RBM (Hinton, Osindero and Teh, 2006).

    `n_epochs` counts epochs of up-down fine-tuning. "auto" is a tenth as many as pretrain the top
    layer by maximum likelihood, up to 15, and none with `sampler="cd"` or when layers are added.
    `batch_size`, `optimizer`, `momentum`, `weight_decay` and `learning_rate_schedule` apply to
    pretraining too, and may be lists with a value for each layer.
    """

    def _train(self, settings: Self, inputs: Inputs, state: State | None) -> State:
        if state and settings.conditional != (state.network.classes is not None):
            raise ValueError("conditional cannot change while training continues. Fit afresh.")
        read = self._read_labelled_rows if settings.conditional else self._read
        dataset = read(inputs, state)
        state = state or new_density_state(settings, settings.hidden, dataset)
        config, dataset = resolve_on_held_out_rows(resolve_defaults, settings, state, dataset)
        return self._run(plan(config, state, dataset), config, state, dataset)

    def _read_labelled_rows(self, inputs: Inputs, earlier: State | None) -> Dataset:
        y = read_labels(inputs.y, f"{type(self).__name__}(conditional=True)")
        classes = fix_classes(y, earlier.network.classes if earlier else None, inputs)
        return self._read(inputs, earlier, y=y, supervise=partial(by_class, y, classes, None))

    def _imputation_model(self) -> Layer | None:
        layers, is_rbm = self._network.layers, pretrains_rbms(read_pretrain(self.pretrain))
        return layers.get(IMPUTATION, layers["hidden0"] if is_rbm else None)

    def _encode(self, X: ArrayLike) -> Array:
        network = self._network
        if network.classes is None:
            return super()._encode(X)
        return _codes_over_labels(network, self._through(X, network.hidden[:-1]), self.n_jobs)

    def score_samples(self, X: ArrayLike, *, n_draws: int = 100) -> Array:
        """Estimate a lower bound on each row's log-likelihood, in nats.

        It weighs `n_draws` upward passes, seeded by the model, and tightens with more (Burda,
        Grosse and Salakhutdinov, 2016). It uses `log_partition`. With one hidden layer it is that
        RBM's log-likelihood.
        """
        data, count = self._complete_data(X), whole("n_draws", n_draws)
        network = self._network
        bound = _unnormalised_bound(network, data, count, self._state.seed, self.n_jobs)
        folding = network.encoding.log_folding(
            data, network.hidden[0], self.n_jobs, network.downward[-1]
        )
        return bound + folding - self._log_z()

    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: ArrayLike = None,
        clamp: ArrayLike = None,
        n_steps: int = 1000,
        random_state: RandomState = None,
    ) -> ArrayLike:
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
        classes, labels = self._network.classes, None
        if n_samples is None and np.ndim(y):
            n_samples = np.size(y)
        clamped, count = self._clamped(clamp, n_samples)
        if y is not None:
            if classes is None:
                raise ValueError(
                    "Sampling from a class needs a model trained with conditional=True."
                )
            if np.size(y) not in (1, count):
                raise ValueError(
                    f"y has {np.size(y)} labels; it needs one, or one for each of {count} samples."
                )
            labels = np.resize(class_numbers(np.ravel(y), classes), count)
        return self._sample(count, labels, clamped, n_steps, self.sampler, random_state)


def _with_each_label(network: Network, data: Data) -> list[Data]:
    count = network.n_classes
    labels = (np.full(data.n_rows, label, np.int32) for label in range(count))
    return [data._replace(labels=own, target_size=count) for own in labels] or [data]


def _join_label(network: Network) -> BoundStages:
    return [] if network.classes is None else [Stage(AppendLabel(), network.hidden[-1:])]


def _codes_over_labels(network: Network, below: Array, n_jobs: Jobs) -> Array:
    """Return a labelled top RBM's hidden means, averaged over the label that nobody gave.

    `below` holds the means of the layer under it: (n_rows, n_units).
    """
    top, join = network.top, _join_label(network)
    labelled = _with_each_label(network, Data(below))
    weights = [scores(data, [*join, Stage(FreeEnergy(), [top])], n_jobs) for data in labelled]
    codes = np.zeros((len(below), top.n_hidden), np.float32)
    for data, probabilities in zip(labelled, softmax(weights, axis=0), strict=True):
        means = outputs(data, join + forward([top]), n_jobs)
        codes += probabilities[:, None].astype(np.float32) * means
    return codes


def _unnormalised_bound(
    network: Network, data: Data, n_draws: int, seed: int, n_jobs: Jobs
) -> Array:
    """Estimate each row's importance-weighted bound on log p(x), plus the top RBM's log Z."""
    *recognition, top = network.hidden
    require_energy(*network.hidden)
    pairs = zip(recognition, network.generative, strict=True)
    stages = [Stage(BoundStep(), pair) for pair in pairs]
    stages += [*_join_label(network), Stage(FreeEnergy(), [top])]
    labelled, total = _with_each_label(network, data), np.full(data.n_rows, -np.inf)
    n_draws = n_draws if recognition else 1
    for draw in range(n_draws):
        # The same key gives every label the same upward pass, and every row its own noise.
        key = key_from(seeded(seed, "bound", draw))
        for each in labelled:
            total = np.logaddexp(total, scores(each, stages, n_jobs, key))
    return total - np.log(n_draws) + network.encoding.log_jacobian
