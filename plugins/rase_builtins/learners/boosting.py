"""XGBoost, through its native API, which costs less per fit than its scikit-learn wrapper."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rase_builtins.learners.one_by_one import EstimatorLearner
from rase_core.arrays import Array
from rase_core.protocols.data import Data
from rase_core.protocols.storable import Storable


@dataclass(eq=False)
class BoostedClassifier(Storable):
    """A booster that predicts class probabilities."""

    booster: Any

    def predict_proba(self, X: Array) -> Array:
        """Return probabilities of shape (m, K)."""
        values = self.booster.inplace_predict(X, validate_features=False).astype(float)
        return np.column_stack([1 - values, values]) if values.ndim == 1 else values

    def predict(self, X: Array) -> Array:
        """Return the likeliest classes."""
        return self.predict_proba(X).argmax(axis=1)


@dataclass(eq=False)
class BoostedRegressor(Storable):
    """A booster that predicts a response."""

    booster: Any

    def predict(self, X: Array) -> Array:
        """Return the responses."""
        return self.booster.inplace_predict(X, validate_features=False)


class XGBoost(EstimatorLearner):
    """Gradient-boosted trees, few and shallow to suit a few columns. It accepts NaN.

    Parameters
    ----------
    n_estimators : int, default=20
        The number of boosting rounds.
    max_depth : int, default=3
        The depth of each tree.
    learning_rate : float, default=0.3
        The step size.
    params : dict, optional
        Further parameters of ``xgboost.train``.
    """

    name = "xgboost"
    tasks = ("classification", "regression")
    accepts_nan = True
    has_probabilities = True

    def __init__(
        self,
        n_estimators: int = 20,
        max_depth: int = 3,
        learning_rate: float = 0.3,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.params = params

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Train a booster."""
        import xgboost  # slow to import, and most fits never need it

        params: dict[str, Any] = {"objective": "binary:logistic"}
        if data.n_classes > 2:
            params = {"objective": "multi:softprob", "num_class": data.n_classes}
        elif not data.n_classes:
            params = {"objective": "reg:squarederror"}
        params |= {"max_depth": self.max_depth, "eta": self.learning_rate}
        params |= {"max_bin": 32, "nthread": 1, "seed": 0, **(self.params or {})}

        def fit(X: Array) -> Any:
            matrix = xgboost.DMatrix(X, data.y, weight=data.weights, nthread=1)
            booster = xgboost.train(params, matrix, self.n_estimators, verbose_eval=False)
            return BoostedClassifier(booster) if data.n_classes else BoostedRegressor(booster)

        return fit
