"""Random numbers that depend only on a seed and on what they are for."""

import zlib

import numpy as np
from sklearn.utils import check_random_state

from dbn._checks import whole
from dbn._types import Generator


def seed_from(random_state: object) -> int:
    """Read a `random_state` as scikit-learn does; a NumPy Generator works too."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, int | np.integer):
        return whole("random_state", random_state, low=0, high=2**63 - 1)
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        raise ValueError(
            f"random_state must be None, an integer or a generator; got {random_state!r}."
        )
    return int(check_random_state(random_state).randint(2**31 - 1))


def seeded(seed: int, *purpose: int | str) -> Generator:
    """Return a generator for one purpose."""
    words = (zlib.crc32(word.encode()) if isinstance(word, str) else word for word in purpose)
    return np.random.default_rng([seed, *words])


def key_from(rng: Generator) -> int:
    """Draw a key for the core's counter-based generator."""
    return int(rng.integers(2**63))
