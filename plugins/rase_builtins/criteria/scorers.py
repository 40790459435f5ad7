"""scikit-learn's scorers, applied to predictions that have already been made."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics import get_scorer
from sklearn.utils import Tags, TargetTags

from rase_core.arrays import Array
from rase_core.errors import IncompatibleError
from rase_core.protocols.target import Method

_SCORER = type(get_scorer("accuracy"))


def is_scorer(metric: Any) -> bool:
    """Return whether ``make_scorer`` or ``get_scorer`` made this."""
    return isinstance(metric, _SCORER)


def method_of(scorer: Any, labels: Array | None) -> Method:
    """Return the predictions that a scorer asks for. Numbers have no ``labels``."""
    try:
        scorer(_stand_in(_ask, labels), None, None)
    except _Asked as asked:
        return asked.args[0]
    except AttributeError:
        pass
    raise IncompatibleError(f"the metric {scorer!r} needs classes, not a numeric response")


def loss(scorer: Any, labels: Array | None, y: Array, predictions: Array, **options: Any) -> float:
    """Negate one score. The scorer sees the labels, so ``pos_label`` means what it says."""
    estimator = _stand_in(lambda method: predictions, labels)
    return -scorer(estimator, None, y if labels is None else labels[y], **options)


def decision_values(log_proba: Array) -> Array:
    """Return the log odds of the second of two classes, or the log probabilities of more."""
    return log_proba[:, 1] - log_proba[:, 0] if log_proba.shape[1] == 2 else log_proba


class _Asked(Exception):
    """Stops a scorer as soon as it has named a method."""


def _ask(method: Method) -> Array:
    raise _Asked(method)


def _stand_in(answer: Callable[[Method], Array], labels: Array | None) -> Any:
    return _Regressor(answer) if labels is None else _Classifier(answer, labels)


class _Regressor:
    def __init__(self, answer: Callable[[Method], Array]) -> None:
        self.answer = answer

    def __sklearn_tags__(self) -> Tags:
        return Tags("regressor", TargetTags(required=True))

    def predict(self, X: None) -> Array:
        return self.answer("predict")


class _Classifier:
    def __init__(self, answer: Callable[[Method], Array], labels: Array) -> None:
        self.answer, self.classes_ = answer, labels

    def __sklearn_tags__(self) -> Tags:
        return Tags("classifier", TargetTags(required=True))

    def predict(self, X: None) -> Array:
        return self.classes_[self.answer("predict")]

    def predict_proba(self, X: None) -> Array:
        return self.answer("predict_proba")

    def predict_log_proba(self, X: None) -> Array:
        return self.answer("predict_log_proba")

    def decision_function(self, X: None) -> Array:
        return decision_values(self.answer("predict_log_proba"))
