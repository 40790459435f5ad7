"""Which likelihood a scikit-learn style regressor maximises, and the deviance that goes with it."""

from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR, NuSVR

from rase_builtins.learners.survival_adapter import is_for_survival
from rase_core.arrays import Array

GAUSSIAN, POISSON, GAMMA = 0, 1, 2  # as powers of the Tweedie family
_POWER_OF_CLASS = {
    linear_model.PoissonRegressor: POISSON,
    linear_model.GammaRegressor: GAMMA,
    linear_model.LassoLarsIC: GAUSSIAN,  # its `criterion` is not its loss
    linear_model.HuberRegressor: None,
    linear_model.QuantileRegressor: None,
    linear_model.TheilSenRegressor: None,
    SVR: None,
    NuSVR: None,
    TransformedTargetRegressor: None,
}
_POWER_OF_LOSS = {
    "squared_error": GAUSSIAN,
    "friedman_mse": GAUSSIAN,
    "reg:squarederror": GAUSSIAN,
    "poisson": POISSON,
    "count:poisson": POISSON,
    "gamma": GAMMA,
    "reg:gamma": GAMMA,
}
_SMALLEST_DEVIANCE = 1e-10  # relative to the size of the response, so that exact fits tie


def tweedie_power(estimator: Any) -> float | None:
    """Return the power of a regressor's variance function, or None if it has none that is known."""
    if isinstance(estimator, Pipeline):
        return tweedie_power(estimator.steps[-1][1])
    if is_for_survival(estimator):
        return None
    if isinstance(estimator, linear_model.TweedieRegressor):
        return estimator.power
    for kind, power in _POWER_OF_CLASS.items():
        if isinstance(estimator, kind):
            return power
    params = estimator.get_params(deep=False)
    for name in ("loss", "objective", "criterion"):
        if params.get(name) is not None:
            return _POWER_OF_LOSS.get(str(params[name]))
    if params.get("estimator") is not None:
        return tweedie_power(params["estimator"])
    is_known = type(estimator).__module__.startswith("sklearn.")
    return GAUSSIAN if is_known or _fits_a_linear_mean(estimator) else None


def _fits_a_linear_mean(estimator: Any) -> bool:
    """Tell least squares, penalised or not, by its fit to a skewed response.

    A link function bends the fitted values, and a robust or quantile loss misses their mean.
    """
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3))
    X -= X.mean(axis=0)
    y = rng.poisson(np.exp(1 + X[:, 0])) + 1.0
    model = clone(estimator)
    model.fit(X, y)
    residuals = np.ravel(model.predict(X)) - y.mean()
    return np.allclose(X @ np.linalg.lstsq(X, residuals, rcond=None)[0], residuals, atol=1e-4)


def tweedie_deviance(y: Array, means: Array, weights: Array, power: float) -> float:
    """Return the deviance D for Poisson counts, and n log(D / n) where the dispersion is free."""
    means = np.maximum(means, 1e-100)  # a tree's leaf may hold only zeros
    if not np.isfinite(means).all():
        return np.inf
    mean = mean_tweedie_deviance(y, means, sample_weight=weights, power=power)
    floor = _SMALLEST_DEVIANCE * np.abs(y).mean() ** (2 - power)
    return len(y) * (mean if power == POISSON else np.log(max(mean, floor)))
