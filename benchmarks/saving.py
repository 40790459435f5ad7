"""Time `save` and `load` for models of 200 members on 200 rows."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

import rase_plugins as rase

KERNELS = ["lda", "qda", "knn", "scaled_knn"]
CASES = [(KERNELS, 200), (KERNELS, 20_000), ("xgboost", 200), ("svm", 200), ("random_forest", 200)]


def cpu_seconds(function, *args):
    times = []
    for _ in range(2):  # the first call pays for imports
        start = process_time()
        function(*args)
        times.append(process_time() - start)
    return min(times)


print("| learner | p | save, ms | load, ms | MB |\n|---|---|---|---|---|")
for learner, n_features in CASES:
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, n_features))).add_prefix("gene ")
    model = rase.RaSEClassifier(
        learner,
        criterion=rase.criteria.Training(),
        n_estimators=200,
        n_candidates=1,  # the search does not change the size of the model
        n_iter=2 if learner is KERNELS else 0,
        oob_score=learner is KERNELS,
        tracking=False,
        random_state=0,
    ).fit(X, X["gene 0"] > 0)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.skops")
        save, load = cpu_seconds(rase.save, model, path), cpu_seconds(rase.load, path)
        size = path.stat().st_size / 1e6
    name = ", ".join(model.zeta_)
    print(f"| {name} | {n_features:,} | {1e3 * save:.0f} | {1e3 * load:.0f} | {size:.1f} |")
