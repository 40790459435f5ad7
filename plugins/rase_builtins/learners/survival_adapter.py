"""scikit-survival's estimators as learners. That package is never imported."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.data import Data
from rase_core.protocols.storable import Storable


@dataclass(eq=False)
class StandardRisk(Storable):
    """A fitted estimator whose risks have mean 0 and variance 1 on its training rows.

    Those of a forest, a machine and a Cox model are on unlike scales, and could not be averaged.
    """

    estimator: Any
    center: float
    scale: float

    def predict(self, X: Array) -> Array:
        """Return the risks."""
        return (self.estimator.predict(X) - self.center) / self.scale


def is_for_survival(estimator: Any) -> bool:
    """Return whether an estimator is scikit-survival's, derives from one, or acts like one."""
    is_theirs = any(cls.__module__.startswith("sksurv.") for cls in type(estimator).__mro__)
    return is_theirs or hasattr(estimator, "predict_survival_function")


def with_records(data: Data) -> Data:
    """Return the rows with y as a structured array of event and time."""
    records = np.empty(data.n_samples, [("event", bool), ("time", float)])
    records["event"], records["time"] = data.y.T
    return replace(data, y=records)


def standard_risks(fit: Callable[[Array], Any], final: Any) -> Callable[[Array], StandardRisk]:
    """Wrap a function that fits an estimator whose last step is like ``final``."""
    sign = 1 if getattr(final, "_predict_risk_score", True) else -1  # some predict the time

    def fit_and_scale(X: Array) -> StandardRisk:
        try:
            model = fit(X)
        except ValueError as error:
            if "search direction" not in str(error):
                raise
            raise FloatingPointError(error) from None  # Cox's model on separable rows
        risks = model.predict(X)
        return StandardRisk(model, float(risks.mean()), sign * float(risks.std() or 1))

    return fit_and_scale
