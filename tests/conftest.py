import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests of tracking turn it back on.
os.environ["RASE_TRACKING"] = "false"
# The tests already run side by side, so further threads would spend their time waiting.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.register_profile("few", settings.get_profile("quick"), max_examples=6)
settings.load_profile("quick")


@pytest.fixture
def two_classes():
    """120 training and 400 test rows of 12 positive columns, of which 0 and 1 matter."""
    rng = np.random.default_rng(0)
    y = rng.permutation(520) % 2
    X = rng.normal(10, 1, (520, 12))
    X[:, :2] += 2.0 * y[:, None]
    return X[:120], y[:120], X[120:], y[120:]


@pytest.fixture
def quick():
    """Settings that make a fit take milliseconds."""
    return {"n_estimators": 15, "n_candidates": 20, "n_iter": 1, "random_state": 0}
