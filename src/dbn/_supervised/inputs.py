"""What a new predictor makes of its columns, and whether it is an ensemble."""

from dataclasses import replace

import numpy as np

from dbn._backend import Units, seed_from, statistics
from dbn._checks import is_auto, listed, resolve
from dbn._data import (
    INFREQUENT,
    MAX_LEVELS,
    Dataset,
    Profile,
    are_heavy_tailed,
    choose_encoders,
    common_encoder,
    fit_encoding,
    given_encoders,
)
from dbn._training import Network, State

from .settings import PredictorSettings

MIN_ROWS_FOR_ENSEMBLE, MEMBERS = 100, 4
MIN_PIXELS, PROBED_ROWS = 100, 250


def _are_images(visible: Units, profile: Profile) -> bool:
    """Tell whether many Bernoulli columns each rise and fall with another, as pixels do.

    One-hot codes and word counts do not. With no other column to stand in for it, an input cannot
    be dropped out, and an RBM finds little to learn. A few rows cannot tell, and pass for pixels.
    """
    (unit, count), *others = visible
    is_wide = not others and unit == "bernoulli" and count >= MIN_PIXELS
    if not is_wide or profile.table.levels or profile.is_wide_and_sparse:
        return False
    return statistics.are_pixels(profile.sample_of(PROBED_ROWS))


def _count_members(settings: PredictorSettings, dataset: Dataset, images: bool) -> int:
    """Resolve `n_members`. A network that is described is built as it is."""
    if dataset.streaming:
        return 1
    is_described = (
        not is_auto(settings.hidden_layer_sizes)
        or not set(listed(settings.hidden)) <= {"auto", "relu"}
        or resolve(settings.consistency, 0)
        or settings.continuation
    )
    is_table = not (images or dataset.profile.is_wide_and_sparse)
    suits = is_table and not is_described and dataset.n_rows >= MIN_ROWS_FOR_ENSEMBLE
    return resolve(settings.n_members, MEMBERS if suits else 1)


def _with_features(encoder: str, column: int, dataset: Dataset, is_ensemble: bool) -> str:
    """Improve on an encoder. A predictor never has to give its input back, so it may add features.

    Only an ensemble learns its inputs' scales, without which fine features would fit noise.
    """
    table, summary = dataset.profile.table, dataset.profile.summary
    if column in table.times:
        return "time"
    if (levels := table.levels.get(column)) is not None:
        is_plain = dataset.streaming or (not is_ensemble and len(levels) <= MAX_LEVELS)
        return "ignored" if levels == [INFREQUENT] else encoder if is_plain else "levels"
    is_constant = summary.minimum[column] == summary.maximum[column]
    if is_ensemble and is_constant and summary.present[column] == summary.n_rows:
        return "ignored"
    if encoder != "gaussian":
        return encoder
    if dataset.streaming:  # whose range is not known yet
        is_heavy = are_heavy_tailed(np.array([column]), dataset.profile)
        return "gaussian+compressed" if is_heavy else encoder
    return "piecewise" if is_ensemble else "clipped"


def new_state(settings: PredictorSettings, dataset: Dataset) -> State:
    """Return a model with no layers yet, whose columns and targets are fixed."""
    profile, supervision = dataset.profile, dataset.supervision
    fills = settings.missing in ("auto", "indicate")
    bounded = listed(settings.hidden)[0] == "exponential"
    given = given_encoders(settings.visible, profile.table)
    common = common_encoder(given, profile, "sparse" if profile.is_wide_and_sparse else None)
    if fills and not dataset.streaming:
        given[(given == "auto") & (profile.summary.present == 0)] = "ignored"
    encoders = choose_encoders(given, profile, common, bounded)
    is_ensemble = _count_members(settings, dataset, images=False) > 1
    for column in np.flatnonzero((given == "auto") & (encoders != "one-hot")).tolist():
        if not bounded and (not common or column in profile.table.levels):
            encoders[column] = _with_features(encoders[column], column, dataset, is_ensemble)
    encoding = fit_encoding(encoders, profile, supervision, fills)

    images = _are_images(encoding.units, profile)
    n_members = _count_members(settings, dataset, images)
    if n_members > 1 and fills and not images and dataset.has_unlabelled:
        # An ensemble learns from labels alone, and can use no more detail than those rows show.
        return new_state(settings, replace(dataset, profile=profile.labelled))
    network = Network(encoding, {}, supervision.classes, supervision.scaling, supervision.loss)
    return State(seed_from(settings.random_state), network, images, n_members)
