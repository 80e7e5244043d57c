"""The stages that run an RBM's Markov chain."""

from typing import Any

import numpy as np

from dbn._checks import choice
from dbn._engine.job import Stage
from dbn._engine.layer import Layer
from dbn._options import Tempering

FILL_STEPS_IN_TRAINING = 4
MEAN_FIELD_STEPS = 10


def sampler_settings(sampler: Any) -> dict[str, Any]:
    """Translate an estimator's `sampler` for the core."""
    if not isinstance(sampler, Tempering):
        if choice("sampler", sampler, ("cd", "pcd", "pt")) != "pt":
            return {"persistent": sampler == "pcd"}
        sampler = Tempering()
    return {
        "persistent": True,
        "betas": np.linspace(1, 0, sampler.n_temperatures, dtype=np.float32),
    }


def gibbs(layer: Layer, steps: int, **settings: Any) -> Stage:
    """Run chains on fixed weights, which repays a mirrored copy of them."""
    return Stage("gibbs", [layer, layer.mirrored()], {"steps": steps, **layer.path(), **settings})


def fill(layer: Layer, draw: bool) -> Stage:
    """Fill missing cells: by sampling, for the likelihood's gradient, or else by mean field."""
    steps = FILL_STEPS_IN_TRAINING if draw else MEAN_FIELD_STEPS
    settings = {"steps": steps, "clamp": True, "mean_field": not draw, **layer.path()}
    return Stage("gibbs", [layer], settings)


def anneal(layer: Layer, steps: int, reverse: bool = False) -> Stage:
    """Walk from the base model to the RBM, or back, in smaller steps near the RBM."""
    betas = 1 - np.linspace(1, 0, steps + 1) ** 1.5
    schedule = np.concatenate([[1], betas[::-1]]) if reverse else betas
    settings = {"schedule": schedule.astype(np.float32), **layer.path()}
    return Stage("anneal", [layer, layer.mirrored()], settings)
