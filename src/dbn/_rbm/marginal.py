"""Sums an RBM over a row's missing values. Given the other cells, they form a smaller RBM."""

import numpy as np

from dbn._backend import UNITS, Data, Layer, log_weights, outputs, seeded, spans, trait_by_unit
from dbn._types import Array, Jobs

from .annealing import anneal
from .likelihood import count_states, enumerate_states
from .modes import find_modes
from .sampler import Sampler

MAX_SUMMED_STATES = 2**12
CHAINS, RUNS, STEPS, GOOD_STDERR = 256, 128, (20, 80, 320, 1280), 0.04


def _free_units(layer: Layer, row: Array) -> Array:
    """Mark the NaN units, but for those of a one-hot group whose 1 is there."""
    free = np.isnan(row)
    for name, span in spans(layer.visible):
        if UNITS[name].one_hot and (row[span] > 0.5).any():
            free[span] = False
    return free


def _given(layer: Layer, seen: Array, free: Array) -> Layer:
    """Return the RBM of the free units, given the others. `seen` is 0 at the free ones."""
    counts = [(name, int(free[span].sum())) for name, span in spans(layer.visible)]
    rest = Layer(tuple(run for run in counts if run[1]), layer.hidden)
    rest.weights[:], rest.base[:] = layer.weights[free], layer.base[free]
    rest.visible_parameters[:] = layer.visible_parameters[:, free]
    rest.hidden_parameters[:] = layer.hidden_parameters
    rest.hidden_bias += np.einsum("v,vh->h", seen, layer.weights)
    rest.mixture = layer.mixture and _given(layer.mixture, seen, free)
    return rest


def _log_z(rest: Layer, seed: int, n_jobs: Jobs) -> tuple[float, str | None]:
    """Enumerate a few states, or anneal as slowly as it takes. Return any warning too."""
    for each in (rest, rest.mirrored()):
        if count_states(each.visible) <= MAX_SUMMED_STATES:
            return enumerate_states(each, n_jobs), None
    # All rows get the same random numbers, so that none depends on the others.
    sampler = Sampler(rest, seeded(seed, "marginal"), n_jobs)
    base, _ = find_modes(sampler, CHAINS)
    for n_steps in STEPS:
        runs = anneal(sampler, base, RUNS, n_steps)
        if runs.stderr < GOOD_STDERR:
            break
    return runs.log_z, runs.warning()


def marginal_log_weights(
    layer: Layer, data: Data, rows: Array, seed: int, n_jobs: Jobs
) -> tuple[Array, str | None]:
    """Return log p(what is there) + log Z for some rows, in the user's units, and any warning."""
    # With one hidden state and no weights, the free energy is the visible units' own energy.
    alone = Layer(layer.visible, (("categorical", 1),))
    alone.visible_parameters[:] = layer.visible_parameters
    is_real = ~trait_by_unit(layer.visible, "discrete")
    log_scales = np.log(data.encoding.scale if data.encoding else 1) * is_real
    found, reasons = np.empty(len(rows)), []
    for place in range(len(rows)):
        row = outputs(data, [], rows=rows[place : place + 1])[0].astype(float)
        free, seen = _free_units(layer, row), np.nan_to_num(row)
        if free.any():
            log_z, warning = _log_z(_given(layer, seen, free), seed, n_jobs)
            found[place] = log_z + log_weights(alone, seen[None])[0]
            reasons += [warning] if warning else []
        else:
            found[place] = log_weights(layer, seen[None])[0]
        found[place] += log_scales[~free].sum()
    return found, f"in {len(reasons)} of the rows, {reasons[0]}" if reasons else None
