"""Makes the methods that come from scikit-learn read their arguments as ``fit`` does."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.naming import column_names
from rase_plugins._inputs.containers import as_frame, row_labels
from rase_plugins._inputs.features import check_matrix
from rase_plugins._inputs.labels import check_same_order, check_target


class CheckedScoreMixin:
    """Checks the arguments of ``score``. It goes before ClassifierMixin or RegressorMixin."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R^2 of a regressor.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``.
        """
        check_same_order(X, y=y, sample_weight=sample_weight)
        return super().score(X, check_target(y, None), sample_weight)  # type: ignore[misc]


class CheckedSelectorMixin(SelectorMixin):
    """A SelectorMixin that takes every X that ``fit`` takes, with NaN if its tags allow that."""

    def transform(self, X: Any) -> Any:
        """Return the selected columns of X.

        Parameters
        ----------
        X : array-like, DataFrame, AnnData or sparse matrix of shape (n, p)
            The features. Sparse ones stay sparse.
        """
        check_is_fitted(self)
        refusers = [] if get_tags(self).input_tags.allow_nan else [type(self).__name__]
        matrix = check_matrix(self, X, reset=False, refusers=refusers)
        kept = self.get_support(indices=True)
        selected = matrix[:, kept]
        if not getattr(self, "categories_", {}).keys().isdisjoint(kept.tolist()):
            frame = as_frame(X)  # the levels go on as they came, not as codes
            table = np.asarray(X, object) if frame is None else frame
            selected = np.asarray(getattr(table, "iloc", table)[:, kept])
        own_config = getattr(self, "_sklearn_output_config", {})
        wants_pandas = own_config.get("transform", get_config()["transform_output"]) == "pandas"
        if not wants_pandas or (index := row_labels(X)) is None:
            return selected
        if isinstance(X, pd.DataFrame):
            return X.iloc[:, kept]  # each column keeps its dtype
        return pd.DataFrame(selected.toarray() if issparse(selected) else selected, index)

    def get_feature_names_out(self, input_features: Iterable[Any] | None = None) -> Array:
        """Return the names of the selected columns.

        Parameters
        ----------
        input_features : sequence of labels, optional
            The labels of all the columns. They must be the ones seen in ``fit``, if it saw any.
        """
        return super().get_feature_names_out(input_names(self, input_features))


def input_names(estimator: Any, input_features: Iterable[Any] | None) -> Array | None:
    """Return the argument of ``get_feature_names_out`` as text, or None if it adds nothing."""
    if input_features is None:
        return None
    names = column_names(input_features)
    # A ColumnTransformer does not see labels that are not text, and passes x0, x1, ... instead.
    are_made_up = all(re.fullmatch(r"x\d+", name) for name in names)
    has_own = len(getattr(estimator, "feature_names_in_", ())) == len(names)
    return None if are_made_up and has_own else names
