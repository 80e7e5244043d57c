"""Draws from an RBM and down any directed layers under it, and takes rows up to its states."""

from dataclasses import replace

import numpy as np

from dbn._backend import (
    UNITS,
    Data,
    DeepClamp,
    Gibbs,
    Stage,
    forward,
    gibbs,
    key_from,
    outputs,
    seeded,
    spans,
)
from dbn._data import subsample
from dbn._training import Network
from dbn._types import Array, Jobs

from .annealing import PilotRun, anneal_stage, components_for, reweighted
from .sampler import from_mixture

LATENT_STEPS, MAX_REVERSE_ROWS = 20, 5000

IDLE_MOVE_PERIOD = 16  # steps between independence moves, where nearly all are refused


def as_states(network: Network, data: Data, rows: Array, key: int) -> Array:
    """Return rows as states that the visible units could take: grey is a probability."""
    units = outputs(data, [], rows=rows)
    for name, span in spans(network.encoding.units):
        low, high, is_discrete, is_one_hot, *_ = UNITS[name]
        if is_discrete and not is_one_hot:
            own = units[:, span]
            own[:] = np.where(
                seeded(key, span.start).uniform(low, high, own.shape) < own, high, low
            )
    return units


def top_states(network: Network, data: Data, seed: int, n_jobs: Jobs) -> Data:
    """Return states of the top RBM's visible units that stand for these rows."""
    *recognition, top = network.hidden
    rows = subsample(np.arange(data.n_rows), MAX_REVERSE_ROWS)
    key = key_from(seeded(seed, "reverse"))
    # A chain draws the units that the rows say nothing of, such as a label's.
    stages = [*forward(recognition, draw=True), gibbs(top, Gibbs(LATENT_STEPS, clamp=True))]
    return Data(outputs(Data(as_states(network, data, rows, seed)), stages, n_jobs, key))


def draw_rows(
    network: Network,
    pilot: PilotRun | None,
    n_samples: int,
    labels: Array | None,
    clamped: Data | None,
    chain: Gibbs,
    key: int,
    n_jobs: Jobs,
) -> Array:
    """Return samples of the visible units, given any labels and cells: (n_samples, n_units).

    `pilot` is the top RBM's. Without an energy it has none, and makes no independence moves.
    """
    *recognition, top = network.hidden
    down = forward(network.generative[::-1], draw=True)
    # A clamp may pick out a mode that is rare, so it needs the priors that keep every one.
    moving = top.with_mixture(pilot.base.visible if pilot else None)
    if pilot:
        chain = replace(chain, move_period=1 if pilot.base.fits_closely else IDLE_MOVE_PERIOD)
    clamped_chain = gibbs(moving, replace(chain, clamp=True))
    if clamped and recognition:
        has_labels = labels is not None
        data = clamped._replace(labels=labels, target_size=network.n_classes * has_labels)
        layers = [*recognition, *network.generative, moving]
        stages = [Stage(DeepClamp(chain.steps, has_labels), layers)]
    elif clamped:
        data, stages = clamped, [clamped_chain]
    elif labels is not None:
        states = np.full((n_samples, top.n_visible), np.nan, np.float32)
        states[:, -network.n_classes :] = np.eye(network.n_classes)[labels]
        data, stages = Data(states), [clamped_chain, *down]
    elif pilot:
        base = reweighted(pilot.base, pilot.runs)
        data = components_for(base, n_samples, seeded(key))
        chain_after = replace(chain, steps=chain.steps // 2)
        annealing = anneal_stage(moving, base, chain.steps - chain_after.steps)
        stages = [annealing, gibbs(moving, chain_after), *down]
    else:
        data = Data.unobserved(n_samples, top.n_visible)
        stages = [from_mixture(top), gibbs(top, chain), *down]
    return outputs(data, stages, n_jobs, key)[:, : network.encoding.n_units]
