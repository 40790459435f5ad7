"""
Fitting on a Dask cluster
=========================

The search runs on two local workers, with a criterion that only this script defines, and gives the
same model as a serial fit. It needs the ``dask`` extra. For a cluster of several machines, give
``Client`` the scheduler's address.
"""

import joblib
import matplotlib.pyplot as plt
import numpy as np
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.datasets import make_classification

import rase_plugins as rase


def worst_class_error(candidates):
    wrong = candidates.out_of_fold(cv=5) != candidates.y
    by_class = [wrong[:, candidates.y == k].mean(axis=1) for k in range(candidates.n_classes)]
    return np.max(by_class, axis=0)


if __name__ == "__main__":
    rase.register_criterion("worst_class", worst_class_error)
    X, y = make_classification(200, 500, n_informative=5, shuffle=False, random_state=0)
    model = rase.RaSEClassifier(
        "lda", criterion="worst_class", n_estimators=40, n_candidates=100, n_iter=1, random_state=0
    )

    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # health checks, any free port
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        model.fit(X, y)

    print(model.ranking_table().head())
    print("Same as a serial fit:", np.array_equal(model.eta_, clone(model).fit(X, y).eta_))
    rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=10)
    plt.show()
