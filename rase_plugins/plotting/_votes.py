"""Each row's vote share, by its true class, against the threshold."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d

from rase_core.arrays import Array
from rase_core.ensemble.voting import Threshold, recentre
from rase_plugins._estimators.classifier import RaSEClassifier
from rase_plugins._inputs.labels import check_same_order
from rase_plugins.plotting._display import Display, fitted, label_of

_GOLDEN_RATIO = 0.6180339887  # its multiples spread points evenly, with no random numbers


class VoteShareDisplay(Display):
    """A point for each row, by true class, at nu_1(x), with a line at the threshold alpha.

    With more than two classes a row of class y is at (nu_y - alpha_y) - max_{k != y} (nu_k -
    alpha_k), the lead of its own class, and the line is at 0.

    Parameters
    ----------
    shares : array-like of shape (m, K)
        The vote shares.
    y : array-like of shape (m,)
        The true labels.
    classes : array-like of shape (K,)
        The label of each column of ``shares``.
    threshold : float or array-like of shape (K,)
        As the classifier's ``threshold_``.

    Attributes
    ----------
    ax_, figure_, threshold_line_
        The axes, the figure and the line.
    right_, wrong_
        The points of the rows that are classified rightly and wrongly.
    """

    def __init__(
        self, shares: ArrayLike, y: ArrayLike, classes: ArrayLike, threshold: ArrayLike
    ) -> None:
        check_consistent_length(shares, y)
        self.shares = np.asarray(shares)
        self.y = column_or_1d(y)
        self.classes = np.asarray(classes)
        offsets = np.asarray(threshold, float)
        self.threshold: Threshold = offsets if offsets.ndim else float(offsets)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Plot a fitted classifier's votes.

        Parameters
        ----------
        estimator : RaSEClassifier
            The fitted classifier.
        X, y : array-like of shapes (m, p) and (m,)
            Rows and their true labels. Training rows look better than new ones will.
        ax : Axes, optional
            Where to draw. The default is a new figure.
        **style
            Passed to ``Axes.scatter``.
        """
        check_same_order(X, y=y)
        shares = fitted(estimator, RaSEClassifier).vote_shares(X)
        return cls(shares, y, estimator.classes_, estimator.threshold_).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` goes to ``Axes.scatter``."""
        codes = pd.Index(self.classes).get_indexer(self.y)
        if (codes < 0).any():
            unknown = self.y[codes < 0].tolist()[0]
            raise ValueError(f"y holds the label {unknown!r}, which is not among the classes.")
        ax = self._axes(ax, round(1.3 * len(self.classes)))
        if isinstance(self.threshold, float):
            across, cut = self.shares[:, 1], self.threshold
            self._label_x(f"Vote share of class {label_of(self.classes[1])}")
        else:
            across, cut = self._leads(codes), 0.0
            self._label_x("Lead of the true class in vote share, after offsets")
        down = codes + 0.6 * (np.arange(len(codes)) * _GOLDEN_RATIO % 1 - 0.5)
        is_right = recentre(self.shares, self.threshold).argmax(axis=1) == codes
        points: dict[str, Any] = {"s": 14, "alpha": 0.6, "rasterized": len(codes) > 5000}
        crosses: dict[str, Any] = points | {"marker": "x"}
        self.right_, self.wrong_ = (
            ax.scatter(across[rows], down[rows], **defaults | style)
            for rows, defaults in ((is_right, points), (~is_right, crosses))
        )
        self.threshold_line_ = ax.axvline(cut, color="black", linestyle="--", linewidth=1)
        self._legend(
            [self.right_, self.wrong_, self.threshold_line_],
            [
                f"right ({is_right.sum():,})",
                f"wrong ({(~is_right).sum():,})",
                f"threshold {cut:.3g}",
            ],
        )
        self._label_rows(list(self.classes))
        ax.set_ylabel("True class")
        return self

    def _leads(self, codes: Array) -> Array:
        shifted = self.shares - self.threshold
        is_own = codes[:, None] == np.arange(len(self.classes))
        return shifted[is_own] - np.where(is_own, -np.inf, shifted).max(axis=1)
