"""A conditional RBM's arguments, their defaults, and the plan that trains it."""

import math
from dataclasses import dataclass, field

import numpy as np

from dbn._backend import (
    Conditional,
    Data,
    Shape,
    Stage,
    has_energy,
    has_input_limit,
    read_parallelism,
    scores,
    size_of,
)
from dbn._base import Config, Settings
from dbn._checks import flag, one_of, or_auto, resolve, whole
from dbn._data import Dataset, subsample
from dbn._rbm import for_likelihood, initial_std, stack_shapes, validation_fraction
from dbn._training import (
    NO_MONITOR,
    Epochs,
    Monitor,
    NewLayer,
    Phase,
    Plan,
    State,
    epochs_for,
    read_given,
)
from dbn._types import Array, Auto, Record

from .inference import LAYERS, annealing

GIBBS_STEPS, UPDATES, RATE, PRIOR_VARIANCE = 10, 6000, 0.01, 2
MEASUREMENTS, MONITORED_ROWS, MONITOR_STEPS, MONITOR_RUNS, TIE = 10, 500, 40, 12, 0.03


def _check_not_centered(name: str, value: object) -> bool:
    if flag(name, value):
        raise ValueError("A ConditionalRBM has no centred gradient. Leave centered as it is.")
    return False


class ConditionalSettings(Settings):
    """The arguments of `ConditionalRBM`.

    Parameters
    ----------
    n_components
        Number of hidden units, which are Bernoulli.
    sampler
        Only "cd", since a persistent chain would serve one context alone.
    gibbs_steps
        Steps of the chain for each update: the k of CD-k. "auto" is 10.
    missing
        The rows and their contexts must be complete. "auto" pools the levels that only one row
        has, and takes unseen ones for those. "error" keeps them, and refuses unseen ones.
    early_stopping
        Hold rows out, and keep the weights under which they are likeliest. "auto" does so unless
        the epochs are given.
    """

    n_components: int = field(default=128, kw_only=False)
    gibbs_steps: int | Auto = "auto"
    missing: str = "auto"
    early_stopping: bool | Auto = "auto"

    _checks = Settings._checks | {
        "n_components": whole,
        "sampler": one_of("cd"),
        "centered": or_auto(_check_not_centered),
        "missing": one_of("auto", "error"),
        "early_stopping": or_auto(flag),
    }


@dataclass(frozen=True, kw_only=True)
class ConditionalConfig(Config):
    """Its `tuning` is by contrastive divergence."""

    shape: Shape
    gibbs_steps: int
    early_stopping: bool
    missing: str
    centered: bool = False


def resolve_defaults(
    settings: ConditionalSettings, state: State, dataset: Dataset
) -> ConditionalConfig:
    """Choose whatever the arguments leave open, from the data's size and kind."""
    (shape,) = stack_shapes([("bernoulli", settings.n_components)], state, dataset)
    if not has_energy(shape.visible) or has_input_limit(shape.visible):
        raise ValueError("A ConditionalRBM cannot have relu or exponential visible units.")
    if settings.early_stopping is True and dataset.streaming:
        raise ValueError("early_stopping needs a whole fit, not partial_fit.")
    given = read_given(vars(settings))
    tuning = for_likelihood(shape, dataset, given)
    n_rows = dataset.n_expected
    decay = 1 / (PRIOR_VARIANCE * n_rows)
    tuning = tuning._replace(
        n_epochs=epochs_for(UPDATES, n_rows, tuning.batch_size, 5, 400),
        adaptive_rate=min(RATE, tuning.adaptive_rate),
        sgd_decay=decay,
        adaptive_decay=decay,
        momentum=0.9,
        schedule="linear",
    )
    can_stop = (
        "n_epochs" not in given and not dataset.streaming and validation_fraction(dataset) > 0
    )
    return ConditionalConfig(
        shape=shape,
        tuning=tuning.resolve(given),
        precision=resolve(settings.precision, "float32"),
        parallelism=read_parallelism(settings.parallel, settings.n_jobs),
        gibbs_steps=resolve(settings.gibbs_steps, GIBBS_STEPS),
        early_stopping=resolve(settings.early_stopping, can_stop),
        missing=settings.missing,
    )


@dataclass(frozen=True)
class HeldOutLikelihood(Monitor):
    """Keeps the weights under which some rows are likeliest, by brief annealing."""

    rows: Array
    keeps_best = True

    def should_stop(self, epochs: Epochs, record: Record) -> bool:
        fit, n_epochs = epochs.fit, epochs.settings.n_epochs
        if (n_epochs - record["epoch"]) % math.ceil(n_epochs / MEASUREMENTS) == 0:
            dataset, units = fit.dataset, fit.outputs([], self.rows)
            contexts = Data(dataset.supervision.of(self.rows).targets).with_targets(units)
            found = scores(
                contexts, fit.network.bind([annealing(MONITOR_STEPS, MONITOR_RUNS)]), fit.n_jobs
            )
            mean = np.average(dataset.stacked(found), weights=dataset.relative_weights(self.rows))
            score = float(mean + fit.encoding.log_jacobian)
            record["validation_score"], record["validation_loss"] = score, -score
            epochs.keeps(-score, TIE)
        return False


def plan(config: ConditionalConfig, dataset: Dataset) -> Plan:
    """Start from independent units that ignore the context, and train all the weights together."""
    shape, context = config.shape, (("gaussian", dataset.supervision.size),)
    shifts = [Shape(context, (("gaussian", size_of(units)),)) for units in shape]
    monitor = NO_MONITOR
    if dataset.validation is not None:
        monitor = HeldOutLikelihood(subsample(dataset.validation, MONITORED_ROWS))
    stages = [Stage(Conditional(config.gibbs_steps), LAYERS, learns=True)]
    return [
        NewLayer(LAYERS[0], shape, initial_std(shape), feed=[]),
        *(NewLayer(name, own, std=1e-3) for name, own in zip(LAYERS[1:], shifts, strict=True)),
        Phase(
            "conditional rbm",
            stages,
            dataset.training,
            config.tuning,
            l2_penalty=True,
            monitor=monitor,
            is_last=True,
        ),
    ]
