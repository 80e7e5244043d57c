import datetime
import pickle
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from harness import ROOT
from matplotlib import pyplot
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbn
from dbn._io.model_file import pack, unpack

KINDS = [dbn.RBMSynthesizer, dbn.RBMImputer, dbn.RBMOutlierDetector]


def fitted(kind, X, **settings):
    return kind(random_state=0, n_jobs=1, **settings).fit(X)


def orders(n_rows, seed=0):
    """Skew, a spike, whole numbers, missing values with a cause, and columns that others fix."""
    rng = np.random.default_rng(seed)
    city, member = rng.integers(12, size=n_rows), rng.random(n_rows) < 0.4
    price = np.exp(rng.normal(3 + member, 0.5)).round(2)
    return pd.DataFrame(
        {
            "city": [f"city {n}" for n in city],
            "region": pd.Categorical.from_codes(city % 3, ["north", "south", "west"]),
            "member": member,
            "price": price,
            "tax": (0.2 * price).round(2),
            "refund": np.where(rng.random(n_rows) < 0.7, 0, rng.exponential(9, n_rows).round(1)),
            "items": 1 + rng.poisson(1 + 2 * member),
            "points": np.where(member, rng.gamma(2, 50, n_rows), np.nan),
        }
    )


def of_every_dtype(n_rows=60):
    rng = np.random.default_rng(0)
    n = rng.integers(5, size=n_rows)
    days = pd.Series(
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D")
    )
    return pd.DataFrame(
        {
            "int8": n.astype("i1"),
            "Int64": pd.array(n * 7, "Int64"),
            "serial": pd.array(2**62 + rng.integers(999, size=n_rows), "Int64"),
            "float32": rng.normal(size=n_rows).astype("f4"),
            "boolean": pd.array(n > 1, "boolean"),
            "string": pd.array(list("abcde"), "string")[n],
            "object": pd.Series(np.array(list("vwxyz"))[n], dtype=object),
            "ordered": pd.Categorical.from_codes(
                n % 3, ["lo", "mid", "hi", "unused"], ordered=True
            ),
            "interval": pd.cut(n, 2),
            "day": days,
            "zoned": days.dt.tz_localize("Europe/Paris"),
            "date": days.dt.date.where(n == 0, datetime.date(2020, 1, 1)),
            "duration": pd.to_timedelta(n, "h"),
            "arrow": pd.array(n / 2, "float64[pyarrow]"),
            "constant": 3.5,
        }
    )


def hide(X, fraction=0.2):
    return X.mask(np.random.default_rng(1).random(X.shape) < fraction)


@pytest.fixture(scope="module")
def synthesizer():
    return fitted(dbn.RBMSynthesizer, orders(1500))


@parametrize_with_checks([kind(n_components=4, effort=0.02, n_jobs=1) for kind in KINDS])
def test_check_estimator(estimator, check):
    check(estimator)


def test_drawn_rows_keep_bounds_spikes_missing_values_and_fixed_relations(synthesizer):
    real, drawn = orders(1500), synthesizer.sample(3000, random_state=0)
    assert drawn.dtypes.equals(real.dtypes)
    assert drawn["price"].between(real["price"].min(), real["price"].max()).all()
    assert (drawn["price"] == drawn["price"].round(2)).all()
    assert (drawn["refund"] == 0).mean() == pytest.approx(0.7, abs=0.04)
    assert (drawn["points"].isna() != drawn["member"]).mean() > 0.99
    assert set(zip(drawn["city"], drawn["region"], strict=True)) == set(
        zip(real["city"], real["region"], strict=True)
    )
    assert (drawn["tax"] - 0.2 * drawn["price"]).abs().max() < 0.02
    assert drawn["points"].dropna().isin(real["points"]).mean() < 0.05


def test_drawn_rows_are_hard_to_tell_from_new_ones(synthesizer):
    real, drawn = orders(700, seed=1), synthesizer.sample(700, random_state=0)
    shuffled = real.apply(lambda cells: cells.sample(frac=1, random_state=len(cells.name)).array)

    def auc(other):
        X, y = pd.get_dummies(pd.concat([real, other])).fillna(-1), np.repeat([0, 1], 700)
        judge = ExtraTreesClassifier(20, min_samples_leaf=3, random_state=0)
        return cross_val_score(judge, X, y, cv=2, scoring="roc_auc").mean()

    assert auc(drawn) < 0.58 < 0.8 < auc(shuffled)


@pytest.mark.parametrize("n_rows", [60, 400])
def test_a_small_table_is_not_copied(n_rows):
    rng = np.random.default_rng(0)
    X, held_out = np.split(
        rng.normal(size=(n_rows + 500, 12)) @ rng.normal(size=(12, 12)), [n_rows]
    )
    search, drawn = (
        NearestNeighbors(n_neighbors=1).fit(X),
        fitted(dbn.RBMSynthesizer, X).sample(500),
    )
    near, usual = (np.median(search.kneighbors(rows)[0]) for rows in (drawn, held_out))
    assert near > 0.97 * usual


def test_given_values_stay_and_steer_the_rest(synthesizer):
    members = synthesizer.sample(500, clamp={"member": True}, random_state=0)
    assert members["member"].all()
    assert members["items"].mean() == pytest.approx(4, abs=0.4)
    # Here the given column is the one that another fixes.
    west = synthesizer.sample(300, clamp={"region": "west", "tax": 3.0}, random_state=0)
    assert set(west["city"]) == {"city 2", "city 5", "city 8", "city 11"}
    assert (west["price"] - 15).abs().max() < 0.5
    assert west["member"].mean() < 0.1  # truly 0.03, against 0.4 at any price
    rows = synthesizer.sample(clamp=pd.DataFrame({"items": [2, np.nan], "city": [None, "city 1"]}))
    assert (rows["items"][0], rows["region"][1], len(rows)) == (2, "south", 2)


@pytest.mark.parametrize(
    ("clamp", "message"),
    [
        ({"town": "a"}, "none of that name"),
        ({"city": "Atlantis"}, "not seen in training"),
        ({"items": 2.5}, "between its whole steps"),
        ({"items": [1, 2]}, "one value for each"),
        ({"price": "dear"}, "should hold numbers"),
        (pd.DataFrame({"items": [1, 2]}), "clamp has 2 rows"),
    ],
)
def test_a_bad_clamp_is_refused(synthesizer, clamp, message):
    with pytest.raises(ValueError, match=message):
        synthesizer.sample(3, clamp=clamp)


def test_the_synthesizer_warns_of_what_it_cannot_do(synthesizer):
    with pytest.warns(UserWarning, match="outside its range"):
        synthesizer.sample(clamp={"price": 1e6})
    with pytest.warns(UserWarning, match="'name' seems to identify rows or people"):
        fitted(dbn.RBMSynthesizer, pd.DataFrame({"name": list(map(str, range(80)))}), effort=0.1)


def test_every_dtype_comes_back():
    X = of_every_dtype()
    incomplete = hide(X.drop(columns="int8")).set_axis(np.arange(60)[::-1] // 2)
    drawn = fitted(dbn.RBMSynthesizer, X, effort=0.1).sample(200)
    assert drawn.dtypes.equals(X.dtypes)
    assert drawn["serial"].between(X["serial"].min(), X["serial"].max()).all()
    assert drawn["serial"].nunique() > 40
    assert (drawn["day"] == drawn["day"].dt.normalize()).all()
    assert fitted(dbn.RBMSynthesizer, incomplete, effort=0.1).sample(200).isna().any().all()
    imputer = fitted(dbn.RBMImputer, incomplete, effort=0.1)
    for filled in (imputer.transform(incomplete), *imputer.sample(incomplete, 1)):
        assert filled.notna().all(axis=None)
        pd.testing.assert_frame_equal(
            filled.mask(incomplete.isna().to_numpy()), incomplete.mask(incomplete.isna().to_numpy())
        )


def test_the_imputer_follows_a_linear_relation_as_the_true_one_does():
    rng = np.random.default_rng(0)
    a, b, other, noise = rng.normal(size=(4, 900))
    X = np.c_[1e9 + 2 * a - b + 0.01 * noise, a, b, other]
    X[800:] *= [0, 3, 3, 1]  # beyond the training rows
    X[800:, 0] = 1e9 + 2 * X[800:, 1] - X[800:, 2] + 0.01 * noise[800:]
    imputer, incomplete = (
        fitted(dbn.RBMImputer, hide(pd.DataFrame(X[:600])).to_numpy()),
        X[600:].copy(),
    )
    incomplete[:, 0] = np.nan
    assert (imputer.transform(incomplete) - X[600:])[:, 0].std() < 0.0115
    incomplete[:, 1] = np.nan
    (drawn,) = imputer.sample(incomplete[:200], 1)
    assert (drawn[:, 0] - 1e9 - 2 * drawn[:, 1] + drawn[:, 2]).std() < 0.02


def test_the_imputer_follows_a_curve_and_its_intervals_are_honest():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 2400)
    X = pd.DataFrame(
        {"x": x, "y": x**2 + rng.normal(0, 0.5, 2400), "side": np.where(abs(x) > 1, "out", "in")}
    )
    imputer, truth = fitted(dbn.RBMImputer, X[:2000]), X[2000:]
    incomplete = truth.assign(y=np.nan, side=None)
    filled = imputer.transform(incomplete)
    assert (filled["y"] - truth["y"]).std() < 0.62  # a line leaves 1.3
    assert (filled["side"] == truth["side"]).mean() > 0.9
    draws = np.array([each["y"] for each in imputer.sample(incomplete, 19, random_state=0)])
    assert 0.85 < truth["y"].between(draws.min(axis=0), draws.max(axis=0)).mean() < 0.95


def test_a_new_level_is_kept_by_the_imputer_and_unusual_to_the_detector():
    X = orders(300)
    new = X[:5].assign(city="Atlantis", items=np.nan)
    filled = fitted(dbn.RBMImputer, X, effort=0.2).transform(new)
    assert (filled["city"] == "Atlantis").all()
    assert (filled["items"] >= 1).all()
    gains = fitted(dbn.RBMOutlierDetector, X, effort=0.5).explain(new)
    assert (gains["city"] > 5).all()
    assert (gains["items"] == 0).all()


def test_a_cluster_of_outliers_in_training_is_still_found_and_a_typo_hides_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1)) + rng.normal(0, 0.2, (1000, 5))
    X[:100] = 4 + rng.normal(0, 0.1, (100, 5))
    X[100, 0], X[101, 2] = 1e12, X[101, 2] + 2
    detector = fitted(dbn.RBMOutlierDetector, X)
    assert roc_auc_score(np.arange(1000) < 102, -detector.score_samples(X)) > 0.97
    assert (detector.predict(X[100:102]) == -1).all()
    assert (detector.predict(X[:100]) == -1).all()
    assert (detector.predict(X[102:]) == -1).mean() < 0.1
    assert detector.explain(X[100:102]).argmax(axis=1).tolist() == [0, 2]


def answer(model, X):
    if isinstance(model, dbn.RBMOutlierDetector):
        return model.explain(X).assign(score=model.decision_function(X))
    return model.sample(X, 1)[0] if isinstance(model, dbn.RBMImputer) else model.sample(50)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("X", [hide(of_every_dtype()), orders(300)], ids=["dtypes", "nested"])
def test_a_saved_model_answers_alike(kind, X, tmp_path):
    model = fitted(kind, X, effort=0.1)
    answer(model, X)  # which moves its sequence of draws on
    dbn.save(model, tmp_path / "model.dbn")
    twins = dbn.load(tmp_path / "model.dbn"), pickle.loads(pickle.dumps(model))
    expected = answer(model, X)
    for twin in twins:
        assert twin.get_params() == model.get_params()
        pd.testing.assert_frame_equal(answer(twin, X), expected, check_exact=True)


def test_a_damaged_file_is_refused(synthesizer, tmp_path):
    dbn.save(synthesizer, path := tmp_path / "model.dbn")
    (description, arrays), contents = unpack(path), path.read_bytes()
    path.write_bytes(contents[:-1] + bytes([contents[-1] ^ 1]))
    with pytest.raises(ValueError, match="checksum"):
        dbn.load(path)
    del description["fitted"]["columns"]
    path.write_bytes(pack(description, arrays))
    with pytest.raises(ValueError, match="description is damaged"):
        dbn.load(path)


@pytest.mark.filterwarnings("ignore:.*too few people")
@pytest.mark.parametrize("kind", KINDS)
def test_plain_and_degenerate_tables(kind):
    text = pd.DataFrame({"a": list("xyxyz") * 8, "b": [None, *"pqp", "q"] * 8})
    for X in (text, text[1:2], pl.from_pandas(text), text.to_numpy(), np.ones((9, 2)), [[1, "a"]]):
        if kind is dbn.RBMSynthesizer and len(X) == 1:
            with pytest.raises(ValueError, match="too few to hide"):
                fitted(kind, X)
            continue
        model = fitted(kind, X, effort=0.1)
        if kind is dbn.RBMOutlierDetector:
            assert np.isfinite(model.score_samples(X)).all()
        else:
            result = model.transform(X) if kind is dbn.RBMImputer else model.sample(3)
            assert set(np.asarray(result)[:, 0]) <= set(np.asarray(X, object)[:, 0])


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_is_refused(kind):
    with pytest.raises(ValueError, match="'a' holds infinity"):
        fitted(kind, pd.DataFrame({"a": [1, np.inf]}))
    with pytest.raises(ValueError, match="effort must be"):
        fitted(kind, np.eye(3), effort=0)
    if kind is dbn.RBMImputer:
        with pytest.raises(ValueError, match="'b' is empty"):
            fitted(kind, pd.DataFrame({"a": [1, 2], "b": np.nan}))
    if kind is not dbn.RBMSynthesizer:
        X = pd.DataFrame(np.eye(3), columns=["a", 1, 2])
        with pytest.raises(ValueError, match="same order"):
            answer(fitted(kind, X), X.iloc[:, ::-1])


@pytest.mark.parametrize("name", ["synthetic_rows", "table_gaps", "odd_rows"])
def test_the_examples_draw_their_pictures(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert pyplot.imread(f"{name}.png").std() > 0
    pyplot.close("all")


def test_a_filled_integer_stays_within_its_dtype():
    X = pd.DataFrame({"small": pd.array([*range(250), None], "UInt8"), "x": [*range(250), 400]})
    assert fitted(dbn.RBMImputer, X, effort=0.1).transform(X)["small"].iloc[-1] == 255
