"""Decides how much of a linear model to blend into a network, on held-out rows."""

import numpy as np

from dbn._data.rows import hold_out
from dbn._engine.seeds import seeded
from dbn._engine.settings import Backprop
from dbn._planning.trials import Trials, trial_rows
from dbn._training.calibration import HeldOut

HELD_OUT, LEAST_HELD_OUT = 0.25, 3


def choose_linear_share(trials: Trials, noise: Backprop) -> float:
    """Weigh a linear model against a small network, on rows that neither has seen."""
    dataset, labels = trials.dataset, trials.dataset.supervision.labels
    kept, held = hold_out(
        trial_rows(dataset.training, dataset), labels, HELD_OUT, seeded(trials.seed, "linear path")
    )
    if min(dataset.ranks.gather(len(held))) < LEAST_HELD_OUT:
        return 0.0
    curved = trials.predict(trials.curved(kept, noise), held)
    straight = trials.predict([trials.linear(kept)], held)
    gather = dataset.ranks.gather
    return HeldOut.of(held, dataset).linear_share(
        np.vstack(gather(curved)), np.vstack(gather(straight))
    )
