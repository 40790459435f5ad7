"""A fitted linear model of products, as scikit-learn's transformer and regressor."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_plugins._inputs.features import check_features, feature_names
from rase_plugins._inputs.mixins import CheckedScoreMixin, input_names
from rase_plugins._terms.products import Term, as_factors, evaluate, name_term, pack_list


class ProductRegressionMixin(TransformerMixin, CheckedScoreMixin, RegressorMixin):
    """Applies the terms and the coefficients that ``fit`` has set."""

    base_terms_: list[Term]
    selected_terms_: list[Term]
    center_: Array
    coef_: Array
    intercept_: float

    def transform(self, X: ArrayLike) -> Array:
        """Return the base terms and then the selected terms, as products of ``X - center_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_terms)
        """
        return self._evaluate(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return ``transform(X) @ coef_ + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._evaluate(X) @ self.coef_ + self.intercept_

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> Array:
        """Return the names of the columns of `transform`, such as ``a``, ``a b`` and ``a^2``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of X, by default those seen in ``fit`` or x0, x1, ...

        Returns
        -------
        ndarray of str
        """
        # That mixin checks the names against those of fit, and returns them.
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_names(self, input_features))
        return np.array([name_term(term, names) for term in self._model_terms()], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _model_terms(self) -> list[Term]:
        return self.base_terms_ + self.selected_terms_

    def _input_names(self) -> list[str]:
        return feature_names(self).tolist()

    def _read_rows(self, X: ArrayLike, *, reset: bool) -> Array:
        rows = check_features(self, X, reset=reset, refusers=[type(self).__name__])
        return rows.astype(np.float64, copy=False)

    def _evaluate(self, X: ArrayLike) -> Array:
        # Apart from transform, which set_output wraps.
        check_is_fitted(self)
        rows = self._read_rows(X, reset=False)
        return evaluate(as_factors(rows - self.center_), pack_list(self._model_terms())).T
