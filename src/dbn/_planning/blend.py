"""Decides how much of a linear model to blend into a network, on held-out rows."""

import math

import numpy as np
from scipy.special import log_softmax, softmax

from dbn._data.dataset import Dataset
from dbn._data.rows import hold_out
from dbn._engine.seeds import seeded
from dbn._engine.settings import Backprop
from dbn._planning.trials import Trials, trial_rows

SHARES = np.linspace(0, 1, 11)
LEAST_SHARE = 0.05
HELD_OUT, LEAST_HELD_OUT = 0.25, 3
CONFIDENCES = 2.0 ** np.linspace(-1, 1, 5)


def _evidence(predicted: np.ndarray, rows: np.ndarray, dataset: Dataset) -> float:
    """Return the log-likelihood of the rows' targets, up to a constant.

    The noise's variance, or the logits' scale, is the one that suits the predictions best.
    Otherwise label smoothing would count against a network.
    """
    given = dataset.supervision
    if given.labels is None:
        losses = ((predicted - np.asarray(given.targets)[rows]) ** 2).sum(axis=1)[None]
    else:
        log_chances = log_softmax(CONFIDENCES[:, None, None] * predicted, axis=2)
        losses = -log_chances[:, np.arange(len(rows)), given.labels[rows]]
    weights = given.weights_of(rows)
    own = [*(losses * weights).sum(axis=1), weights.sum()]
    *totals, weight = np.sum(dataset.ranks.gather(own), axis=0).tolist()
    return float(
        -weight / 2 * math.log(totals[0] + 1e-30) if given.labels is None else -min(totals)
    )


def choose_linear_share(trials: Trials, noise: Backprop) -> float:
    """Weigh a linear model against a small network, on rows that neither has seen.

    The share is the posterior mean under a flat prior, so a few held-out rows cannot push it to
    either end.
    """
    dataset, labels = trials.dataset, trials.dataset.supervision.labels
    kept, held = hold_out(trial_rows(dataset), labels, HELD_OUT, seeded(trials.seed, "linear path"))
    if min(dataset.ranks.gather(len(held))) < LEAST_HELD_OUT:
        return 0.0
    curved = trials.predict(trials.curved(kept, noise), held)
    straight = trials.predict([trials.linear(kept)], held)
    evidence = [_evidence(curved + share * (straight - curved), held, dataset) for share in SHARES]
    share = float((softmax(evidence) * SHARES).sum())
    return round(share, 3) if share >= LEAST_SHARE else 0.0
