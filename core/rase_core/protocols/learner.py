"""What a base learner is, and how its fitted models are asked for predictions."""

from collections.abc import Sequence
from math import isqrt
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.errors import PluginError
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.target import Method, Target

SHORTCUTS = ("divergence", "deviance", "out_of_fold", "leave_one_out")
SMALLEST_PROBABILITY = 1e-15


class Models(Protocol):
    """B fitted models, one for each subspace of a batch.

    Optional: ``ok``, a boolean array that is False where a fit failed numerically, and
    ``predict_proba(X)`` or ``predict_log_proba(X)``, of shape (B, m, K).
    """

    def predict(self, X: Array) -> Array:
        """Return class codes or responses of shape (B, m). X has all p columns."""


class TableModels:
    """Models that read a `Table`, so that predicting a few rows of wide data copies nothing."""

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return the predictions, or NotImplemented if the models lack this method."""
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> Array:
        """Return class codes or responses of shape (B, m)."""
        return self.evaluate(Table.of(X), "predict")

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return probabilities of shape (B, m, K)."""
        return self.evaluate(Table.of(X), "predict_proba")

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return log probabilities of shape (B, m, K)."""
        return self.evaluate(Table.of(X), "predict_log_proba")


class Learner(BaseEstimator):
    """A base learner: it holds parameters only, and fits many subspaces at a time.

    Only `fit_batch` is required. The four shortcuts must equal what refitting would give, and
    may return NotImplemented. A subclass that overrides `fit_batch` inherits none of them.

    Attributes
    ----------
    tasks : tuple of str
        Any of "classification", "regression", "counts", "survival" and the tasks of plugins. One
        that does regression serves for counts too.
    default_criterion, published_criterion : str or criterion
        What ``criterion="auto"`` means for this learner alone, and what the papers' classifier
        uses if that differs.
    robust : {None, "clip", "normal"}
        "clip" pulls in wild values and values far outside the training range before the learner
        sees them. "normal" also turns skewed and heavy-tailed columns into normal scores.
    is_batched : bool
        False if it fits one subspace at a time in Python. Such a learner runs in processes.
    stacked_effort : float
        A factor on its `effort` for when it is stacked.
    prefers_leave_one_out : bool
        Whether "auto" may compare it with other learners by leave-one-out, not by folds.
    wants_shortlist : bool
        Whether ``shortlist="auto"`` lets fast learners nominate its candidates.
    max_rows, max_columns : int or None
        The most rows that it can search on, and the largest subspace that it can fit.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    default_criterion: Any = "cv"
    published_criterion: Any = None
    robust: str | None = None
    max_rows: ClassVar[int | None] = None
    max_columns: ClassVar[int | None] = 1000
    is_batched: ClassVar[bool] = True
    stacked_effort: ClassVar[float] = 1.0
    prefers_leave_one_out: ClassVar[bool] = False
    wants_shortlist: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

        def owner(attribute: str) -> int:
            return next(i for i, base in enumerate(cls.__mro__) if attribute in vars(base))

        for shortcut in SHORTCUTS:
            if owner(shortcut) > owner("fit_batch"):
                setattr(cls, shortcut, getattr(Learner, shortcut))

    @property
    def name(self) -> str:
        """Its name in ``zeta_`` and in messages. The default is the class name."""
        return type(self).__name__

    @property
    def grid(self) -> Sequence[Any]:
        """Settings to try on every subspace. ``batch.setting`` indexes it. The default has one."""
        return (None,)

    @property
    def accepts_nan(self) -> bool:
        """Whether it takes gaps as NaN. By default it gets the column's training median there."""
        return False

    @property
    def has_probabilities(self) -> bool:
        """Whether its models give probabilities, so that "auto" may choose a smooth criterion."""
        return False

    @property
    def follows_eta(self) -> bool:
        """Whether, in a blend, it gets only the columns that have won, and ``data.eta``."""
        return False

    @property
    def effort(self) -> float:
        """Its share of the automatic B2. The default is 1, or 0.2 if it is not batched."""
        return 1.0 if self.is_batched else 0.2

    def fit_batch(self, data: Data, batch: Batch) -> Models:
        """Fit one model on each subspace."""
        raise NotImplementedError(f"{type(self).__name__} must define fit_batch(data, batch).")

    def check_data(self, data: Data) -> None:
        """Raise ValueError, before the search starts, if the data or the parameters do not suit."""

    def max_size(self, data: Data) -> int:
        """Return the papers' D, floor(sqrt(n))."""
        return isqrt(data.n_samples)

    def automatic_size(self, published: int, is_screening: bool) -> int:
        """Return D for ``max_features="auto"``, given the papers'."""
        return published

    def for_published_screening(self) -> Learner:
        """Return the learner that `RaSEScreener.as_published` runs for this one."""
        return self

    def n_parameters(self, data: Data, batch: Batch) -> Array:
        """Return each model's degrees of freedom, which information criteria need."""
        return NotImplemented

    def divergence(self, data: Data, batch: Batch) -> Array:
        """Shortcut for `Candidates.divergence`."""
        return NotImplemented

    def deviance(self, data: Data, batch: Batch) -> Array:
        """Shortcut for `Candidates.deviance`."""
        return NotImplemented

    def out_of_fold(self, data: Data, batch: Batch, fold: Array, method: Method) -> Array:
        """Shortcut: predict each row from the rows whose ``fold`` (int32, from 0) differs."""
        return NotImplemented

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Shortcut: predict each row from all the others."""
        return NotImplemented


def gap_rule(learner: Learner) -> str:
    """Return how columns are prepared for the criterion that scores this learner."""
    return "raw" if learner.accepts_nan else "filled"


def column_rule(learner: Learner) -> str:
    """Return how columns are prepared for the learner itself."""
    return learner.robust or gap_rule(learner)


def ask(models: Models, table: Table, method: Method) -> Array:
    """Return the models' predictions for a table, or NotImplemented if they have none such."""
    if isinstance(models, TableModels):
        return models.evaluate(table, method)
    if hasattr(models, method):
        return np.asarray(getattr(models, method)(table.X))
    if method == "predict_proba" and hasattr(models, "predict_log_proba"):
        return np.exp(models.predict_log_proba(table.X))
    if method == "predict_log_proba" and hasattr(models, "predict_proba"):
        return log_of(models.predict_proba(table.X))
    return NotImplemented


def log_of(probabilities: Array) -> Array:
    """Return log probabilities, floored so that one confident mistake stays finite."""
    return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))


def check_predictions(
    values: Array, learner: str, method: Method, count: int, n_rows: int, target: Target
) -> Array:
    """Refuse predictions of the wrong shape, or of the wrong kind."""
    shape = (count, n_rows) if method == "predict" else (count, n_rows, target.n_classes)
    if np.shape(values) != shape:
        axes = "subspaces, rows" if method == "predict" else "subspaces, rows, classes"
        raise PluginError(
            f"The learner {learner!r} returned shape {np.shape(values)} from {method}. "
            f"Return {shape}: ({axes})."
        )
    return target.checked(values, learner) if method == "predict" else np.asarray(values, float)
