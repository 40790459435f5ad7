"""The best features, by name."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rase_plugins.plotting._display import Display, ranked_features


class FeatureRankingDisplay(Display):
    """Bars of eta_j = #{winners that hold feature j} / B1, with one standard error where known.

    Parameters
    ----------
    names : sequence of str
        The features to show, best first.
    eta, standard_error : array-like of shape (len(names),)
        Their shares of the winners, and the standard errors of those. NaN draws no error bar.
    n_features_in : int
        How many features were ranked.

    Attributes
    ----------
    ax_, figure_, bars_
        The axes, the figure and the bars.
    """

    def __init__(
        self, names: Sequence[str], eta: ArrayLike, standard_error: ArrayLike, n_features_in: int
    ) -> None:
        self.names = list(names)
        self.eta = np.asarray(eta)
        self.standard_error = np.asarray(standard_error)
        self.n_features_in = n_features_in

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_features: int = 20,
        feature_names: Sequence[str] | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot any fitted estimator that searches for subspaces.

        Parameters
        ----------
        estimator : estimator
            The fitted estimator.
        n_features : int, default=20
            How many of the best features to show.
        feature_names : sequence of str, optional
            A name for each column of X. The default is the names seen in ``fit``.
        ax : Axes, optional
            Where to draw. The default is a new figure.
        **style
            Passed to ``Axes.barh``.
        """
        best, rest = ranked_features(estimator, n_features, feature_names)
        eta = best.get("pooled_eta", best.eta)
        # A column's own standard error is not that of its sum with its copies.
        errors = best.standard_error.where(np.isclose(eta, best.eta))
        return cls(best.feature, eta, errors, len(best) + len(rest)).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` goes to ``Axes.barh``."""
        count = len(self.names)
        ax = self._axes(ax, count)
        defaults: dict[str, Any] = {"error_kw": {"linewidth": 0.8}}
        if np.isfinite(self.standard_error).any():
            defaults["xerr"] = self.standard_error
        self.bars_ = ax.barh(range(count), self.eta, **defaults | style)
        self._label_rows(self.names)
        ax.set_xlim(left=0)
        ax.set_xlabel(r"Share of winning subspaces, $\eta$")
        ax.set_ylabel(f"Best {count:,} of {self.n_features_in:,} features")
        return self
