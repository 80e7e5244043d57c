"""The choices that any stack of greedy layers makes. An RBM is a stack of one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from dbn._backend import (
    Regularizer,
    Shape,
    Shapes,
    Units,
    check_facing,
    fits_in_memory,
    is_bounded,
    read_parallelism,
    size_of,
)
from dbn._base import Config, Model, Settings
from dbn._checks import listed, one_or_each, resolve
from dbn._data import INFREQUENT, Dataset
from dbn._options import Penalty, Pretraining, Tempering
from dbn._training import (
    IMPUTATION,
    Defaults,
    Given,
    OptimizerSettings,
    State,
    choose_precision,
    read_given,
)
from dbn._types import Array, Tree, Untyped

from .defaults import gibbs_steps_for
from .settings import StackSettings, read_pretrain

COPIES_IN_TRAINING = 2  # at least: the weights, and those to go back to
# A Pretraining has these settings too.
SHARED = ("batch_size", "learning_rate_schedule", "momentum", "weight_decay", "optimizer")


class Stack(StackSettings, Model):
    """A model that is pretrained layer by layer."""

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights from the bottom up, with a row for each of its inputs."""
        return [layer.weights for layer in self._network.stack]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases, from the bottom up."""
        return [layer.hidden_bias for layer in self._network.stack]


@dataclass(frozen=True, kw_only=True)
class StackConfig(Config):
    """How hidden layers are built, and trained one by one."""

    shapes: Shapes
    pretraining: list[OptimizerSettings]  # one for each hidden layer
    pretrain: Pretraining | None
    sampler: str | Tempering
    gibbs_steps: int
    centered: bool
    missing: str
    by_likelihood: bool  # its RBMs have persistent chains that make independence moves
    models_density: bool  # its RBMs are themselves the model
    early_stopping: bool = False
    searches_decay: bool = False
    simultaneous: bool
    conditional: bool = False  # the top layer also sees the label
    partial_supervision: float = 0.0
    fixed_hidden_parameter: bool = False
    penalty: Penalty | None = None
    regularizer: Regularizer | None = None
    sparse_features: bool = False  # the penalty is meant to give up some likelihood
    shown_by_layer: ClassVar[Sequence[str]] = ()  # the arguments that pretraining takes too

    def by_layer(self, names: Iterable[str]) -> Tree:
        """Return some settings of pretraining, each as one value or as one for each layer."""
        return {
            name: one_or_each(getattr(each, name) for each in self.pretraining) for name in names
        }

    def as_arguments(self) -> Tree:
        by_layer = self.by_layer(["n_epochs", "learning_rate"])
        return (
            super().as_arguments()
            | self.by_layer(self.shown_by_layer)
            | {
                "hidden_layer_sizes": tuple(size_of(shape.hidden) for shape in self.shapes),
                "hidden": one_or_each(shape.hidden_type for shape in self.shapes),
                "pretrain": self.pretrain and replace(self.pretrain, **self.by_layer(SHARED)),
                "pretrain_epochs": by_layer["n_epochs"],
                "pretrain_learning_rate": by_layer["learning_rate"],
            }
        )


def stack_choices(
    settings: Settings,
    state: State,
    dataset: Dataset,
    shapes: Shapes,
    pretrain: Pretraining | None,
    phases: list[OptimizerSettings],
    *,
    models_density: bool = False,
    by_likelihood: bool = False,
    bears_rounding: bool = False,
) -> Tree:
    """Return the fields of a StackConfig that every model resolves alike.

    `phases` holds the settings of each layer's pretraining, and then those of fine-tuning.
    """
    encoding = state.encoding
    if pretrain:
        propagation = resolve(pretrain.propagation, "sample" if by_likelihood else "mean")
        pretrain = replace(pretrain, propagation=propagation)
    gibbs_steps = gibbs_steps_for(shapes, dataset) if by_likelihood else 1
    precision = choose_precision(shapes, phases, encoding, dataset, bears_rounding)

    parallelism = read_parallelism(settings.parallel, settings.n_jobs)
    if by_likelihood and parallelism.has_untuned_token:  # whose stale updates would cost nats
        parallelism = parallelism._replace(parallel="sync")
    # Missing values and unseen levels are let in if the model has met any.
    has_met = IMPUTATION in state.network.layers and not models_density
    is_pooled = any(INFREQUENT in levels for levels in encoding.levels.values())
    missing = "marginalize" if has_met or is_pooled or dataset.profile.has_missing else "error"
    return {
        "shapes": shapes,
        "simultaneous": vars(settings).get("schedule") == "simultaneous",
        "pretrain": pretrain,
        "pretraining": phases[: len(shapes)],
        "tuning": phases[-1],
        "sampler": resolve(settings.sampler, "pcd" if by_likelihood else "cd"),
        "gibbs_steps": resolve(settings.gibbs_steps, gibbs_steps),
        "centered": resolve(settings.centered, by_likelihood),
        "precision": resolve(settings.precision, precision),
        "missing": resolve(settings.missing, "indicate" if encoding.fills else missing),
        "models_density": models_density,
        "by_likelihood": by_likelihood,
        "parallelism": parallelism,
    }


def hidden_units(
    settings: StackSettings,
    state: State,
    unit: str = "bernoulli",
    sizes: Sequence[int] = (256, 256),
) -> list[tuple[str, int]]:
    """Return each hidden layer's type and size. "auto" keeps any layers that there are."""
    if state.inherited:
        existing = [layer.hidden[0] for layer in state.network.hidden]
        unit, sizes = existing[0][0], [size for _, size in existing]
    counts: list[Untyped] = listed(resolve(settings.hidden_layer_sizes, sizes))
    types = resolve(settings.hidden, unit)
    types = [types] * len(counts) if isinstance(types, str) else types
    if len(types) != len(counts):
        raise ValueError(f"hidden names {len(types)} unit types for {len(counts)} hidden layers.")
    return list(zip(types, counts, strict=True))


def stack_shapes(
    hidden: list[tuple[str, int]], state: State, dataset: Dataset, label: Units = ()
) -> Shapes:
    """Return the layers' shapes, if they can be trained. The top one also sees any `label`."""
    above: list[Units] = [(run,) for run in hidden]
    existing = [layer.hidden for layer in state.network.hidden]
    if existing and existing != (above if dataset.streaming else above[: len(existing)]):
        raise ValueError(
            "While training continues, n_components, hidden_layer_sizes and hidden cannot change; "
            "fit with warm_start=True can only add layers on top of a stack. Fit afresh."
        )
    below = [state.encoding.units, *above[:-1]]
    below[-1] += label
    shapes = list(map(Shape, below, above))
    for shape in shapes:
        check_facing(*shape)
    n_bytes = 4.0 * COPIES_IN_TRAINING * sum(shape.n_weights for shape in shapes)
    fits_in_memory("Training this model", n_bytes, "Use fewer units.")
    return shapes


def given_for_pretraining(
    settings: Settings, depth: int, follows: Sequence[str] = ("batch_size",)
) -> list[Given]:
    """Return what was given for each layer. Pretraining `follows` some of the model's settings."""
    own = vars(read_pretrain(vars(settings).get("pretrain")) or Pretraining())
    arguments = vars(settings) | own
    arguments |= {name: resolve(own[name], getattr(settings, name)) for name in follows}
    names = {"n_epochs": "pretrain_epochs", "learning_rate": "pretrain_learning_rate"}
    return [read_given(arguments, depth, layer, **names) for layer in range(depth)]


def least_stable(shapes: Shapes) -> int:
    """Return the number of the layer that must choose an optimiser which serves them all."""
    return min(range(len(shapes)), key=lambda index: is_bounded(*shapes[index]))


def resolve_pretraining(
    settings: StackSettings,
    shapes: Shapes,
    given: list[Given],
    defaults_for: Callable[[Shape, Given], Defaults],
    state: State,
    dataset: Dataset,
) -> list[OptimizerSettings]:
    """Return each layer's settings. Layers that train together all take the least stable one's."""
    resolved = [defaults_for(*pair).resolve(pair[1]) for pair in zip(shapes, given, strict=True)]
    if settings.schedule == "greedy" and not dataset.streaming:
        return resolved
    first = state.inherited % len(shapes)
    return [resolved[first + least_stable(shapes[first:])]] * len(shapes)
