"""The bundled kinds of outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from rase_core.arrays import Array, by_first_appearance
from rase_core.ensemble import voting
from rase_core.ensemble.voting import Threshold
from rase_core.errors import PluginError
from rase_core.naming import listed
from rase_core.protocols.candidates import Candidates
from rase_core.protocols.target import Method, Predictions, Target

_FEWEST_ROWS = 5
_SMALLEST_RESIDUAL = 1e-10  # relative to the response's variance, so that exact fits tie


@dataclass(frozen=True)
class Numbers(Target):
    """A numeric response. Members are averaged, and the error is the mean squared error."""

    task = "regression"

    def deviance(self, candidates: Candidates) -> Array:
        """Return n log(RSS / n)."""
        y = candidates.y
        residual = (candidates.predict() - y) ** 2 @ candidates.weights / len(y)
        return len(y) * np.log(np.maximum(residual, _SMALLEST_RESIDUAL * y.var()))


@dataclass(frozen=True)
class Counts(Numbers):
    """Counts, or with an exposure their rates. No member votes below zero."""

    mean_exposure: float | None = None

    task = "counts"
    special_case_of = "regression"

    def encode(self, y: Any, name: str) -> Array:
        """Refuse a negative count."""
        if len(rows := np.flatnonzero((counts := super().encode(y, name)) < 0)):
            raise ValueError(
                f"{name} is negative in the rows {listed(rows.tolist())}, so it is no count."
            )
        return counts

    def with_exposure(self, mean: float) -> Self:
        """Keep the mean, since weights keep only the ratios."""
        return replace(self, mean_exposure=mean)

    def offsets(self, weights: Array) -> Array:
        """Return powers of the log exposure, since a short one gives more rates of zero."""
        powers = np.arange(1, 4 if self.mean_exposure else 1)
        return np.log(weights).round(12) ** powers[:, None]

    def votes(self, ask: Callable[[Method], Array], voting: str) -> Array:
        """Return the members' predictions, raised to zero."""
        return np.maximum(ask("predict"), 0)


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Classes, coded as positions in ``labels``. The loss is the Brier score."""

    labels: Array
    task = "classification"
    error_name = "Error rate"
    methods = ("predict", "predict_proba", "predict_log_proba")

    @property
    def n_classes(self) -> int:  # type: ignore[override]
        """K."""
        return len(self.labels)

    @classmethod
    def learn(cls, y: Any, weights: Array) -> Self:
        """Take the classes that have any weight."""
        check_classification_targets(y)
        if len(labels := np.unique(y[weights > 0])) < 2:
            raise ValueError(
                f"y has only one class, {labels.tolist()[0]!r}. Give rows of at least two classes, "
                "with positive weights."
            )
        return cls(labels)

    def encode(self, y: Any, name: str) -> Array:
        """Return each label's position."""
        codes = pd.Index(self.labels).get_indexer(y).astype(np.int32)
        if codes.min() < 0:
            unseen = listed(np.unique(y[codes < 0]).tolist())
            raise ValueError(f"{name} has classes that y lacks: {unseen}. Drop them.")
        return codes

    def strata(self, y: Array) -> Array:
        """Return the classes, in an order that does not depend on what they are called."""
        return by_first_appearance(y)

    def as_numbers(self, y: Array) -> Array:
        """Return the class indicators."""
        return np.eye(self.n_classes)[y]

    def scores(self, y: Array) -> Array:
        """Return the indicators. Tiny classes join the largest, lest they drown all evidence."""
        counts = np.bincount(y, minlength=self.n_classes)
        is_tiny = (counts < _FEWEST_ROWS) & ((counts >= _FEWEST_ROWS).sum() > 1)
        return self.as_numbers(np.where(is_tiny[y], y[counts[y].argmax()], y))

    def direction(self, trends: Array) -> str:
        """Name the class that high values mark, or among several the one that stands out."""
        k = trends.argmax() if self.n_classes == 2 else np.abs(trends).argmax()
        return f"{'higher' if trends[k] > 0 else 'lower'} in {self.labels[k]}"

    def checked(self, predictions: Array, learner: str) -> Array:
        """Refuse classes that do not exist."""
        codes = np.asarray(predictions).astype(np.int32, copy=False)
        inexact = codes is not predictions and (codes != predictions).any()
        if inexact or codes.view(np.uint32).max() >= self.n_classes:
            raise PluginError(
                f"The learner {learner!r} predicted a class outside 0..{self.n_classes - 1}. "
                "Return the codes that data.y holds."
            )
        return codes

    def votes(self, ask: Callable[[Method], Array], voting: str) -> Array:
        """Return the members' probabilities, or with hard voting their classes' indicators."""
        if voting == "soft":
            return ask("predict_proba")
        return (ask("predict")[:, None] == np.arange(self.n_classes)[:, None]).transpose(0, 2, 1)

    def deviance(self, candidates: Candidates) -> Array:
        """Return -2 sum log p(y | x)."""
        return -2 * candidates.weighted_log_proba(np.eye(self.n_classes))

    def residuals(self, predictions: Predictions) -> Array:
        """Scale them so that with two classes the loss is (p - y)^2."""
        return super().residuals(predictions) / np.sqrt(2)

    def threshold(
        self, rule: Any, training: Callable[[], Predictions], held_out: Predictions | None
    ) -> Threshold:
        """Return alpha, or with more than two classes an offset for each."""
        if rule == "training":
            return voting.best_threshold(*training())
        if held_out and rule in ("oob", "cautious"):
            return (voting.best_threshold if rule == "oob" else voting.safe_threshold)(*held_out)
        return float(rule) if self.n_classes == 2 else voting.majority(self.n_classes)

    def decide(self, averages: Array, threshold: Threshold) -> Array:
        """Return probabilities whose largest is the class that the threshold picks."""
        return voting.recentre(averages, threshold)

    def error(self, outputs: Predictions) -> float:
        """Return the weighted share of wrong rows."""
        proba, y, weights = outputs
        return float(np.average(proba.argmax(axis=1) != y, weights=weights))

    def describe(self, threshold: Threshold) -> dict[str, float]:
        """Return ``threshold``, or ``threshold_<k>`` for each class."""
        if isinstance(threshold, float):
            return {"threshold": threshold}
        return {f"threshold_{k}": float(offset) for k, offset in enumerate(threshold)}
