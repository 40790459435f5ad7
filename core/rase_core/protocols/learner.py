"""What a base learner is, and how its fitted models are asked for predictions."""

from collections.abc import Sequence
from math import isqrt
from typing import Any, ClassVar, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from rase_core.arrays import Array
from rase_core.errors import PluginError
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table

Method: TypeAlias = Literal["predict", "predict_proba", "predict_log_proba"]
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
    name : str
        Its name in ``zeta_`` and in messages. The default is the class name.
    tasks : tuple of str
        "classification", "regression" or both.
    default_criterion : str or criterion
        What ``criterion="auto"`` means for this learner alone.
    grid : sequence
        Settings to try on every subspace. ``batch.setting`` indexes it.
    accepts_nan : bool
        Whether X may hold NaN.
    has_probabilities : bool
        Whether its models give probabilities, so that "auto" may choose a smooth criterion.
    is_batched : bool
        False if it fits one subspace at a time in Python. Such a learner runs in processes,
        and by default sees only a shortlist of the candidates.
    max_rows : int or None
        The most rows that it can search on in reasonable time.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    default_criterion: Any = "cv"
    max_rows: ClassVar[int | None] = None
    is_batched: ClassVar[bool] = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

        def owner(attribute: str) -> int:
            return next(i for i, base in enumerate(cls.__mro__) if attribute in vars(base))

        for shortcut in SHORTCUTS:
            if owner(shortcut) > owner("fit_batch"):
                setattr(cls, shortcut, getattr(Learner, shortcut))

    @property
    def name(self) -> str:
        """The class name, unless a subclass gives another."""
        return type(self).__name__

    @property
    def grid(self) -> Sequence[Any]:
        """One setting, unless a subclass gives more."""
        return (None,)

    @property
    def accepts_nan(self) -> bool:
        """False, unless a subclass says otherwise."""
        return False

    @property
    def has_probabilities(self) -> bool:
        """False, unless a subclass says otherwise."""
        return False

    def fit_batch(self, data: Data, batch: Batch) -> Models:
        """Fit one model on each subspace."""
        raise NotImplementedError(f"{type(self).__name__} must define fit_batch(data, batch).")

    def check_data(self, data: Data) -> None:
        """Raise ValueError, before the search starts, if the data or the parameters do not suit."""

    def max_size(self, data: Data) -> int:
        """Return the default D, floor(sqrt(n))."""
        return isqrt(data.n_samples)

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
    values: Array, learner: str, method: Method, count: int, n_rows: int, n_classes: int
) -> Array:
    """Refuse predictions of the wrong shape, or classes that do not exist."""
    shape = (count, n_rows) if method == "predict" else (count, n_rows, n_classes)
    if np.shape(values) != shape:
        axes = "subspaces, rows" if method == "predict" else "subspaces, rows, classes"
        raise PluginError(
            f"The learner {learner!r} returned shape {np.shape(values)} from {method}. "
            f"Return {shape}: ({axes})."
        )
    if method != "predict" or not n_classes:
        return np.asarray(values, np.float64)
    codes = np.asarray(values).astype(np.int32, copy=False)
    inexact = codes is not values and (codes != values).any()
    if inexact or codes.view(np.uint32).max() >= n_classes:
        raise PluginError(
            f"The learner {learner!r} predicted a class outside 0..{n_classes - 1}. "
            "Return the codes that data.y holds."
        )
    return codes
