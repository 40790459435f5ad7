"""The q-values of the likeliest features, and the cut-off."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PathCollection
from numpy.typing import ArrayLike

from rase_plugins._estimators.selector import RaSESelector
from rase_plugins.plotting._display import Display, fitted, ranked_features


class QValueDisplay(Display):
    """A dot at each feature's q-value, which is filled where q <= fdr, and a line at that level.

    Parameters
    ----------
    names : sequence of str
        The features to show, the surest first.
    q_values : array-like of shape (len(names),)
        Their q-values.
    fdr : float
        The cut-off.
    n_selected : int
        How many features pass it, shown or not.

    Attributes
    ----------
    ax_, figure_, dots_, line_
        The axes, the figure, the dots and the cut-off's line.
    """

    def __init__(
        self, names: Sequence[str], q_values: ArrayLike, fdr: float, n_selected: int
    ) -> None:
        self.names = list(names)
        self.q_values = np.asarray(q_values)
        self.fdr = fdr
        self.n_selected = n_selected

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
        """Plot a fitted `RaSESelector`.

        Parameters
        ----------
        estimator : RaSESelector
            The fitted selector.
        n_features, feature_names, ax
            As in `FeatureRankingDisplay.from_estimator`.
        **style
            Passed to ``Axes.scatter``.
        """
        selector = fitted(estimator, RaSESelector)
        best, _ = ranked_features(selector, n_features, feature_names, by="q_value")
        display = cls(best.feature, best.q_value, selector.fdr, selector.get_support().sum())
        return display.plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` goes to ``Axes.scatter``."""
        ax = self._axes(ax, len(self.names))
        color = style.pop("color", "C0")
        faces = [color if q <= self.fdr else "none" for q in self.q_values]
        defaults: dict[str, Any] = {"facecolor": faces, "edgecolor": color, "zorder": 3}
        style = normalize_kwargs(style, PathCollection)  # or an alias would clash with a default
        self.dots_ = ax.scatter(self.q_values, range(len(self.names)), **defaults | style)
        self.line_ = ax.axvline(self.fdr, color="C3", linestyle="--", linewidth=1)
        self._label_rows(self.names)
        ax.grid(axis="y", color="0.92")
        ax.set_xlim(-0.02, 1.02)
        ax.set_xlabel("q-value")
        ax.set_title(f"{self.n_selected:,} selected at a false discovery rate of {self.fdr:g}")
        return self
