"""What the table models must get right on ordinary tables, with nothing set."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dbn

FIXED = {"random_state": 0, "n_jobs": 1}
CLEAN = {
    "normal": lambda rng, n: rng.normal(size=(n, 4)),
    "lognormal": lambda rng, n: rng.lognormal(size=(n, 4)),
    "counts": lambda rng, n: rng.poisson([0.3, 1, 2, 20], (n, 4)),
    "mixed": lambda rng, n: pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "pay": rng.lognormal(size=n),
            "visits": rng.negative_binomial(1, 0.2, n),
            "town": rng.choice(list("abcd"), n, p=[0.6, 0.3, 0.08, 0.02]),
        }
    ),
}


@pytest.mark.parametrize("n_rows", [200, 1000])
@pytest.mark.parametrize("kind", CLEAN)
def test_few_clean_rows_are_flagged_and_every_wild_one(kind, n_rows, rng):
    X, new = (pd.DataFrame(CLEAN[kind](rng, count)) for count in (n_rows, 3000))
    detector = dbn.RBMOutlierDetector(**FIXED).fit(X)
    assert (detector.predict(new) == -1).mean() < 0.03
    new.isetitem(1, new.iloc[:, 1] + 200)
    assert (detector.predict(new) == -1).all()


@pytest.mark.parametrize("constant", [0.0, 230.0, "on"])
def test_a_change_in_a_constant_column_is_flagged(constant, rng):
    rows = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"]).assign(setting=constant)
    detector = dbn.RBMOutlierDetector(**FIXED).fit(rows[:300])
    changed = rows[300:].assign(setting="off" if constant == "on" else constant + 1)
    assert (detector.predict(rows[300:]) == -1).mean() < 0.05
    assert (detector.predict(changed) == -1).mean() > 0.9


def test_rows_said_to_be_clean_all_pass(rng):
    X = rng.lognormal(size=(200, 3))
    assert (dbn.RBMOutlierDetector(contamination=0, **FIXED).fit_predict(X) == 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_is_flagged_though_the_ordinary_tail_nearly_reaches_it(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 1)) + rng.normal(0, 0.2, (1000, 5))
    X[:100] = 4 + rng.normal(0, 0.1, (100, 5))
    is_flagged = dbn.RBMOutlierDetector(**FIXED).fit(X).predict(X) == -1
    assert is_flagged[:100].all()
    assert is_flagged[100:].mean() < 0.03


@pytest.mark.parametrize(("n_columns", "n_levels"), [(15, 4), (60, 2), (8, 12)])
def test_new_rows_of_a_wide_table_pass_though_the_rbms_overfit_its_few(n_columns, n_levels, rng):
    X = pd.DataFrame(rng.choice(list("abcdefghijkl"[:n_levels]), (1300, n_columns)))
    X["size"] = rng.normal(size=1300)
    detector = dbn.RBMOutlierDetector(**FIXED).fit(X[:300])
    assert (detector.predict(X[300:]) == -1).mean() < 0.03
    assert (detector.predict(X[300:].assign(size=30)) == -1).all()


def test_a_wild_cell_is_not_believed_but_a_row_that_is_far_out_together_is(rng):
    X = rng.normal(size=(600, 1)) + rng.normal(0, 0.2, (600, 4))
    imputer = dbn.RBMImputer(**FIXED).fit(X)
    filled = imputer.transform([[-9999, 1, 1, np.nan], [8, 8, 8, np.nan]])
    np.testing.assert_allclose(filled[:, 3], [1, 8], rtol=0.15)
    assert filled[0, 0] == -9999


@pytest.mark.parametrize("spike", [0, 100])
def test_drawn_cells_keep_their_columns_spike(spike, rng):
    need = rng.normal(size=1500)
    values = np.where(
        need + rng.logistic(size=1500) > 0, spike, 50 + 10 * (need + rng.random(1500))
    )
    is_gap = rng.random(1500) < 0.3
    rows = pd.DataFrame({"need": need, "value": np.where(is_gap, np.nan, values)})
    drawn = [each["value"][is_gap] for each in dbn.RBMImputer(**FIXED).fit(rows).sample(rows, 5)]
    assert np.mean(np.equal(drawn, spike)) == pytest.approx(np.mean(values == spike), abs=0.06)


def test_pooled_intervals_cover_a_slope_when_gaps_depend_on_another_column():
    n_covered, slopes = 0, []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, 200))
        is_gap = 2 * x + rng.logistic(size=200) > 0
        rows = np.column_stack([x, np.where(is_gap, np.nan, x / 2 + noise)])
        completions = dbn.RBMImputer(random_state=seed, n_jobs=1).fit(rows).sample(rows, 10)
        fits = [stats.linregress(*each.T) for each in completions]
        own, errors = np.transpose([(fit.slope, fit.stderr) for fit in fits])
        variance = np.mean(errors**2) + 1.1 * own.var(ddof=1)
        n_covered += abs(own.mean() - 0.5) < 2.1 * np.sqrt(variance)
        slopes.append(own.mean())
    assert n_covered >= 25
    assert np.mean(slopes) == pytest.approx(0.5, abs=0.07)


def test_drawn_rows_keep_the_orders_of_times_and_of_numbers(rng, tmp_path):
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=800), "D")
    low = rng.normal(100, 30, 800).round(1)
    rows = pd.DataFrame({"start": start, "low": low})
    rows["end"] = start + pd.to_timedelta(rng.geometric(0.3, 800), "D")
    rows["high"] = (low + rng.gamma(2, 2, 800)).round(1)
    dbn.save(dbn.RBMSynthesizer(**FIXED).fit(rows), tmp_path / "model")
    for clamp in (None, {"end": pd.Timestamp("2022-02-02")}):
        drawn = dbn.load(tmp_path / "model").sample(800, clamp=clamp, random_state=0)
        assert (drawn["start"] < drawn["end"]).all()
        assert (drawn["low"] <= drawn["high"]).all()
        assert (drawn["end"] - drawn["start"]).dt.days.mean() == pytest.approx(1 / 0.3, rel=0.2)
    assert (drawn["end"] == clamp["end"]).all()


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_drawn_times_keep_to_working_days_and_hours_in_their_own_zone(zone, rng):
    days = rng.choice(pd.bdate_range("2023-01-01", periods=300), 1000)
    calls = pd.Series(days + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, 1000), "min"))
    rows = pd.DataFrame({"called": calls.dt.tz_localize(zone), "minutes": rng.poisson(9, 1000)})
    drawn = dbn.RBMSynthesizer(**FIXED).fit(rows).sample(1000)["called"]
    assert drawn.dtype == rows["called"].dtype
    assert (drawn.dt.hour.between(9, 16) & (drawn.dt.weekday < 5)).mean() > 0.97


def bills(rng, n_rows=600):
    rows = pd.DataFrame({"price": rng.lognormal(2, 0.6, n_rows).round(2)})
    rows["count"], rows["tip"] = rng.integers(1, 9, n_rows), rng.exponential(3, n_rows).round(1)
    rows["net"] = (rows["price"] * rows["count"]).round(2)
    rows["paid"] = (rows["net"] + rows["tip"] - (off := rng.integers(3, size=n_rows))).round(2)
    return rows.assign(off=off, age=rng.integers(18, 80, n_rows))


def test_synthetic_totals_and_products_are_exact(rng, tmp_path):
    rows = bills(rng)
    dbn.save(dbn.RBMSynthesizer(random_state=0, n_jobs=1).fit(rows), tmp_path / "model.dbn")
    model = dbn.load(tmp_path / "model.dbn")
    assert model.sample(3000)["paid"].mean() == pytest.approx(rows["paid"].mean(), rel=0.1)
    for drawn in (model.sample(1000), model.sample(200, clamp={"tip": 2.0})):
        np.testing.assert_allclose(drawn["net"], drawn["price"] * drawn["count"], atol=0.011)
        total = drawn["net"] + drawn["tip"] - drawn["off"]
        np.testing.assert_allclose(drawn["paid"], total, atol=0.011)


def test_synthetic_shares_add_up_even_if_one_is_given(rng):
    rows = pd.DataFrame(rng.multinomial(100, rng.dirichlet([2, 3, 5], 500)), columns=list("abc"))
    model = dbn.RBMSynthesizer(random_state=0, n_jobs=1).fit(rows)
    for clamp in (None, {"a": 20}, {"c": 40}):
        drawn = model.sample(300, clamp=clamp, random_state=0)
        assert (drawn.sum(axis=1) == 100).all()
        assert drawn.min(axis=None) >= 0


@pytest.mark.parametrize("kind", ["level", "skewed"])
def test_completions_keep_the_slope_of_a_column_that_is_drawn_from_bins(kind, rng):
    x = rng.normal(size=1500)
    y = x + rng.logistic(size=1500) > 0 if kind == "level" else x / 2 + rng.exponential(size=1500)
    rows = pd.DataFrame({"x": x, "y": pd.Categorical(y) if kind == "level" else y})
    rows["y"] = rows["y"].mask(x + rng.logistic(size=1500) > 0)
    completions = dbn.RBMImputer(random_state=0, n_jobs=1).fit(rows).sample(rows, 8, random_state=0)
    slopes = [np.polyfit(x, each["y"].astype(float), 1)[0] for each in completions]
    assert np.mean(slopes) == pytest.approx(np.polyfit(x, y, 1)[0], rel=0.15)


def test_new_rows_that_lack_a_column_get_it_from_the_fitted_relation(rng):
    X = rng.normal(size=(600, 1)) + rng.normal(0, 0.1, (600, 2))
    imputer = dbn.RBMImputer(random_state=0, n_jobs=1).fit(X[:300])
    (completion,) = imputer.sample(X[300:] * [1, np.nan], 1, random_state=0)
    assert np.std(completion[:, 1] - X[300:, 1]) < 0.3


@pytest.mark.parametrize("sign", [1, -1])
def test_draws_of_a_censored_column_keep_its_slope_where_it_is_mostly_missing(sign, rng):
    surplus_zeros = []
    for _ in range(4):  # one table's surplus varies by 0.007
        need = rng.normal(size=3000)
        spent = sign * np.maximum(0, 20 * need + rng.normal(-7, 20, 3000))
        is_missing = rng.random(3000) < 1 / (1 + np.exp(0.8 - 1.5 * need))
        X = pd.DataFrame({"need": need, "spent": np.where(is_missing, np.nan, spent)})
        drawn = np.array([each["spent"] for each in dbn.RBMImputer(**FIXED).fit(X).sample(X, 4)])
        slope, true_slope = (np.polyfit(need, each, 1)[0] for each in (drawn.mean(axis=0), spent))
        assert slope == pytest.approx(true_slope, rel=0.2)
        surplus_zeros.append(np.mean(drawn == 0) - np.mean(spent == 0))
    assert abs(np.mean(surplus_zeros)) < 0.02


def test_draws_of_a_column_with_many_zeros_keep_to_an_exact_sum(rng):
    pay, bonus = rng.normal(50, 10, 1500), np.maximum(0, rng.normal(0, 10, 1500))
    X = pd.DataFrame({"pay": pay, "bonus": bonus, "total": pay + bonus})
    X.loc[:299, "bonus"] = np.nan
    (drawn,) = dbn.RBMImputer(**FIXED).fit(X).sample(X, 1)
    assert np.abs(drawn["bonus"] - bonus)[:300].mean() < 0.5
