"""Logging to MLflow after a fit."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import zero_one_loss
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from rase_builtins.mlflow.destination import destination_of
from rase_builtins.mlflow.tracker import MLflowTracker
from rase_builtins.survival import Survival
from rase_builtins.targets import Numbers
from rase_core.protocols.target import Predictions
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._estimators.predictor import SubspacePredictor
from rase_plugins._inputs.labels import (
    check_exposure,
    check_outcome,
    check_same_order,
    read_outcome,
)

__all__ = ["MLflowTracker", "log_history", "log_test_error"]


def log_history(
    model: Any,
    *,
    tracking_uri: str | None = None,
    experiment: str | None = None,
    run_name: str | None = None,
    tags: Mapping[str, object] | None = None,
    log_model: bool | None = None,
) -> str:
    """Log a fitted model's ``record_`` and ``history_`` as a new run, and set its ``run_id_``.

    It logs even if tracking is turned off.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this library, or a pipeline or a search that holds one.
    tracking_uri, experiment, run_name, tags, log_model : optional
        As in `MLflowTracker`. The defaults are those of the model's own tracker.

    Returns
    -------
    str
        The run's id.

    Raises
    ------
    RuntimeError
        If the store fails.
    """
    from rase_builtins.mlflow.run_log import RunLog

    model = _tracked_part(model)
    tracker = _tracker_of(
        model,
        tracking_uri=tracking_uri,
        experiment=experiment,
        run_name=run_name,
        tags=tags,
        log_model=log_model,
    )
    # A file of format 1 keeps "auto" as it was given, which means another fit today.
    record = replace(model.record_, spec={}) if hasattr(model, "_automatic") else model.record_
    try:
        log = RunLog(record, model, tracker.destination(model))
        log.store.deadlines.forget_silence()
        try:
            log.start(tracker.experiment, tracker.run_name, tracker.tags or {})
        except Exception as error:
            if log.info is not None:
                log.end(error)
            raise
        model.run_id_ = log.info.run_id
        for result in model.history_:
            log.add(result)
        log.complete(None, tracker.log_model)
    except Exception as error:
        # The original error may quote the URI's credentials.
        raise RuntimeError(f"MLflow logging to {tracker.describe(error, model)}") from None
    return log.info.run_id


def log_test_error(
    model: Any, X: Any, y: Any, *, exposure: Any = None, tracking_uri: str | None = None
) -> float:
    """Measure a model's error on test data, and add it to the model's run as ``test_error``.

    If the error cannot be logged, it is returned all the same, with a warning.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this library that predicts, or a pipeline or a search that holds
        one of its estimators.
    X, y : array-like
        The test data.
    exposure : array-like, optional
        Their exposure, if the fit had one. The error is then that of the rates.
    tracking_uri : str, optional
        The store that holds the run. It is needed only if another process made the run, in a
        store that is neither the tracker's nor the current one.

    Returns
    -------
    float
        The error rate of a classifier, the mean squared error of a regressor, 1 - Harrell's C, or
        the error that a plugin's outcome defines.
    """
    tracked = _tracked_part(model)
    if not hasattr(model, "predict"):
        raise TypeError(f"{type(tracked).__name__} does not predict, so it has no test error.")
    test_error = _test_error(model, tracked, X, y, exposure)
    if tracked.run_id_ is not None:
        _log_test_error(tracked, test_error, tracking_uri)
    elif tracked.tracking and not destination_of(tracked).is_switched_off:
        warnings.warn("The model has no run. Call log_history(model) first.", stacklevel=2)
    return test_error


def _test_error(model: Any, tracked: Any, X: Any, y: Any, exposure: Any) -> float:
    """Measure the error as the fit's own kind of outcome does."""
    check_same_order(X, y=y, exposure=exposure)
    predictions = model.predict(X)
    read = read_outcome(y, len(predictions))
    plain = Survival() if read.ndim == 2 else Numbers()  # for a step that only chose the columns
    target = tracked._ensemble.target if isinstance(tracked, SubspacePredictor) else plain
    if (exposure is None) != (getattr(target, "mean_exposure", None) is None):
        raise ValueError("Pass an exposure if the model was fitted with one, and only then.")
    if is_classifier(model):
        return float(zero_one_loss(read, predictions))
    coded, weights = target.encode(check_outcome(read, type(target)), "y"), np.ones(len(read))
    if exposure is not None:
        weights = check_exposure(exposure, len(read))
        coded = coded / weights
    return target.error(Predictions(np.ravel(predictions), coded, weights))


def _log_test_error(model: Any, test_error: float, tracking_uri: str | None) -> None:
    from rase_builtins.mlflow.run_log import metrics_of, uri_of_run
    from rase_builtins.mlflow.store import Store

    tracker = _tracker_of(model, tracking_uri=tracking_uri or uri_of_run.get(model.run_id_))
    metrics = metrics_of({"test_error": test_error}, model.history_[-1].iteration)
    try:
        place = tracker.destination(model)
        store = Store(place.uri, place.folder)
        store.connect(create=False)
        store.request("log_batch", model.run_id_, metrics, [], [])
    except Exception as error:
        advice = "If the run is in another store, pass tracking_uri."
        warnings.warn(f"MLflow logging to {tracker.describe(error, model)} {advice}", stacklevel=3)


def _tracked_part(model: Any) -> Any:
    """Return the last estimator of ours that the model holds."""
    parts = [model]
    while parts:
        part = parts.pop()
        if isinstance(part, ObservedEstimator):
            check_is_fitted(part)
            return part
        if isinstance(part, Pipeline):
            parts += [step for _, step in part.steps]
        elif hasattr(part, "best_estimator_"):
            parts.append(part.best_estimator_)
    raise TypeError(f"Expected a fitted estimator of rase_plugins; got {type(model).__name__}.")


def _tracker_of(model: Any, **settings: Any) -> MLflowTracker:
    own = model.tracking if isinstance(model.tracking, MLflowTracker) else MLflowTracker()
    return replace(own, **{name: value for name, value in settings.items() if value is not None})
