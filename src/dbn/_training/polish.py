"""The last touches to an RBM that was trained by maximum likelihood."""

import numpy as np

from dbn._data.dataset import Dataset
from dbn._data.rows import spread_over
from dbn._engine.job import Data, scores
from dbn._engine.seeds import seeded
from dbn._engine.settings import FreeEnergy
from dbn._engine.stages import Stage
from dbn._model.annealing import survey
from dbn._training.balance import balance_modes
from dbn._training.embedding import rival_of, small_mixture
from dbn._training.state import State
from dbn._training.steps import LikelihoodWatch
from dbn._training.stopping import units_of

MOST_ROWS = 8000


def polish(
    watch: LikelihoodWatch, rows: np.ndarray, state: State, dataset: Dataset, n_jobs: int
) -> None:
    """Balance the modes, and put a small mixture in the RBM's place if held-out rows prefer it."""
    layer, rng = state.network.layers[watch.layer], seeded(state.seed, watch.layer, "polish")
    if not watch.persistent or layer.mixture is None:
        return
    balance_modes(layer, rng, n_jobs)
    if watch.restrained or not watch.validates:
        return
    gather, rows = dataset.ranks.gather, spread_over(rows, MOST_ROWS // dataset.ranks.size)
    units, held_out = (
        np.vstack(gather(units_of(watch, part, state, dataset, n_jobs)))
        for part in (rows, watch.rows)
    )
    weights = np.concatenate(gather(dataset.supervision.weights_of(rows)))
    weights = (weights / weights.mean()).astype(np.float32)
    if (mixture := small_mixture(layer, units, weights, held_out, rng)) is None:
        return
    rival, score = rival_of(layer, mixture, held_out, rng)
    own = scores(Data.of_units(held_out), [Stage(FreeEnergy(), [layer])], n_jobs).mean()
    if score > own - survey(layer, rng, n_jobs).runs.log_z:
        layer.buffer[:] = rival.buffer
