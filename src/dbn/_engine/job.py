"""Jobs for the core: rows, and the stages to run on them."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import dbncore
from dbn._checks import fits_in_memory
from dbn._engine.layer import Layer
from dbn._engine.threads import threads_for

LINEAR, INDICATOR, ASINH = range(3)
EVALUATION_BATCH = 96


class Recipe(NamedTuple):
    """How the core turns columns into units (dbn_encoding in model/source.h)."""

    offset: np.ndarray
    scale: np.ndarray
    column: np.ndarray | None = None
    kind: np.ndarray | None = None


class Data(NamedTuple):
    """Rows for a job: an array or CSR matrix, and whatever supervises it."""

    table: Any
    recipe: Recipe
    unlabelled: Any = None
    target_size: int = 0
    labels: np.ndarray | None = None
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def of_units(cls, values: np.ndarray) -> "Data":
        """Wrap values that are already a layer's units."""
        return cls(values, Recipe(np.zeros(values.shape[1]), np.ones(values.shape[1])))

    @classmethod
    def unobserved(cls, n_rows: int, n_units: int) -> "Data":
        """Return rows of NaN, which chains start from their base model."""
        return cls.of_units(np.broadcast_to(np.float32("nan"), (n_rows, n_units)))


class Stage(NamedTuple):
    """One of the core's objectives or measures, on some layers."""

    objective: str
    layers: Sequence[Layer]
    settings: dict[str, Any] = {}  # noqa: RUF012  (never written)
    learns: bool = False


def forward(layers: Sequence[Layer], draw: bool = False) -> list[Stage]:
    """Return the stages that pass means, or samples, up through fixed layers."""
    return [Stage("forward", [layer], {"draw": draw}) for layer in layers]


def work_in(stages: Sequence[Stage]) -> int:
    """Estimate the multiply-adds that one row costs on the way through."""
    total = 0
    for stage in stages:
        settings = stage.settings
        steps = settings.get("steps", 1) * len(settings.get("betas", "1")) + len(
            settings.get("schedule", "")
        )
        total += steps * sum(layer.buffer.size for layer in stage.layers)
    return total


def seeded(seed: int, *purpose: int | str) -> np.random.Generator:
    """Return a generator that depends only on the seed and what it is for."""
    words = (zlib.crc32(word.encode()) if isinstance(word, str) else word for word in purpose)
    return np.random.default_rng([seed, *words])


def key_from(rng: np.random.Generator) -> int:
    """Draw a key for the core's counter-based generator."""
    return int(rng.integers(2**63))


def _evaluate(
    data: Data,
    stages: Sequence[Stage],
    width: int,
    n_jobs: Any,
    key: int,
    rows: np.ndarray | None,
) -> np.ndarray:
    n_rows = data.table.shape[0] if rows is None else len(rows)
    fits_in_memory("The result", 4.0 * n_rows * width, "Pass fewer rows at a time.")
    result = np.empty((n_rows, width), np.float32) if width else np.empty(n_rows)
    threads = min(n_rows, threads_for(n_rows * work_in(stages), n_jobs))
    job = dbncore.core.Job(data, stages, min(EVALUATION_BATCH, -(-n_rows // threads)))
    job.evaluate(n_rows, rows, threads, key, *((result, None) if width else (None, result)))
    return result


def outputs(
    data: Data,
    stages: Sequence[Stage],
    width: int,
    n_jobs: Any = 1,
    key: int = 0,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Return the first `width` values that the last stage passes on, for each row."""
    return _evaluate(data, stages, width, n_jobs, key, rows)


def scores(
    data: Data,
    stages: Sequence[Stage],
    n_jobs: Any = 1,
    key: int = 0,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Return the sum of the stages' scores for each row, in float64."""
    return _evaluate(data, stages, 0, n_jobs, key, rows)
