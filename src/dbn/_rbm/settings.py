"""The arguments of an RBM, and those of any stack of greedy layers."""

from collections.abc import Sequence
from dataclasses import field

import numpy as np

from dbn._backend import UNITS
from dbn._base import Settings
from dbn._checks import choice, flag, is_auto, listed, one_of, or_auto, plain, whole
from dbn._data import MAX_LEVELS, Level
from dbn._options import Penalty, Pretraining, Tempering
from dbn._types import Array, ArrayLike, Auto, PerLayer

MAX_LAYERS = 1000


def _check_penalty(name: str, value: object) -> Penalty:
    if value is None or isinstance(value, Penalty):
        return value or Penalty()
    raise ValueError(
        f"penalty must be 'auto', None or a Penalty, such as Penalty(l1=1e-3); got {value!r}."
    )


def _check_mask(name: str, value: object) -> Array | None:
    if value is None:
        return None
    if (mask := np.asarray(value)).ndim != 2 or not np.isin(mask, (0, 1)).all():
        raise ValueError("mask must be a matrix of booleans, with a row for each hidden unit.")
    return mask.astype(bool)


def read_categories(value: object) -> list[Level] | None:
    """Return the levels that `categories` gives every column, if any."""
    if value is None or is_auto(value):
        return None
    if isinstance(value, int | np.integer):
        return list(range(whole("categories", value, 2, MAX_LEVELS)))
    values = list(value) if isinstance(value, str | range) else listed(value)
    levels = [level for level in map(plain, values) if isinstance(level, str | int | float)]
    if not 2 <= len(set(levels)) == len(values) <= MAX_LEVELS:
        raise ValueError(
            f"categories must list 2 to {MAX_LEVELS} distinct letters or numbers; got {value!r}."
        )
    return levels


def check_sizes(name: str, value: object) -> list[int]:
    """Require one size, or a list of them."""
    if not 0 < len(sizes := listed(value)) <= MAX_LAYERS:
        raise ValueError(f"{name} has {len(sizes)} layers; it needs from 1 to {MAX_LAYERS}.")
    return [whole(f"Each of {name}", size) for size in sizes]


def _check_hidden(name: str, value: object) -> str | list[str]:
    types = [choice(name, each, UNITS) for each in listed(value) or [value]]
    return value if isinstance(value, str) else types


class GenerativeSettings(Settings):
    """What models of the data's density have in common.

    Parameters
    ----------
    early_stopping
        Hold rows out, stop when their likelihood stops rising, and keep the best weights. The
        rows also choose `weight_decay`. "auto" does so for maximum likelihood, unless the epochs
        are given.
    """

    sampler: str | Tempering = "auto"
    gibbs_steps: int | Auto = "auto"
    early_stopping: bool | Auto = "auto"

    _checks = Settings._checks | {"early_stopping": or_auto(flag)}


class RBMSettings(GenerativeSettings):
    """The arguments of `RBM`.

    Parameters
    ----------
    n_components
        Number of hidden units.
    hidden
        Unit type of the hidden layer. "categorical" makes the whole layer one variable.
    penalty
        A `Penalty` that makes the features sparse, or None. "auto" is a slight L1 for 16 or more
        Bernoulli hidden units trained by maximum likelihood. A stronger one turns the automatic
        `weight_decay` and `early_stopping` off.
    categories
        The values that every column can take, as a list, a string of letters or their number,
        counted from 0. "auto" and None give each categorical column its own.
    mask
        Booleans of shape (n_components, n_features), or of `components_`. A weight whose entry is
        False stays zero.
    """

    n_components: int = field(default=256, kw_only=False)
    hidden: str = "bernoulli"
    penalty: Penalty | Auto | None = "auto"
    categories: int | str | Sequence[Level] | None = "auto"
    mask: ArrayLike = None

    _checks = GenerativeSettings._checks | {
        "n_components": whole,
        "hidden": one_of(*UNITS),
        "penalty": or_auto(_check_penalty),
        "mask": _check_mask,
    }


class StackSettings(Settings):
    """What models that are pretrained layer by layer have in common.

    Parameters
    ----------
    hidden_layer_sizes
        Units in each hidden layer, from the bottom up.
    hidden
        Unit type of the hidden layers, or a list of them. "categorical" makes a whole layer one
        variable. A predictor's "auto" is "bernoulli" for images, unless they
        have `consistency`, and otherwise "relu".
    pretrain
        "rbm", "autoencoder", "supervised", a `Pretraining`, or None.
    pretrain_epochs
        Epochs of pretraining: one number, or one for each layer.
    pretrain_learning_rate
        Learning rate of pretraining: one, or one for each layer.
    schedule
        "greedy" pretrains one layer at a time, "simultaneous" all of them on each batch.
    """

    hidden_layer_sizes: PerLayer[int] | Auto = field(default="auto", kw_only=False)
    hidden: PerLayer[str] = "auto"
    pretrain: str | Pretraining | None = "rbm"
    pretrain_epochs: PerLayer[int] | Auto = "auto"
    pretrain_learning_rate: PerLayer[float] | Auto = "auto"
    schedule: str = "greedy"

    _checks = Settings._checks | {
        "hidden_layer_sizes": or_auto(check_sizes),
        "hidden": or_auto(_check_hidden),
        "schedule": one_of("greedy", "simultaneous"),
    }


def read_pretrain(value: object) -> Pretraining | None:
    """Read a stack's `pretrain`."""
    return value if value is None or isinstance(value, Pretraining) else Pretraining(str(value))


def pretrains_rbms(pretrain: Pretraining | None) -> bool:
    """Tell whether the layers are pretrained as RBMs."""
    return pretrain is not None and pretrain.method == "rbm"
