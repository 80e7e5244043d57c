"""Keeps the values that only one training row has out of a model, and so out of its files."""

from collections import Counter

import numpy as np
import pandas as pd

from dbn._backend import Ranks
from dbn._types import Array

from .columns import Level
from .table import INFREQUENT, Levels, Table

MIN_ROWS = 20  # a model of fewer rows gives them all away, whatever it stores
MIN_CHUNK_ROWS = 200  # a level that a smaller chunk has once may be common in its stream
MIN_IDENTIFIERS, MIN_DISTINCT_FRACTION = 50, 0.9


def count_levels(tables: list[Table], ranks: Ranks) -> dict[int, Array]:
    """Count the rows that have each level of each categorical column."""
    counts = {}
    for column, levels in tables[0].levels.items():
        codes = np.concatenate([table.values[:, column] for table in tables])
        own = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
        counts[column] = ranks.sum(own)
    return counts


def levels_to_store(
    levels: Levels, counts: dict[int, Array], min_count: int, keep_unused: bool
) -> Levels:
    """Pool identifiers, and each level that no column has `min_count` times, in a last level."""
    largest: Counter[Level] = Counter()  # a genotype that is rare at one site is common at others
    for column, own in counts.items():
        largest |= Counter(dict(zip(levels[column], own.tolist(), strict=True)))

    def is_common(level: Level) -> bool:
        return largest[level] >= min_count or len(str(level)) == 1  # a letter identifies nobody

    stored = {}
    for column, own in counts.items():
        kept = [
            level
            for level, count in zip(levels[column], own, strict=True)
            if (is_common(level) if count else keep_unused) and level != INFREQUENT
        ]
        if np.count_nonzero(own) >= max(MIN_IDENTIFIERS, MIN_DISTINCT_FRACTION * own.sum()):
            kept = []
        needs_pool = len(kept) < (len(own) if keep_unused else np.count_nonzero(own))
        stored[column] = [*kept, INFREQUENT] if needs_pool else kept
    return stored


def with_levels(table: Table, stored: Levels) -> Table:
    """Code a table's categories by the levels that are stored, whose last takes all the others."""
    for column, levels in stored.items():
        codes = pd.Index(levels, object).get_indexer(table.levels[column]) % max(1, len(levels))
        old = np.nan_to_num(table.values[:, column], nan=-1).astype(int)
        table.values[:, column] = np.append(codes, np.nan)[old]
    return table._replace(levels=stored)
