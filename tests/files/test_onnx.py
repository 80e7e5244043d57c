import json

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import KINDS, blobs, mixed_table, small
from oracles import UNITS

import dbn


def run(model, X, folder, **options):
    dbn.export_onnx(model, folder / "model.onnx", **options)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    if hasattr(X, "columns"):
        X, levels = X.copy(), json.loads(session.get_modelmeta().custom_metadata_map["levels"])
        for column, values in levels.items():
            X.isetitem(int(column), X.iloc[:, int(column)].map(values.index, na_action="ignore"))
    return session.run(None, {"X": np.asarray(X, np.float32)})


@pytest.mark.parametrize("missing", ["error", "marginalize"])
def test_classifier_on_a_mixed_table(tmp_path, rng, missing):
    X, y = mixed_table()
    X = X.astype({"length": "f4", "income": "f4"})
    X = X.mask(rng.random(X.shape) < 0.1) if missing == "marginalize" else X
    model = dbn.DBNClassifier(missing=missing, n_epochs=10, random_state=0).fit(X, y)
    chances, labels = run(model, X, tmp_path)
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-5, rtol=0)
    np.testing.assert_array_equal(labels, model.predict(X))


def test_classifier_on_raw_pixels(tmp_path, digits):
    model = dbn.DBNClassifier(hidden="bernoulli", n_epochs=10, random_state=0).fit(*digits)
    chances, labels = run(model, digits[0], tmp_path)
    np.testing.assert_allclose(chances, model.predict_proba(digits[0]), atol=1e-5, rtol=0)
    np.testing.assert_array_equal(labels, model.predict(digits[0]))


def test_regressor(tmp_path):
    X = blobs()[0].astype("f4")
    model = small(dbn.DBNRegressor).fit(X, X[:, :2] * 1000 + 1e6)
    np.testing.assert_allclose(run(model, X, tmp_path)[0], model.predict(X), atol=0.01, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", UNITS)
def test_transform(tmp_path, kind, unit):
    X, y = blobs()
    model = small(kind, hidden=unit if kind is dbn.RBM else [unit, "bernoulli"]).fit(X, y)
    found = run(model, X, tmp_path, transform=True)[0]
    np.testing.assert_allclose(found, model.transform(X), atol=1e-5, rtol=1e-5)
