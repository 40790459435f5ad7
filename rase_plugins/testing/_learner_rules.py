"""The rules for a learner."""

from numbers import Integral

import cloudpickle
import numpy as np
from sklearn.base import clone

from rase_core.arrays import Array
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, Models, ask, check_predictions
from rase_core.protocols.target import Method
from rase_plugins.testing._samples import alone, mixed_batch, with_values
from rase_plugins.testing._shortcut_rules import check_shortcuts
from rase_plugins.testing._trial import (
    PICKLING,
    TOLERANCE,
    Trial,
    require,
    require_close,
    sent_to_worker,
)

_LEAST_AGREEMENT = 0.75  # an SVM's vote and its margins may differ on a few rows
_MOST_FOR_MISSING_CLASS = 0.1  # leaves room for smoothing and for a few rounds of boosting


class LearnerRules:
    """Tries one learner on one table."""

    def __init__(self, learner: Learner, data: Data, trial: Trial) -> None:
        self.learner, self.data, self.trial, self.rule = learner, data, trial, trial.rule
        with self.rule("Give grid at least one setting, and return an integer from max_size."):
            require(len(learner.grid), "grid is empty.")
            size = learner.max_size(data)
            require(isinstance(size, Integral) and size > 0, f"max_size returned {size!r}.")
        self.batch = mixed_batch(data, learner)
        with self.rule(PICKLING):
            self.copy = sent_to_worker(learner)
        with self.rule(
            "fit_batch(data, batch) returns an object whose predict(X) has shape (subspaces, "
            "rows), and whose predict_proba(X), if any, has shape (subspaces, rows, classes)."
        ):
            self.models = learner.fit_batch(data, self.batch)
            self.methods = [
                method
                for method in data.target.methods
                if method == "predict" or ask(self.models, data, method) is not NotImplemented
            ]
            self.expected = self._outputs(self.models, data)
            require(self._ok(self.models).all(), "A fit failed (ok is False) on ordinary data.")
            self._require_finite(self.models, data)

    def check(self) -> None:
        """Raise at the first rule that is broken."""
        self._holds_parameters_only()
        self._is_deterministic()
        self._keeps_to_its_columns()
        self._ignores_batch_mates()
        self._ignores_other_rows()
        self._gives_probabilities()
        self._copes_with_missing_class()
        self._copes_with_degenerate_columns()
        self._copes_with_nan()
        self._counts_parameters()
        check_shortcuts(self.learner, self.data, self.batch, self.methods, self.trial)
        self._pickles()

    def _ok(self, models: Models) -> Array:
        ok = np.asarray(getattr(models, "ok", np.ones(len(self.batch))), bool)
        require(ok.shape == (len(self.batch),), f"ok has shape {ok.shape}.")
        return ok

    def _outputs(self, models: Models, table: Table, count: int = 0) -> dict[Method, Array]:
        """Return every kind of prediction, with log probabilities as probabilities."""
        shape, outputs = (count or len(self.batch), table.n_samples, self.data.target), {}
        for method in self.methods:
            values = check_predictions(
                ask(models, table, method), self.learner.name, method, *shape
            )
            outputs[method] = np.exp(values) if method == "predict_log_proba" else values.copy()
        return outputs

    def _require_finite(self, models: Models, table: Table) -> None:
        for method, values in self._outputs(models, table).items():
            require(np.isfinite(values[self._ok(models)]).all(), f"{method} gave NaN or infinity.")

    def _require_same(self, models: Models, change: str) -> None:
        for method, values in self._outputs(models, self.data).items():
            require_close(values, self.expected[method], f"{method} changed {change}")

    def _holds_parameters_only(self) -> None:
        with self.rule(
            "Threads share the learner. Keep what is fitted in the object that fit_batch "
            "returns, and cache with data.memo."
        ):
            before, after = vars(self.copy), vars(sent_to_worker(self.learner))
            changed = [k for k in after if k not in before or _differ(before[k], after[k])]
            require(not changed, f"fit_batch set the learner's {', '.join(changed)}.")

    def _is_deterministic(self) -> None:
        with self.rule("The model that was scored must be the one that votes. Fix every seed."):
            self._require_same(clone(self.learner).fit_batch(self.data, self.batch), "on refitting")

    def _keeps_to_its_columns(self) -> None:
        with self.rule(
            "Read only the subspace's columns of X. batch.features is padded with -1, which "
            "NumPy reads as the last column; iterating over the batch gives no padding."
        ):
            for position in range(0, len(self.batch), len(self.learner.grid)):
                X, subspace = self.data.X[::-1].copy(), list(self.batch)[position]
                X[:, subspace] = self.data.X[:, subspace]
                for method, values in self._outputs(self.models, Table.of(X)).items():
                    change = f"{method} for the subspace {subspace} changed with other columns"
                    require_close(values[position], self.expected[method][position], change)

    def _ignores_batch_mates(self) -> None:
        with self.rule(
            "Batches are cut anywhere, so a subspace's model must not depend on its batch mates, "
            "its position or the batch's width."
        ):
            for position, subspace in enumerate(self.batch):
                models = self.learner.fit_batch(self.data, alone(self.batch, position))
                for method, values in self._outputs(models, self.data, count=1).items():
                    change = f"{method} changed when the subspace {subspace} was fitted alone"
                    require_close(values[0], self.expected[method][position], change)

    def _ignores_other_rows(self) -> None:
        with self.rule("Rows are predicted in pieces. Take no statistic from the X of predict."):
            for rows in (slice(1), slice(1, None, 7)):
                few = Table.of(self.data.X[rows])
                for method, values in self._outputs(self.models, few).items():
                    change = f"{method} changed with the other rows of X"
                    require_close(values, self.expected[method][:, rows], change)

    def _gives_probabilities(self) -> None:
        if not self.data.n_classes:
            return
        proba = self.expected.get("predict_proba")
        with self.rule("Give the models predict_proba, or set has_probabilities = False."):
            require(proba is not None or not self.learner.has_probabilities, "They have none.")
        if proba is None:
            return
        with self.rule("Return probabilities that sum to 1, with class k in column k."):
            require(proba.min() >= 0, f"A probability is {proba.min():.6g}.")
            require_close(proba.sum(axis=2), 1, "The probabilities do not sum to 1")
            logs = self.expected.get("predict_log_proba", proba)
            require_close(logs, proba, "exp(predict_log_proba) is not predict_proba")
            chosen = np.take_along_axis(proba, self.expected["predict"][..., None], 2)[..., 0]
            share = np.mean(chosen >= proba.max(axis=2) - TOLERANCE)
            require(
                share >= _LEAST_AGREEMENT, f"Only {share:.0%} of predictions are the likeliest."
            )

    def _copes_with_missing_class(self) -> None:
        if not self.data.n_classes:
            return
        with self.rule(
            "A fold may lack a class, as these rows lack class 0. Size arrays by data.n_classes, "
            "keep the codes of data.y, and give a class with no rows probability 0."
        ):
            rest = self.data.subset(np.flatnonzero(self.data.y))
            models = self.learner.fit_batch(rest, self.batch)
            self._require_finite(models, self.data)
            outputs, ok = self._outputs(models, self.data), self._ok(models)
            require(outputs["predict"][ok].all(), "It predicted the missing class.")
            if "predict_proba" in outputs and ok.any():
                mean = outputs["predict_proba"][ok, :, 0].mean()
                require(mean <= _MOST_FOR_MISSING_CLASS, f"The class got probability {mean:.2f}.")

    def _copes_with_degenerate_columns(self) -> None:
        with self.rule(
            "A column may be constant on a fold's rows, or repeat another. Regularise the fit, "
            "or give the models a boolean array ok that is False where it failed."
        ):
            X = self.data.X.copy()
            X[:, 1::2] = X[:, :1]
            X[:, 2::7] = self.data.center[2::7]
            data = with_values(self.data, X)
            self._require_finite(self.learner.fit_batch(data, self.batch), data)

    def _copes_with_nan(self) -> None:
        if not self.learner.accepts_nan:
            return
        with self.rule("Handle NaN in fit_batch and in predict, or set accepts_nan = False."):
            X = self.data.X.copy()
            X[::9, ::2] = np.nan
            data = with_values(self.data, X)
            self._require_finite(self.learner.fit_batch(data, self.batch), data)

    def _counts_parameters(self) -> None:
        with self.rule("Return from n_parameters one count for each subspace, or NotImplemented."):
            counts = self.learner.n_parameters(self.data, self.batch)
            if counts is not NotImplemented:
                is_valid = np.shape(counts) == (len(self.batch),) and np.min(counts) >= 0
                require(is_valid, f"For {len(self.batch)} subspaces it returned {counts!r}.")

    def _pickles(self) -> None:
        with self.rule(PICKLING):
            self._require_same(sent_to_worker(self.models), "when the models were pickled")
            models = self.copy.fit_batch(self.data, self.batch)
            self._require_same(models, "when the learner was pickled")


def _differ(before: object, after: object) -> bool:
    return cloudpickle.dumps(before) != cloudpickle.dumps(after)
