"""Calls the user's functions after each epoch."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dbn._backend import Ranks
from dbn._checks import listed, real
from dbn._io.atomic import check_writable
from dbn._io.model_file import write_model
from dbn._training import Listener, State
from dbn._types import FilePath, Record, Untyped

Callback = Callable[[Untyped, Record], object]


def read_callbacks(given: Untyped) -> list[Untyped]:
    """Read an estimator's `callbacks`: none, one or a list."""
    callbacks = [] if given is None else listed(given)
    for callback in callbacks:
        if not callable(callback):
            raise ValueError(f"callbacks must be functions of (model, record); got {given!r}.")
        if isinstance(callback, Checkpoint):
            check_writable(Path(callback.path))
    return callbacks


def listener_for(
    callbacks: list[Callback], estimator_holding: Callable[[State], object], ranks: Ranks
) -> Listener | None:
    """Return what shows each epoch to the callbacks. Only the first rank writes checkpoints."""

    def listen(state: State, record: Record, end_phase: Callable[[], None]) -> None:
        answers = []
        for callback in callbacks:
            if not isinstance(callback, Checkpoint):  # it may keep the model, so give it a copy
                answers.append(callback(estimator_holding(state.copy()), record))
            elif ranks.rank == 0:
                callback(estimator_holding(state), record)
        if not any(ranks.gather(any(answer is True or answer is np.True_ for answer in answers))):
            return
        end_phase()
        for callback in callbacks:
            if isinstance(callback, Checkpoint) and ranks.rank == 0:  # or resume would train on
                write_model(estimator_holding(state), Path(callback.path))

    return listen if callbacks else None


class Checkpoint:
    """A callback that saves the model after an epoch, for ``dbn.load(path).resume(X, y)``.

    Each save replaces the last in one step, so a crash leaves a whole file. Under MPI only the
    first rank writes.

    Parameters
    ----------
    path : str or path
        The file to write.
    every_seconds : float
        Skip a save that would come sooner than this after the last.
    """

    def __init__(self, path: FilePath, every_seconds: float = 0.0) -> None:
        self.path, self.every_seconds = path, real("every_seconds", every_seconds, 0)
        self._last_saved = -math.inf

    def __repr__(self) -> str:
        return f"Checkpoint({os.fspath(self.path)!r}, every_seconds={self.every_seconds})"

    def __call__(self, model: object, record: Record) -> None:
        """Save `model` if it is time to."""
        if not 0 <= time.time() - self._last_saved < self.every_seconds:
            write_model(model, Path(self.path))
            self._last_saved = time.time()
