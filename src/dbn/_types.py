"""Names for the types that the public interface and most modules use."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

import numpy as np

Array = np.ndarray
Arrays = dict[str, Array]
Pair = tuple[Array, Array]
Generator = np.random.Generator
Jobs = int | None  # scikit-learn's n_jobs
FilePath = str | PathLike[str]
ArrayLike = Any
"""What scikit-learn takes or gives as rows or targets: an array, list, sparse matrix, DataFrame."""

Untyped = Any
Tree = dict[str, Any]
"""Plain values and arrays by name, with lists and dicts of them: what a model saves."""

T = TypeVar("T")
Auto = Literal["auto"]
PerLayer: TypeAlias = T | Sequence[T]
RandomState = int | np.random.RandomState | Generator | None
Schedule = Callable[[Array], Array]


class Record(TypedDict, total=False):
    """One epoch's entry in `history_`."""

    stage: str  # the phase's name
    epoch: int
    loss: float
    seconds: float
    validation_loss: float
    validation_score: float
    training_score: float
    rate_factor: float
    jump_rate: float
    swap_rates: list[float]
    share_at_limit: float
    linear_share: float

    revived: bool
