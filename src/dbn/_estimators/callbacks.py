"""Calls the user's functions after each epoch."""

from collections.abc import Callable

import numpy as np

from dbn._checks import listed
from dbn._engine.ranks import Ranks
from dbn._files.checkpoint import Checkpoint
from dbn._training.run import Listener
from dbn._training.state import State
from dbn._types import Record

Callback = Callable[[object, Record], object]


def read_callbacks(given: object) -> list[Callback]:
    """Read an estimator's `callbacks`: none, one or a list."""
    callbacks: list[Callback] = []
    for callback in [] if given is None else listed(given):
        if not callable(callback):
            raise ValueError(f"callbacks must be functions of (model, record); got {given!r}.")
        callbacks.append(callback)
    return callbacks


def listener_for(
    callbacks: list[Callback], estimator_holding: Callable[[State], object], ranks: Ranks
) -> Listener | None:
    """Return what shows each epoch to the callbacks. Only the first rank writes checkpoints."""

    def listen(state: State, record: Record) -> bool:
        model = estimator_holding(state)
        called = [c for c in callbacks if ranks.rank == 0 or not isinstance(c, Checkpoint)]
        answers = [callback(model, record) for callback in called]
        return any(ranks.gather(any(answer is True or answer is np.True_ for answer in answers)))

    return listen if callbacks else None
