"""What a criterion sees: one learner on a batch of subspaces, fitted only as far as it asks."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from rase_core.arrays import Array
from rase_core.errors import IncompatibleError, PluginError, blame, name_of
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Memo, Table
from rase_core.protocols.learner import (
    Learner,
    Models,
    ask,
    check_predictions,
    column_rule,
    gap_rule,
)
from rase_core.protocols.splits import Splits, make_splits, one_unit_out
from rase_core.protocols.target import Method

type Criterion = Callable[[Candidates], ArrayLike]


class Folds:
    """The splits of one block of contests, drawn once and shared by all its learners."""

    def __init__(self, data: Data, seed: int) -> None:
        self._data, self._seed = data, seed
        self._drawn: dict[Any, tuple[Any, Splits]] = {}

    def get(self, cv: Any) -> Splits:
        """Return the splits for ``cv``."""
        key = ("folds", cv) if isinstance(cv, Integral) else id(cv)
        if key not in self._drawn:
            # Holding on to cv keeps its id from being reused.
            self._drawn[key] = cv, make_splits(self._data, cv, np.random.default_rng(self._seed))
        return self._drawn[key][1]


class Candidates:
    """B candidates of one learner. Everything is computed on first use, and cached.

    ``method`` is "predict", which gives shape (B, rows), or "predict_proba" or
    "predict_log_proba", which give (B, rows, K).

    Attributes
    ----------
    data : Data
        The rows on which this contest is decided. Gaps are filled unless the learner takes them.
    batch : Batch
        The subspaces, as columns of ``data``. They include any covariates, and a column for each
        further level of a categorical feature.
    sizes : ndarray of shape (B,)
        The number of features that were drawn for each.
    y, weights : ndarray of shape (n,)
        Class codes or responses, and row weights with mean 1.
    n_classes : int
        K, or 0 for regression.
    ok : ndarray of shape (B,)
        False where some fit so far has failed numerically. That candidate scores +inf.
    contests : ndarray of shape (B,)
        Candidates with the same code are rivals, of which only the best can win.
    """

    def __init__(
        self,
        learner: Learner,
        data: Data,
        batch: Batch,
        folds: Folds,
        contests: Array | None = None,
    ) -> None:
        self.data, self.batch = data.under(gap_rule(learner)), data.expand(batch)
        self._drawn, self.sizes = batch, batch.sizes
        self.contests = np.arange(len(batch)) if contests is None else contests
        self._given, self._seen = data, data.under(column_rule(learner))
        self.y, self.weights, self.n_classes = data.y, data.weights, data.n_classes
        self._learner, self._folds = learner, folds
        self.ok = np.ones(len(batch), bool)
        self._memo = Memo()

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def X(self) -> Array:
        """The rows, with all p columns."""
        return self.data.X

    @cached_property
    def n_parameters(self) -> Array:
        """Each model's degrees of freedom."""
        counts = self._call("n_parameters")
        if counts is NotImplemented:
            raise IncompatibleError("it has no count of parameters (Learner.n_parameters)")
        return self._one_each(counts, "n_parameters")

    def predict(self, X: ArrayLike | Table | None = None, method: Method = "predict") -> Array:
        """Fit on all the rows, and predict those same rows or else ``X``."""
        models = self._memo.get("models", lambda: self._fit(self._seen))
        if X is None:
            return self._memo.get(method, lambda: self._ask(models, self._seen, method))
        table = X if isinstance(X, Table) else Table.of(X)
        column_map = self._given.column_map(column_rule(self._learner), self.batch.compact()[0])
        return self._ask(models, table.mapped(column_map), method)

    def splits(self, cv: Any = 5) -> list[tuple[Array, Array]]:
        """Return the (train, test) positions of the rows in each split."""
        return list(self._folds.get(cv))

    def predict_split(
        self, train: Array, test: Array, method: Method = "predict", among: Array | None = None
    ) -> Array:
        """Fit on some rows and predict others: all candidates, or those at positions ``among``."""
        if among is None:
            return self._ask(self._fit(self._seen.subset(train)), self._seen.subset(test), method)
        some = Candidates(self._learner, self._given, self._drawn.take(among), self._folds)
        predictions = some.predict_split(train, test, method)
        self.ok[among] &= some.ok
        return predictions

    def held_out(self, cv: Any = 5, method: Method = "predict") -> tuple[Array, Array]:
        """Return the test rows of every split, and their predictions from the training rows.

        Unlike `out_of_fold` it takes splits that skip or repeat rows.
        """
        splits = self._folds.get(cv)
        return self._memo.get((splits, method), lambda: self._across(splits, method))

    def out_of_fold(self, cv: Any = 5, method: Method = "predict") -> Array:
        """Predict each row from the other folds. ``cv`` is a count, a splitter or index pairs."""
        rows, predictions = self.held_out(cv, method)
        if not np.array_equal(rows, np.arange(self.data.n_samples)):
            raise PluginError(
                "out_of_fold needs splits that test every row once. For others, use held_out."
            )
        return predictions

    def leave_one_out(self, method: Method = "predict") -> Array:
        """Predict each row from all the others; with groups, from all the other groups."""

        def compute() -> Array:
            if self.data.groups is None:
                values = self._call("leave_one_out", self._known(method))
                if values is not NotImplemented:
                    return self._checked(values, method, self.data.n_samples)
            return self._across(self.data.memo(one_unit_out), method)[1]

        return self._memo.get(("leave_one_out", method), compute)

    def deviance(self) -> Array:
        """-2 sum log p(y | x) for classes, or n log(RSS / n) for a numeric response."""
        return self._shortcut_or("deviance", lambda: self.data.target.deviance(self))

    def divergence(self) -> Array:
        """The mean over rows of log f(x | own class) / f(x | other class).

        With more than two classes, the other classes are averaged by their shares.
        """
        self._known("predict_log_proba")
        return self._shortcut_or("divergence", self._divergence)

    def score(self, criterion: Criterion) -> Array:
        """Return the criterion's scores, with +inf where a fit or a score failed."""
        name = name_of(criterion)
        try:
            with blame("criterion", name):
                values = criterion(self)
        except IncompatibleError as error:
            raise IncompatibleError(
                f"The criterion {name!r} cannot score the learner {self._learner.name!r}: "
                f"{error}. The criterion 'cv' works with every learner."
            ) from None
        if np.shape(values) != (len(self),):
            raise PluginError(
                f"The criterion {name!r} returned shape {np.shape(values)}. "
                f"Return one score for each candidate: shape ({len(self)},)."
            )
        scores = np.asarray(values, np.float64)
        return np.where(self.ok & ~np.isnan(scores), scores, np.inf)

    def _call(self, shortcut: str, *args: Any) -> Array:
        with blame("learner", self._learner.name):
            return getattr(self._learner, shortcut)(self._seen, self.batch, *args)

    def _one_each(self, values: ArrayLike, what: str) -> Array:
        if np.shape(values) != (len(self),):
            raise PluginError(
                f"The learner {self._learner.name!r} returned shape {np.shape(values)} for "
                f"{what}. Return one value for each subspace: shape ({len(self)},)."
            )
        return np.asarray(values)

    def _shortcut_or(self, shortcut: str, general: Callable[[], Array]) -> Array:
        def compute() -> Array:
            values = self._call(shortcut)
            return general() if values is NotImplemented else self._one_each(values, shortcut)

        return self._memo.get(shortcut, compute)

    def _known(self, method: Method) -> Method:
        if method not in (methods := get_args(Method.__value__)):
            raise PluginError(f"method must be one of {methods}; got {method!r}.")
        if method not in self.data.target.methods:
            raise IncompatibleError(f"{self.data.target.task} has no class probabilities")
        return method

    def _fit(self, data: Data) -> Models:
        with blame("learner", self._learner.name):
            models = self._learner.fit_batch(data, self.batch)
        self.ok &= self._one_each(getattr(models, "ok", self.ok), "ok").astype(bool)
        return models

    def _ask(self, models: Models, table: Table, method: Method) -> Array:
        with blame("learner", self._learner.name):
            values = ask(models, table, self._known(method))
        if values is NotImplemented:
            raise IncompatibleError(f"its models have no {method}")
        return self._checked(values, method, table.n_samples)

    def _checked(self, values: Array, method: Method, n_rows: int) -> Array:
        name, target = self._learner.name, self.data.target
        values = check_predictions(values, name, method, len(self), n_rows, target).view()
        values.flags.writeable = False
        return values

    def _across(self, splits: Splits, method: Method) -> tuple[Array, Array]:
        n_rows = self.data.n_samples
        if splits.fold is not None:
            values = self._call("out_of_fold", splits.fold, self._known(method))
            if values is not NotImplemented:
                return np.arange(n_rows), self._checked(values, method, n_rows)
        parts = [self.predict_split(train, test, method) for train, test in splits]
        rows = np.concatenate([test for _, test in splits])
        order = np.argsort(rows, kind="stable")
        return rows[order], np.concatenate(parts, axis=1).take(order, axis=1)

    def weighted_log_proba(self, coefficients: Array) -> Array:
        """Return sum over rows i and classes k of ``w[i] coefficients[y[i], k] log p[i, k]``."""
        log_proba = self.predict(method="predict_log_proba")
        per_row = coefficients[self.y] * self.weights[:, None]
        present = np.flatnonzero(self.data.class_weights)
        return np.sum([log_proba[:, :, k] @ per_row[:, k] for k in present], axis=0)

    def _divergence(self) -> Array:
        prior = self.data.class_weights / self.data.n_samples
        contrast = np.eye(self.n_classes) - rival_shares(prior)
        prior_odds = prior @ contrast @ np.log(np.where(prior > 0, prior, 1))
        return self.weighted_log_proba(contrast) / self.data.n_samples - prior_odds


def rival_shares(prior: Array) -> Array:
    """Return ``share[a, b]``, the share of class b among the rows that are not of class a."""
    others = prior * (1 - np.eye(len(prior)))
    return others / np.maximum(others.sum(axis=1, keepdims=True), np.finfo(float).tiny)
