"""The RBM: its training, sampling and likelihood, and the greedy layers that stacks reuse."""

from .balance import settle_modes
from .defaults import for_density, for_likelihood, for_pretraining, initial_std, rectifier_rate
from .density import (
    maximises_likelihood,
    new_density_state,
    resolve_on_held_out_rows,
    validation_fraction,
    with_early_stopping,
    with_held_out_rows,
)
from .diagnosis import Diagnosis
from .estimator import RBM
from .generative import Generative
from .greedy import (
    add_mixture,
    contrastive,
    feed,
    hidden_names,
    imputation_steps,
    monitored,
    new_hidden_layer,
    new_output,
    output_std,
    pretraining_steps,
)
from .likelihood import LogPartition, UnreliableEstimateWarning, require_energy, warn_of
from .mixture import with_priors
from .monitor import LikelihoodMonitor
from .settings import GenerativeSettings, StackSettings, check_sizes, pretrains_rbms, read_pretrain
from .stack import (
    SHARED,
    Stack,
    StackConfig,
    given_for_pretraining,
    hidden_units,
    least_stable,
    resolve_pretraining,
    stack_choices,
    stack_shapes,
)
