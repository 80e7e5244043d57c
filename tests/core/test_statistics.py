"""The core's statistics, against NumPy, SciPy, pandas and scikit-learn."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize, minimize_scalar
from scipy.spatial.distance import pdist, squareform
from scipy.special import log_expit, log_softmax, logsumexp, softmax
from scipy.stats import chi2_contingency
from sklearn.metrics import r2_score

from dbn._data import Loss, Supervision, Table, summarise
from dbncore import statistics

CELLS = st.sampled_from([np.nan, 0.0, -0.0, 1.0, -2.5]) | st.floats(allow_nan=False)


@given(cells=arrays(float, st.tuples(st.integers(1, 200), st.integers(1, 3)), elements=CELLS))
def test_rows_are_ordered_as_lexsort_orders_them(cells):
    np.testing.assert_array_equal(statistics.order_by_cells(cells, False), np.lexsort(cells.T))


def test_the_summary_of_parts_is_that_of_the_whole(rng):
    cells = np.where(rng.random((90, 3)) < 0.3, np.nan, rng.normal(1e6, 1, (90, 3)))
    cells[:10, 0] = np.nan
    parts = [(Table(part, None, {}, {}), None) for part in np.split(cells, [10, 50])]
    found = summarise(parts, allow_nan=True)
    measures = np.nanmin, np.nanmax, np.nanmean, np.nanvar
    np.testing.assert_allclose(found[2:6], [each(cells, axis=0) for each in measures], rtol=1e-9)
    assert (found.n_rows, *found.present) == (90, *np.isfinite(cells).sum(axis=0))


def test_conditionals_are_those_of_the_covariances_blocks(rng):
    root = rng.normal(size=(6, 6))
    mean, covariance = rng.normal(size=6), root @ root.T + np.eye(6)
    gaussian, limits = {"mean": mean, "precision": np.linalg.inv(covariance)}, np.full(6, np.inf)
    rows = np.where(rng.random((20, 6)) < 0.5, np.nan, rng.normal(size=(20, 6)))
    rows[0], rows[1] = np.nan, 1
    filled = statistics.fill_where_surer(gaussian, rows, rows, limits, None)
    for row, found in zip(rows, filled, strict=True):
        free, seen = np.isnan(row), ~np.isnan(row)
        gain = covariance[free][:, seen] @ np.linalg.inv(covariance[seen][:, seen])
        left = covariance[free][:, free] - gain @ covariance[seen][:, free]
        np.testing.assert_allclose(found[free], mean[free] + gain @ (row - mean)[seen])
        np.testing.assert_array_equal(found[seen], row[seen])
        copies = np.tile(row, (20_000, 1))
        noise = (statistics.fill_where_surer(gaussian, copies, copies, limits, rng) - found)[
            :, free
        ]
        error = np.sqrt(2 * np.outer(np.diag(left), np.diag(left)) / len(noise))
        assert (np.abs(noise.T @ noise / len(noise) - left) < 4.5 * error).all()
        for factor in (0.999, 1.001):  # A cell is filled anew only under its limit.
            own = np.zeros(6)
            own[free] = factor * np.diag(left)
            again = statistics.fill_where_surer(gaussian, row[None], np.full((1, 6), 99), own, None)
            np.testing.assert_array_equal(again[0] != 99, free & (factor > 1))


def test_em_finds_the_gaussian_behind_rows_that_are_missing_at_random(rng):
    covariance = 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    rows = rng.multivariate_normal([0, 0.5, 0, -0.5], covariance, 20_000)
    rows[rows[:, 0] > 0.3, 1:3] = np.nan
    found = statistics.fit_gaussian(rows, None)
    np.testing.assert_allclose(found["mean"], [0, 0.5, 0, -0.5], atol=0.04)
    np.testing.assert_allclose(np.linalg.inv(found["precision"]), covariance, atol=0.05)


def test_dependence_sums_pearsons_statistic_over_the_pairs(rng):
    codes = 2 * rng.integers([[2], [3], [5]], size=(3, 200))
    tests = [
        chi2_contingency(pd.crosstab(*pair), correction=False)
        for pair in itertools.combinations(codes, 2)
    ]
    excess = sum(test.statistic for test in tests) / sum(test.dof for test in tests) - 1
    assert statistics.excess_dependence(codes.T) == pytest.approx(excess)


def test_levels_and_bins_have_enough_people_by_every_key(rng):
    codes, keys = rng.integers(40, size=200), rng.integers([30, 12], size=(200, 2))
    people = statistics.people(keys, 5)

    def fewest(groups):
        return pd.DataFrame(keys).groupby(groups).transform("nunique").min(axis=1)

    assert (people["count"], people["threshold"]) == (12, 5)
    common, places = statistics.common_levels(codes, people)
    np.testing.assert_array_equal(places < 0, fewest(codes) < 5)
    np.testing.assert_array_equal(common[places.astype(int)][places >= 0], codes[places >= 0])
    assert statistics.rare_fraction(codes, people) == np.mean(places < 0)
    state = {"columns": [{"kind": "number", "ignored": "", "origin": 0, "step": 0}]}
    values = np.where(codes < 20, keys[:, 1], 20 + codes)[:, None]
    state["encoders"], state["features"], _ = statistics.fit_imputer(state, values, values, people)
    bins = statistics.bins_of(state, values)[:, 0]
    assert fewest(bins).min() >= 5
    assert set(np.diff(bins[np.argsort(values[:, 0])])) == {0, 1}


@given(seed=st.integers(0, 999), fraction=st.floats(0.05, 0.5))
def test_splits_are_by_class_and_keep_repeats_together(seed, fraction):
    rng = np.random.default_rng(seed)
    labels, rows = np.append(3, rng.integers(3, size=99)), np.append(0, rng.integers(100, size=150))
    sizes = np.bincount(labels[np.unique(rows)])
    folds = statistics.deal_out(rows, labels, fraction, 2, rng)
    for training, held_out in [statistics.hold_out(rows, labels, fraction, rng), *folds]:
        assert sorted([*training, *held_out]) == sorted(rows)
        assert 0 in training
        assert not set(training) & set(held_out)
        counts = np.bincount(labels[np.unique(held_out)], minlength=4)
        assert np.abs(counts - fraction * sizes).max() < 1
    assert not set(folds[0][1]) & set(folds[1][1])


def test_piecewise_units_tile_the_range_and_know_their_means(rng):
    cells = np.repeat(rng.lognormal(size=400), 2)
    _, offsets, scales, means = statistics.piecewise_linear(cells[:, None], 160, 1)
    np.testing.assert_allclose(means, ((cells[:, None] - offsets) * scales).clip(0, 1).mean(axis=0))
    lows, highs = np.sort([offsets, offsets + 1 / scales], axis=0)
    np.testing.assert_allclose(lows[1:], highs[:-1])
    edges = np.quantile(cells, np.linspace(0, 1, 11), method="nearest")
    np.testing.assert_allclose([*lows, highs[-1]], edges)
    assert means.max() < 0.5


def test_target_means_shrink_each_levels_mean_and_leave_a_rows_own_fold_out(rng):
    codes, weights = rng.integers(8, size=400), rng.uniform(0.5, 1.5, 400)
    targets = codes % 3 + rng.normal(0, 2, 400)

    def means(targets):
        known = Supervision(weights, 1, targets=targets[:, None])
        rows = known, np.arange(400), codes, 8, False
        sums = statistics.target_sums(*rows, np.random.default_rng(0))
        return statistics.target_means(*rows, np.random.default_rng(0), sums)

    by_level, by_row = means(targets)
    centred = targets - np.average(targets, weights=weights)
    scaled = centred / np.sqrt(np.average(centred**2, weights=weights))
    priors = np.bincount(codes, weights * scaled) / by_level[:, 0] - np.bincount(codes, weights)
    assert priors.min() > 1
    assert np.ptp(priors) < 1e-6
    assert np.corrcoef(by_row[:, 0] - by_level[codes, 0], scaled - by_level[codes, 0])[0, 1] < -0.2


@pytest.mark.parametrize("is_multilabel", [False, True])
@pytest.mark.parametrize("confidence", [0.01, 0.5, 3])
def test_calibration_finds_the_likeliest_scale(rng, is_multilabel, confidence):
    truth, weights = rng.normal(0, 2, (300, 3)), rng.uniform(0.5, 1.5, 300)
    labels, marks = (
        (truth + rng.gumbel(size=(300, 3))).argmax(1),
        truth > rng.logistic(size=(300, 3)),
    )
    known = Supervision(weights, 3, labels)
    if is_multilabel:
        known = Supervision(weights, 3, targets=marks, loss=Loss("multilabel"))

    def loss(log_scale):
        logits = np.exp(log_scale) * confidence * truth
        each = log_softmax(logits, axis=1)[range(300), labels]
        each = log_expit(logits * (2 * marks - 1)).sum(axis=1) if is_multilabel else each
        return (log_scale / 0.3) ** 2 / 2 - weights @ each

    best = minimize_scalar(loss, bounds=(-1.5, 1.5), method="bounded").x
    assert statistics.calibration(known, confidence * truth)[0] == pytest.approx(np.exp(best), 1e-4)


def test_held_out_quantiles_scores_and_blends(rng):
    targets, outputs, linear = rng.normal(size=(3, 300, 2))
    weights, losses = rng.uniform(0.5, 1.5, (2, 300))
    known = Supervision(weights, 2, targets=targets)
    expected = np.average(losses, weights=weights), r2_score(targets, outputs)
    assert statistics.loss_and_score(known, outputs, losses) == pytest.approx(expected)
    fractions = np.linspace(0, 1, 11)
    errors = [
        weights @ ((outputs + f * (linear - outputs) - targets) ** 2).sum(1) for f in fractions
    ]
    posterior = softmax(-weights.sum() / 2 * np.log(errors))
    assert statistics.linear_share(known, outputs, linear) == round(posterior @ fractions, 3)
    _, shifts = statistics.calibration(known._replace(loss=Loss("quantile", (0.1, 0.8))), outputs)
    for shift, errors, level in zip(shifts, (targets - outputs).T, (0.1, 0.8), strict=True):
        assert shift == np.quantile(errors, level, weights=weights, method="inverted_cdf")


def test_importance_weights_and_the_tilt_that_centres_them(rng):
    logs, places = rng.normal(700, 0.5, 500), rng.normal([0.3, -0.2], 1, (500, 2))
    weights, *found = statistics.importance_weights(logs)
    np.testing.assert_allclose(weights, softmax(logs))
    ratios = 500 * weights
    expected = logsumexp(logs) - np.log(500), ratios.std(ddof=1) / 500**0.5, 1 / (weights @ weights)
    assert found == pytest.approx(expected)
    best = minimize(lambda x: logsumexp(logs - 700 + places @ x) + 0.005 * x @ x, [0, 0]).x
    np.testing.assert_allclose(statistics.centring_change(weights, places), best, atol=1e-4)
    assert np.linalg.norm(statistics.centring_change(weights, places / 99 + 9)) == pytest.approx(3)


def test_comparisons_of_rows(rng):
    rows, samples = rng.normal(size=(2, 400, 3)) * [3, 2, 1]
    samples[:, 1] += samples[:, 0] + 2
    means, mean_error, correlations, error = statistics.compare_moments(rows, samples)
    np.testing.assert_allclose(means, [rows.mean(axis=0), samples.mean(axis=0)])
    expected = [np.corrcoef(part.T)[np.triu_indices(3, 1)] for part in (rows, samples)]
    np.testing.assert_allclose(correlations, expected)
    assert min(mean_error, error) > 0.3
    assert statistics.compare_moments(rows[:200], rows[200:])[1::2] == [0, 0]
    nearest = np.sort(squareform(pdist(rows)))[:, 1]
    found = statistics.nearest_distance(np.tile(rows.T, 2))
    assert found == pytest.approx(np.sqrt(np.median(nearest**2)))


def test_tilting_reaches_each_mean_by_an_exponential_factor(rng):
    before, values = rng.dirichlet(np.ones(6), 50), np.array([0, 0.1, 1, 2, 2.5, 30])
    means = np.append(rng.uniform(0.2, 25, 48), [np.nan, 99])
    after = statistics.tilt(before, values, means)
    np.testing.assert_allclose(after[:48] @ values, means[:48], rtol=2e-3)
    slopes = np.diff(np.log(after / before)) / np.diff(values)
    assert np.ptp(slopes, axis=1).max() < 1e-6
    np.testing.assert_array_equal(after[48], before[48])
    assert after[49, -1] > 0.99


def summary_of(cells):
    return summarise([(Table(np.asarray(cells, float), None, {}, {}), None)], True)


def test_a_summary_marks_bits_and_gives_a_constant_a_deviation_of_one(rng):
    columns = [rng.integers(2, size=50), rng.choice([-1, 1], 50), np.full(50, 0.1), np.arange(50)]
    found = summary_of(np.column_stack([*columns, 1e14 + np.arange(50)]))
    assert found.binary.tolist() == [True, False, False, False, False]
    expected = [np.std(columns[0]), np.std(columns[1]), 1, *[np.std(range(50))] * 2]
    np.testing.assert_allclose(found.std, expected)


def test_kinds_of_tables(rng):
    grey = rng.random((200, 20)) * (rng.random((200, 20)) < 0.5)
    shares, codes = rng.uniform(0.4, 0.6, (200, 20)), rng.integers(1, 5, (200, 20))
    tables = [grey, 255 * grey, grey * np.arange(1, 21), grey - 0.5, shares, codes]
    summaries = list(map(summary_of, tables))
    assert np.flatnonzero(list(map(statistics.are_probabilities, summaries))).tolist() == [0]
    assert np.flatnonzero(list(map(statistics.are_intensities, summaries))).tolist() == [0, 1]
    found = [statistics.possible_codes(summary).tolist() for summary in summaries]
    assert found == [[]] * 5 + [[1, 2, 3, 4]]
    assert not len(statistics.possible_codes(summary_of(codes * (rng.random(codes.shape) < 0.2))))
    assert statistics.typical_entry(summaries[1]) == pytest.approx(
        255 * np.sqrt(np.mean(grey[grey > 0] ** 2))
    )


def test_target_scalings(rng):
    y = np.column_stack([rng.lognormal(size=300), np.full(300, 2.0)])
    low, median, high = np.quantile(y[:, 0], [0.05, 0.5, 0.95])
    for loss, expected in {
        Loss(): [[y[:, 0].mean(), 2], [y[:, 0].std(), 7]],
        Loss("poisson"): [[0, 0], [y[:, 0].mean(), 2]],
        Loss("quantile", (0.9,)): [[median, 2], [(high - low) / 3.29, 7]],
    }.items():
        np.testing.assert_allclose(statistics.target_scaling(summary_of(y), y, loss, 7), expected)


def test_the_grid_of_some_times_gives_no_distance_away():
    weeks = 7 * 86_400 * np.arange(-20, 20) + 3600.5
    assert statistics.time_grid(weeks) == [3_600_500_000, 7 * 86_400 * 10**6]
    assert statistics.time_grid(weeks[:3]) == [3_600_500_000, 86_400 * 10**6]
    assert statistics.time_grid(np.array([-0.25])) == [750_000, 10**6]


def test_absent_states_get_the_fewest_rows():
    cells = np.array([[0, 0.5, 1], [3, np.nan, 1]])
    found = statistics.with_every_state(cells, np.array([4, 0, 2]))
    np.testing.assert_array_equal(found, [*cells, [1, 0.5, 0], [2, np.nan, 1]])


def test_directions_and_sums_of_contributions(rng):
    rows = rng.normal(size=(9, 4))
    for are_logits, centred in enumerate([rows, rows - rows.mean(axis=1, keepdims=True)]):
        found = statistics.unit_directions(rows, bool(are_logits))
        np.testing.assert_allclose(found, centred / np.linalg.norm(centred, axis=1)[:, None])
    columns = np.array([2, 0, 2, 3])
    found = statistics.sums_by_column(rows, columns, 5)
    np.testing.assert_allclose(found, rows @ np.eye(5)[columns])


def test_points_on_the_sphere(rng):
    points = rng.normal(size=(30, 3)) * [1, 4, 100]
    scaled = points / np.sqrt(points.std(axis=0))
    expected = scaled / np.linalg.norm(scaled, axis=1)[:, None]
    np.testing.assert_allclose(statistics.on_sphere(points), expected, rtol=1e-4)


def test_moves_count_as_accepted_unless_a_tenth_of_the_chains_are_stuck():
    proposals = np.zeros(20)
    assert statistics.are_accepted(np.repeat([5.0, 50], [95, 5]), proposals)  # exp(-5) is 0.007
    assert not statistics.are_accepted(np.repeat([5.0, 50], [85, 15]), proposals)
    assert not statistics.are_accepted(np.full(100, 6.0), proposals)


def test_plausible_energies_end_three_tails_above_the_median():
    found = statistics.are_plausible(np.array([-9, 184, 186.0]), np.arange(101.0))
    assert found.tolist() == [True, True, False]


def test_intervals_for_folding_are_in_the_units_scale():
    offsets, scales = np.array([1.0, 2]), np.array([2.0, 4])
    free = np.array([[-np.inf] * 2, [np.inf] * 2, [0, 0]])
    assert not statistics.folding_intervals(free, offsets, scales)
    found = statistics.folding_intervals(np.array([[0, 0], [np.inf, 1], [1, 0]]), offsets, scales)
    np.testing.assert_array_equal(found, [[-3, -8], [np.inf, -4], [2, 0]])
