"""Carries out a plan. Nothing here chooses a default."""

from .connections import choose_precision, connect
from .continuation import hardness
from .epochs import NO_MONITOR, DivergedError, Epochs, Monitor, Phase
from .network import IMPUTATION, Network
from .optimizer import (
    Defaults,
    Given,
    OptimizerSettings,
    clip,
    epochs_for,
    lost_schedule,
    read_given,
)
from .state import Progress, State
from .steps import Fit, Listener, NewLayer, Plan, Step, add_copy, forget
from .workers import Epoch, Workers
