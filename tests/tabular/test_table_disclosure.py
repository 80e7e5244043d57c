"""What the models of a table keep of its rows, and that their files keep it whole."""

import datetime
import decimal
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dbn
from dbncore import statistics

KINDS = [dbn.RBMSynthesizer, dbn.RBMImputer, dbn.RBMOutlierDetector]
pytestmark = pytest.mark.filterwarnings("ignore:X's column .* neither learned nor kept")


def fitted(kind, X, effort=0.05, **settings):
    return kind(effort=effort, random_state=0, n_jobs=1, **settings).fit(X)


def stored(model, folder):
    dbn.save(model, folder / "model.dbn")
    return (folder / "model.dbn").read_bytes() + pickle.dumps(model)


def forms(value):
    """Return the bytes that a value might be stored as."""
    if isinstance(value, str):
        return [value.encode()]
    if isinstance(value, pd.Timestamp):
        ticks = [value.value // 10**n for n in (0, 3, 6, 9)]
        return [str(value.date()).encode(), *(form for n in ticks for form in forms(n))]
    whole = [np.int64(value).tobytes()] * (value == int(value))
    return [str(value).encode(), np.float32(value).tobytes(), np.float64(value).tobytes(), *whole]


def days(numbers):
    return pd.Timestamp("1950-01-01") + pd.to_timedelta(numbers, "D")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "marker",
    [
        ("zz-marker", 987654.321, 987654321, "2199-06-05 04:03:02"),
        ("aa-marker", -987654.321, -987654321, "1801-06-05 04:03:02"),
        ("dd-marker", 1030.4567, 5_012_345, "1977-06-05 04:03:02"),
    ],
    ids=["greatest", "least", "median"],
)
def test_a_value_of_one_row_is_neither_stored_nor_drawn(kind, marker, tmp_path):
    rng, (text, number, count, time) = np.random.default_rng(0), marker
    time, middle = pd.Timestamp(time), np.r_[0, rng.permutation(np.r_[-200:0, 1:201])]
    pay = (1030 + middle * np.where(middle > 0, middle / 9, 1)).round(1)
    job = [text, *rng.choice(["clerk", "driver", "nurse"], 400)]
    X = pd.DataFrame(
        {
            "job": job,
            "category": pd.Categorical(job),
            "ordered": pd.Categorical(job, ordered=True),
            "unused": pd.Categorical(job[1:] + job[-1:], sorted(set(job))),
            "dictionary": pd.arrays.ArrowExtensionArray(pa.array(job).dictionary_encode()),
            "pay": np.r_[number, pay[1:]],
            "double": np.r_[number, pay[1:]] * 2,
            "steps": np.r_[number, rng.choice([1000, 1100], 400)],
            "count": np.r_[count, 5_000_000 + 20_001 * middle[1:]],
            "day": [time, *days(10_000 + 30 * middle[1:])],
        }
    )
    X.attrs["note"] = text
    model = fitted(kind, X)
    contents = stored(model, tmp_path)
    for value in (text, number, 2 * number, count, time):
        assert not [form for form in forms(value) if form in contents]
    if kind is dbn.RBMSynthesizer:
        drawn = model.sample(3000, random_state=0)
    elif kind is dbn.RBMImputer:
        (drawn,) = model.sample(X.reindex(np.full(3000, -1)), 1, random_state=0)
    else:
        return
    assert (
        not (drawn.astype(object) == X.astype(object).iloc[0]).drop(columns="unused").any(axis=None)
    )


def test_drawn_numbers_stay_five_people_inside_the_extremes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"user": np.r_[np.zeros(50, int), 1:251], "wealth": rng.lognormal(0, 2, 300)})
    X.loc[:49, "wealth"] += 1e6
    drawn, own = fitted(dbn.RBMSynthesizer, X).sample(3000)["wealth"], X.groupby("user")["wealth"]
    assert drawn.between(own.min().nsmallest(5).max(), own.max().nlargest(5).min()).all()
    assert not drawn.isin(X["wealth"]).any()


def test_smoothing_keeps_common_numbers_and_the_order_and_no_other_number():
    rng = np.random.default_rng(0)
    cells = np.r_[np.zeros(50), np.full(9, -999), 100:200, rng.normal(size=200), 1e9, np.nan]
    smoothed = statistics.smoothed(cells, statistics.people(np.empty((len(cells), 0)), 5))
    assert (smoothed[:59] == cells[:59]).all()
    assert not np.isin(smoothed[59:], cells).any()
    assert (np.diff(smoothed[np.argsort(cells)][:-1]) >= 0).all()
    assert np.isnan(smoothed[-1])


def visits(n_people, n_rows):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "born": days(rng.choice(20_000, n_people, replace=False)),
            "salary": rng.uniform(2e4, 9e4, n_people).round(2),
            "job": ["lighthouse keeper", *rng.choice(["clerk", "nurse"], n_people - 1)],
        }
    )
    return people.loc[people.index.repeat(n_rows)].assign(pulse=lambda X: rng.poisson(70, len(X)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_people", "n_rows"), [(150, 4), (30, 60)])
@pytest.mark.parametrize(
    ("label", "key", "dropped"),
    [
        ("who", lambda n: f"Ann Smith{n}", []),
        ("who", lambda n: 7001 + 3 * n % 151, []),
        ("who", lambda n: f"ann{n}@nowhere", ["born"]),
        ("who", lambda n: 10**8 + n**3 * 211, ["born"]),
        ("PatientID", lambda n: 7001 + n, ["born"]),
    ],
    ids=["name", "short number", "address", "long number", "named"],
)
def test_a_person_with_many_rows_counts_once(kind, n_people, n_rows, label, key, dropped, tmp_path):
    X = visits(n_people, n_rows).drop(columns=dropped)
    X[label] = X.index.map(key)
    model = fitted(kind, X)
    contents = stored(model, tmp_path)
    secrets = {*X["salary"], "lighthouse keeper", *X[label]}
    assert not [s for s in secrets if forms(s)[0 if isinstance(s, str) else 2] in contents]
    if kind is dbn.RBMSynthesizer:
        drawn = model.sample(1000, random_state=0)
        assert drawn.dtypes.equals(X.dtypes)
        assert drawn[label].is_unique
        assert not drawn[label].isin(X[label]).any()
        assert set(drawn["job"]) == {"clerk", "nurse"}
        for column in {"born", "salary"} - {*dropped}:
            assert drawn[column].isin(X[column]).mean() < 0.03


@pytest.mark.parametrize(
    "keys",
    [
        pd.Series(range(200)),
        pd.Series(range(200), dtype="int16"),
        pd.Series(range(200), dtype="float32"),
        pd.Series(range(200), dtype="uint32[pyarrow]"),
        pd.Series(2**62 + np.arange(200), dtype="Int64"),
        pd.Series([f"n{n}" for n in range(200)], dtype="string"),
        pd.Series([f"n{n}" for n in range(200)], dtype="category"),
        pd.Series([b"n%d" % n for n in range(200)], dtype="binary[pyarrow]"),
        pd.Series([uuid.UUID(int=n) for n in range(200)]),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_a_row_gets_a_made_up_key_of_its_dtype(keys, tmp_path):
    X = pd.DataFrame({"k": keys, "x": np.random.default_rng(0).normal(size=200)})
    with pytest.warns(UserWarning, match="'k' seems to identify"):
        dbn.save(fitted(dbn.RBMSynthesizer, X), tmp_path / "model.dbn")
    drawn = dbn.load(tmp_path / "model.dbn").sample(300)["k"]
    assert (drawn.dtype.name, drawn.nunique()) == (keys.dtype.name, 300)
    assert not set(drawn) & set(keys)


def test_what_cannot_be_protected_is_refused_by_name():
    for keys in (np.arange(100, dtype="i1"), pd.interval_range(0, 100)):
        with pytest.raises(ValueError, match=r"'k' identifies .* no room"):
            fitted(dbn.RBMSynthesizer, pd.DataFrame({"k": keys}))
    model = fitted(dbn.RBMSynthesizer, pd.DataFrame({"k": np.arange(50, dtype="i1")}))
    with pytest.raises(ValueError, match="'k' has room for 64"):
        model.sample(65)
    with pytest.raises(ValueError, match="clamp gives column 'k'"):
        model.sample(clamp={"k": 3})
    with pytest.raises(ValueError, match="from 4 people"):
        fitted(dbn.RBMSynthesizer, pd.DataFrame({"k": list("abcd") * 9}), identifiers=["k"])
    for wrong in ("k", ["j"]):
        with pytest.raises(ValueError, match="identifiers"):
            fitted(dbn.RBMImputer, pd.DataFrame({"k": [1, 2]}), identifiers=wrong)


def test_an_ordinary_category_with_many_levels_keeps_them_and_what_they_fix():
    rng = np.random.default_rng(0)
    town = np.r_[rng.integers(150, size=3000), 150:210]
    X = pd.DataFrame(
        {"town": [f"town {n}" for n in town], "region": town % 7, "height": np.sin(town).round(4)}
    )
    drawn = fitted(dbn.RBMSynthesizer, X, effort=0.3).sample(3000, random_state=0)
    assert set(drawn["town"]) == {f"town {n}" for n in range(150)}
    assert len(drawn.merge(X[["town", "region"]].drop_duplicates())) == 3000
    assert len(drawn.merge(X.drop_duplicates())) > 0.95 * 3000


def test_a_calendar_is_not_taken_for_birthdays():
    month = pd.Series(pd.date_range("2020", periods=12, freq="MS").repeat(20))
    X = pd.DataFrame({"month": month, "label": month.dt.strftime("%B"), "days": month.dt.day})
    assert len(fitted(dbn.RBMSynthesizer, X).sample(300).merge(X.drop_duplicates())) == 300


def test_one_person_among_many_single_rows_is_no_spike():
    X = visits(200, [150] + [1] * 199).drop(columns="born")
    X["k"] = 10**8 + (X.index + 99) % 200 * 3_141_593
    drawn = fitted(dbn.RBMSynthesizer, X).sample(1000)
    assert not (drawn == X.iloc[0])[["k", "salary", "job"]].any(axis=None)


def test_given_identifiers_are_the_only_ones():
    X = visits(40, 10).drop(columns="born")
    X = X.assign(tag=X.index.map("t{}".format), name=[f"dish {n % 9}" for n in range(400)])
    drawn = fitted(dbn.RBMSynthesizer, X, identifiers=["tag"]).sample(500)
    assert set(drawn["name"]) == set(X["name"])
    assert not drawn["tag"].isin(X["tag"]).any()
    assert "lighthouse keeper" not in set(drawn["job"])


def test_an_identifier_is_neither_filled_nor_unusual():
    X = visits(100, 1).assign(email=[None, *map(str, range(99))])
    X.loc[:9, "salary"] = np.nan
    filled = fitted(dbn.RBMImputer, X).transform(X)
    assert filled["email"].equals(X["email"])
    assert filled["salary"].notna().all()
    assert (fitted(dbn.RBMOutlierDetector, X).explain(X.assign(email="new"))["email"] == 0).all()


def test_a_column_that_few_rows_fill_is_drawn_empty(tmp_path):
    X = visits(100, 1).assign(note=None, fine=np.nan, seen=days(np.full(100, np.nan)))
    X.loc[0, ["note", "fine", "seen"]] = secrets = "secret", 1234.5678, days(4321)
    for kind in KINDS[::-1]:
        contents = stored(model := fitted(kind, X), tmp_path)
        assert not [form for value in secrets for form in forms(value) if form in contents]
    assert model.sample(500)[["note", "fine", "seen"]].isna().all(axis=None)


N = np.random.default_rng(0).permutation(np.arange(48) % 3)
TEXT, TIMES = np.array(["a", "b", "c"])[N].tolist(), days(N).to_pydatetime().tolist()
DATES, CLOCK = [t.date() for t in TIMES], [datetime.time(n) for n in N]
SPANS, CENTS = [t - TIMES[0] for t in TIMES], [decimal.Decimal(int(n)) / 4 for n in N]
WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
UNITS, ZONES = ("s", "ms", "us", "ns"), ("UTC", "Europe/Paris", "+05:30")
PANDAS = [
    *((N, name) for name in (*WHOLE, "float16", "float32", "float64", "Float32", "Float64")),
    *((N, name.title().replace("Ui", "UI")) for name in WHOLE),
    *((N > 0, name) for name in ("bool", "boolean", object, "category")),
    *((TEXT, name) for name in (str, object, "string[python]", "string[pyarrow]")),
    *((TIMES, f"M8[{unit}]") for unit in UNITS),
    *((SPANS, f"m8[{unit}]") for unit in UNITS),
    *((days(N).tz_localize("UTC").tz_convert(zone), None) for zone in ZONES),
    *((cells, object) for cells in (N, N / 3, TIMES, DATES, CLOCK, SPANS, CENTS)),
    *((cells, "category") for cells in (N, N / 3, TEXT, TIMES, DATES, SPANS, CENTS)),
    *((pd.array(N, name), "category") for name in ("Int8", "int8[pyarrow]")),
    ([text.encode() for text in TEXT], object),
    (N.astype("u8") + 2**63, None),
    (days(N).to_period("D"), None),
    (pd.cut(N, 3), None),
    (pd.arrays.IntervalArray.from_arrays(N, N + 0.5), None),
    (N, "Sparse[int]"),
    (N, "Sparse[float]"),
]
ARROW = [
    *(pa.array(N).cast(name) for name in (*WHOLE, "float16", "float32", "float64", "bool")),
    *(pa.array(TEXT).cast(name) for name in ("string", "large_string", "binary", "large_binary")),
    *(pa.array(TEXT).cast(kind) for kind in (pa.string_view(), pa.binary_view(), pa.binary(1))),
    *(pa.array(TIMES, pa.timestamp(unit, zone)) for unit in UNITS for zone in (None, ZONES[1])),
    *(pa.array(SPANS, pa.duration(unit)) for unit in UNITS),
    *(pa.array(DATES, kind) for kind in (pa.date32(), pa.date64())),
    *(pa.array(CLOCK, kind) for kind in (pa.time32("s"), pa.time64("us"), pa.time64("ns"))),
    *(pa.array(CENTS, kind(9, 2)) for kind in (pa.decimal128, pa.decimal256)),
    *(pa.array(cells).dictionary_encode() for cells in (TEXT, N, N / 3, DATES)),
    pa.array(TEXT, pa.dictionary(pa.int8(), pa.large_string(), ordered=True)),
]
POLARS = [
    *(pl.Series(N).cast(getattr(pl, name.title().replace("Ui", "UI"))) for name in WHOLE),
    *(pl.Series(N).cast(kind) for kind in (pl.Float32, pl.Float64, pl.Boolean)),
    *(pl.Series(TEXT).cast(kind) for kind in (pl.String, pl.Binary, pl.Categorical)),
    pl.Series(TEXT, dtype=pl.Enum(list("cbad"))),
    *(pl.Series(TIMES).cast(pl.Datetime(unit, "Europe/Paris")) for unit in UNITS[1:]),
    *map(pl.Series, (TIMES, DATES, CLOCK, SPANS, CENTS)),
]


def tables():
    """Yield each dtype's column in each library that has it, and again with missing cells."""
    for has_missing in (False, True):
        is_missing = (np.arange(48) < 6) & has_missing
        yield pd.concat(
            [pd.Series(own, dtype=dtype).mask(is_missing) for own, dtype in PANDAS],
            axis=1,
            ignore_index=True,
        )
        arrays = [
            pa.concat_arrays([pa.nulls(n := is_missing.sum(), own.type), own[n:]]) for own in ARROW
        ]
        yield pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, arrays))))
        yield pa.table(arrays, list(map(str, range(len(arrays)))))
        frame = pl.DataFrame({str(n): cells for n, cells in enumerate(POLARS)})
        yield frame.select(pl.when(pl.Series(~is_missing)).then(pl.all()))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("X", [*tables()], ids=lambda X: type(X).__module__.split(".")[0])
def test_a_model_of_every_dtype_is_loaded_whole(kind, X, tmp_path):
    def answer(model):
        if kind is dbn.RBMOutlierDetector:
            return pd.DataFrame(model.score_samples(X))
        return model.transform(X) if kind is dbn.RBMImputer else model.sample(40, random_state=0)

    dbn.save(model := fitted(kind, X, effort=0.01), tmp_path / "model.dbn")
    expected = answer(model)
    for twin in (dbn.load(tmp_path / "model.dbn"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(answer(twin), expected, check_exact=True)
    if kind is dbn.RBMSynthesizer and isinstance(X, pd.DataFrame):
        changed = X.dtypes[expected.dtypes != X.dtypes].map(str)
        assert all("Sparse" in name or "_view" in name for name in changed)


def test_what_a_file_cannot_hold_is_refused_when_saving(tmp_path):
    model = fitted(dbn.RBMOutlierDetector, pd.DataFrame({"odd": [(1, 2), (3, 4)] * 9}))
    with pytest.raises(ValueError, match=r"'odd' .* cannot hold"):
        dbn.save(model, tmp_path / "model.dbn")
    assert not list(tmp_path.iterdir())
