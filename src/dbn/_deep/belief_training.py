"""A deep belief network's arguments, their defaults, and the plan that trains it."""

from dataclasses import dataclass, field
from functools import partial

from dbn._backend import Layer, Stage, UpDown, have_energy
from dbn._checks import flag, or_auto, resolve, whole
from dbn._data import Dataset
from dbn._rbm import (
    SHARED,
    GenerativeSettings,
    StackConfig,
    StackSettings,
    add_mixture,
    contrastive,
    feed,
    for_density,
    for_pretraining,
    given_for_pretraining,
    hidden_names,
    hidden_units,
    imputation_steps,
    least_stable,
    maximises_likelihood,
    pretraining_steps,
    pretrains_rbms,
    read_pretrain,
    resolve_pretraining,
    stack_choices,
    stack_shapes,
    with_early_stopping,
)
from dbn._training import IMPUTATION, Fit, NewLayer, Phase, Plan, State, add_copy, read_given
from dbn._types import Auto, PerLayer

DRAWS = 5  # for each row, in reweighted wake-sleep


class DBNSettings(GenerativeSettings, StackSettings):
    """The arguments of `DBN`.

    Parameters
    ----------
    conditional
        Give the top RBM the class label `y` as well, so that `sample` can draw from one class.
    n_draws
        Upward passes for each row in fine-tuning. More than one is reweighted wake-sleep, which
        raises the likelihood itself and not its simplest bound. "auto" is 5, or 1 with
        `sampler="cd"` or relu units.
    """

    hidden_layer_sizes: PerLayer[int] | Auto = field(default=(256, 256), kw_only=False)
    hidden: PerLayer[str] = "bernoulli"
    conditional: bool = False
    n_draws: int | Auto = "auto"

    _checks = GenerativeSettings._checks | StackSettings._checks
    _checks |= {"conditional": flag, "n_draws": or_auto(partial(whole, high=10_000))}


@dataclass(frozen=True, kw_only=True)
class DBNConfig(StackConfig):
    """Its `tuning` is by the up-down algorithm."""

    n_draws: int
    shown_by_layer = SHARED


def resolve_defaults(settings: DBNSettings, state: State, dataset: Dataset) -> DBNConfig:
    """Choose whatever the arguments leave open, from the data's size and kind."""
    network, hidden = state.network, hidden_units(settings, state)
    depth, pretrain = len(hidden), read_pretrain(settings.pretrain)
    shapes = stack_shapes(hidden, state, dataset, network.target_units)
    if settings.conditional and (depth < 2 or 0 < state.inherited < depth):
        raise ValueError(
            "conditional=True needs at least two hidden layers, and cannot add more later."
        )
    models_density = pretrains_rbms(pretrain)
    by_likelihood = models_density and maximises_likelihood(settings, shapes)
    for_rbm = partial(for_density, dataset, by_likelihood)
    defaults_for = for_rbm if models_density else partial(for_pretraining, dataset, pretrain)
    given = given_for_pretraining(settings, depth, follows=SHARED)
    pretraining = resolve_pretraining(settings, shapes, given, defaults_for, state, dataset)

    # Fine-tuning goes on as the least stable layer was pretrained, but more gently. A new DBN is
    # fine-tuned unasked, and so is one whose untied weights can go on in no other way.
    index = least_stable(shapes)
    for_tuning = {name: getattr(pretraining[index], name) for name in SHARED}
    for_tuning |= read_given(vars(settings), depth, index)
    is_untied = state.inherited == depth and "generative0" in network.layers
    is_tuned = by_likelihood and depth > 1 and (is_untied or not state.inherited)
    n_epochs = min(15, pretraining[-1].n_epochs // 10) * is_tuned  # more would overfit few rows
    usual = for_rbm(shapes[index], for_tuning).at_rate(0.2)
    tuning = usual._replace(n_epochs=n_epochs).resolve(for_tuning)

    choices = stack_choices(
        settings,
        state,
        dataset,
        shapes,
        pretrain,
        [*pretraining, tuning],
        models_density=models_density,
        by_likelihood=by_likelihood,
    )
    config = DBNConfig(
        **choices,
        conditional=settings.conditional,
        n_draws=resolve(settings.n_draws, DRAWS if by_likelihood else 1),
    )
    return with_early_stopping(config, settings, given, dataset)


@dataclass(frozen=True, kw_only=True)
class NewTiedLayer(NewLayer):
    """Starts a new top RBM as the old one upside down, where it has the units for that.

    The model's distribution is then unchanged and its bound tight; training releases the tie.
    """

    below: str

    def build(self, fit: Fit) -> Layer:
        layer, below = super().build(fit), fit.layers[self.below]
        count = below.n_visible
        has_units = below.visible == ((self.shape.hidden_type, count),) and layer.n_hidden >= count
        if has_units and layer.visible == below.hidden:  # which it is not if it takes a label too
            layer.weights[:, :count] = below.weights.T
            layer.weights[:, count:] *= 0.1
            layer.hidden_parameters[:, :count] = below.visible_parameters
            layer.visible_parameters[:] = below.hidden_parameters
        return layer


def _up_down(config: DBNConfig, dataset: Dataset) -> Plan:
    *recognition, top = hidden_names(len(config.shapes))
    if not recognition:
        raise ValueError(
            "Up-down needs two hidden layers. For one, set pretrain_epochs, not n_epochs."
        )
    if config.n_draws > 1 and not have_energy(config.shapes):
        raise ValueError("relu units have no exact energy to weigh draws by. Use n_draws=1.")
    # The first layer is about to stop being an RBM, which impute needs.
    steps: Plan = [partial(add_copy, IMPUTATION, "hidden0", Layer.copy)] * config.models_density
    generative = [f"generative{index}" for index in range(len(recognition))]
    steps += [
        partial(add_copy, *pair, Layer.mirrored)
        for pair in zip(generative, recognition, strict=True)
    ]
    objective = UpDown(**vars(contrastive(config, config.tuning)), draws=config.n_draws)
    stages = [*feed(config), Stage(objective, [*recognition, *generative, top], learns=True)]
    rows, l2_penalty = dataset.training, config.by_likelihood
    phase = Phase("up-down", stages, rows, config.tuning, l2_penalty=l2_penalty, is_last=True)
    return [*steps, phase]


def plan(config: DBNConfig, state: State, dataset: Dataset) -> Plan:
    """Pretrain the layers that are new, and then fine-tune them all."""
    depth, is_untied = len(config.shapes), "generative0" in state.network.layers
    if dataset.streaming and is_untied:  # it can only go on by up-down
        return imputation_steps(config, state, dataset, train=False) + _up_down(config, dataset)
    tunes = config.tuning.n_epochs > 0 and not dataset.streaming
    again = not (depth > state.inherited or tunes or is_untied)
    steps = pretraining_steps(config, state, dataset, again)

    # A layer is tied to the one below if that is a finished RBM.
    is_greedy = config.by_likelihood and not (config.simultaneous or dataset.streaming)
    tied = [index for index in range(1, depth) if is_greedy or index == state.inherited]
    below = {f"hidden{index}": f"hidden{index - 1}" for index in tied}
    for place, step in enumerate(steps):
        if isinstance(step, NewLayer) and step.name in below:
            steps[place] = NewTiedLayer(**vars(step), below=below[step.name])
    if tunes:
        steps += _up_down(config, dataset)
    if tunes or (config.simultaneous and not dataset.streaming):  # the top's input has moved
        steps.append(partial(add_mixture, config, depth - 1, ""))
    return steps
