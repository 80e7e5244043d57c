import os

import numpy as np
import pytest
from harness import BUILT
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits

import dbncore

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=[pytest.param(path, marks=pytest.mark.each_path) for path in BUILT])
def simd_path(request):
    before = dbncore.PATH
    dbncore.use_path(request.param)
    yield request.param
    dbncore.use_path(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture
def real_data():
    if not os.environ.get("DBN_DATA"):
        pytest.skip("DBN_DATA is not set")
