"""
A classifier of your own
========================

Any scikit-learn classifier can be the learner, and it needs only ``fit`` and ``predict``. This one
predicts the class whose median is nearest. The data are simulated, and x0, x1 and x4 matter.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import rase_plugins as rase


class NearestMedian(ClassifierMixin, BaseEstimator):
    """Predict the class whose median is nearest in L1 distance, which outliers hardly move."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.medians_ = np.array([np.median(X[y == k], axis=0) for k in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[np.abs(X[:, None] - self.medians_).sum(axis=2).argmin(axis=1)]


rase.register_learner("median", NearestMedian())
rase.testing.check_learner("median")

X, y, signals = rase.datasets.make_sparse_lda(1200, n_features=50, random_state=0)
model = rase.RaSEClassifier(
    "median", criterion="cv", n_estimators=20, n_candidates=15, n_iter=1, random_state=0
).fit(X[:200], y[:200])
print(f"test error: {1 - model.score(X[200:], y[200:]):.1%}")
print("signals:", signals, "most chosen:", np.argsort(-model.eta_)[:3])

rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=10)
plt.show()
