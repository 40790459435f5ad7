"""
A fast learner of your own
==========================

A learner can fit a whole batch of subspaces at once, in plain NumPy. This one is diagonal LDA,
which is additive over features: each column is fitted once, and a subspace is a sum. The data are
simulated, and x0, x1 and x4 matter.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax

import rase_plugins as rase


def class_moments(data):
    """Return each class's prior and means, and the pooled variances."""
    membership = (data.y == np.arange(data.n_classes)[:, None]) * data.weights
    # A fold may lack a class, and a column may be constant on it.
    means = membership @ data.X / np.maximum(data.class_weights, 1e-12)[:, None]
    variances = data.weights @ (data.X - means[data.y]) ** 2 / data.n_samples
    return data.class_weights / data.n_samples, means, variances + 1e-9 * data.scale**2


@dataclass
class DiagonalModels:
    holds: np.ndarray  # (subspaces, features), 1 where the subspace holds the feature
    prior: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def predict_proba(self, X):
        by_feature = (X[:, None] - self.means) ** 2 / self.variances  # (rows, classes, features)
        distances = np.tensordot(self.holds, by_feature, (1, 2))  # (subspaces, rows, classes)
        with np.errstate(divide="ignore"):
            return softmax(np.log(self.prior) - distances / 2, axis=2)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=2)


class DiagonalLDA(rase.Learner):
    name = "diagonal_lda"
    default_criterion = "bic"
    has_probabilities = True

    def fit_batch(self, data, batch):
        holds = np.zeros((len(batch), data.n_features))
        for row, subspace in zip(holds, batch, strict=True):
            row[subspace] = 1
        return DiagonalModels(holds, *data.memo(class_moments))

    def n_parameters(self, data, batch):
        return (data.n_classes - 1) * batch.sizes


rase.testing.check_learner(DiagonalLDA())

X, y, signals = rase.datasets.make_sparse_lda(1200, n_features=100, random_state=0)
model = rase.RaSEClassifier(
    DiagonalLDA(), n_estimators=50, n_candidates=200, n_iter=1, random_state=0
).fit(X[:200], y[:200])
print(f"test error: {1 - model.score(X[200:], y[200:]):.1%}")
print("signals:", signals, "most chosen:", np.argsort(-model.eta_)[:3])

rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=10)
plt.show()
