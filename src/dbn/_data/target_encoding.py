"""Stands for each level of a column by the mean of its rows' targets, shrunk towards all rows'.

A level too rare to learn weights for still says this much. scikit-learn's TargetEncoder takes no
weights, cannot pool ranks, and does not shrink a level that has one row.
"""

import numpy as np

from dbn._backend import seeded
from dbncore import statistics

from .profile import Profile
from .table import INFREQUENT, Table
from .targets import Supervision

TargetMeans = dict[int, np.ndarray]
"""For some columns of text, a row of numbers for each level: (n_levels, n_numbers)."""


def target_encoding(
    column: int, profile: Profile, supervision: Supervision
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means by level, and for each of the profile's rows those of the other folds.

    A row that trained on a mean with its own target in it would learn to trust it too much.
    """
    rows, levels = profile.rows, profile.table.levels[column]
    codes = profile.table.column(column)[rows]
    coded = supervision.of(rows), rows, codes, len(levels), INFREQUENT in levels
    sums = profile.ranks.sum(statistics.target_sums(*coded, seeded(0)))
    return statistics.target_means(*coded, seeded(0), sums)


def with_target_means(table: Table, target_means: TargetMeans) -> np.ndarray:
    """Return the table's cells with the target means appended. A missing value's are 0."""
    parts = [table.values]
    for column, means_by_level in target_means.items():
        codes = table.values[:, column]
        found = means_by_level[np.nan_to_num(codes).astype(int)]
        parts.append(np.where(np.isnan(codes)[:, None], 0, found))
    return np.hstack(parts)
