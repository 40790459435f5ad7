"""
A criterion of your own
=======================

A criterion is a function that scores subspaces. This one adds the price of measuring the features
to the error, so that the search avoids x0, which is informative but expensive. The data are
simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

import rase_plugins as rase

X, y, _ = rase.datasets.make_sparse_lda(1200, n_features=50, random_state=0)
prices = np.ones(X.shape[1])
prices[0] = 20  # the best feature is an expensive assay


def error_and_price(c):
    wrong = c.out_of_fold(cv=5) != c.y  # (candidates, rows)
    features = c.batch.features  # (candidates, D), padded with -1
    price = np.where(features >= 0, prices[features], 0).sum(axis=1)
    return np.average(wrong, axis=1, weights=c.weights) + 0.005 * price


rase.register_criterion("priced", error_and_price)
rase.testing.check_criterion("priced", X[:200], y[:200])

_, axes = plt.subplots(1, 2, figsize=(8, 3), sharex=True, layout="constrained")
for criterion, ax in zip(("cv", "priced"), axes, strict=True):
    model = rase.RaSEClassifier(
        "lda", criterion=criterion, n_estimators=50, n_candidates=100, n_iter=1, random_state=0
    ).fit(X[:200], y[:200])
    error = 1 - model.score(X[200:], y[200:])
    print(f"{criterion}: test error {error:.1%}, {model.eta_[0]:.0%} of members use the assay")
    rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=6, ax=ax)
    ax.set_title(f"criterion={criterion!r}")
plt.show()
