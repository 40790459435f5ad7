"""What the displays share: their axes, and showing users' text as it is."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from rase_plugins._estimators.base import SubspaceSearch

_LONGEST_LABEL = 32
_PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class Display:
    """A plot that has ``ax_`` and ``figure_`` once it is drawn."""

    def _axes(self, ax: Axes | None, n_rows: int = 12) -> Axes:
        """Adopt the axes, or make a figure that is tall enough for ``n_rows`` lines of text."""
        if ax is None:
            height = min(max(1.0 + 0.22 * n_rows, 2.8), 60)
            _, ax = plt.subplots(figsize=(7, height), layout="constrained")
            ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return ax

    def _label_rows(self, names: Sequence[Any]) -> None:
        self.ax_.set_yticks(range(len(names)), map(label_of, names), **_PLAIN_TEXT)
        self.ax_.set_ylim(len(names) - 0.4, -0.6)

    def _label_x(self, text: str) -> None:
        self.ax_.set_xlabel(text, **_PLAIN_TEXT)

    def _label_y(self, text: str) -> None:
        self.ax_.set_ylabel(text, **_PLAIN_TEXT)

    def _legend(self, handles: Sequence[Any], names: Sequence[Any]) -> None:
        # The names are set afterwards, as matplotlib may drop one that starts with an underscore.
        legend = self.ax_.legend(
            handles, ["-"] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=label_of(name), **_PLAIN_TEXT)


def label_of(name: Any) -> str:
    """Return a name on one line, cut in the middle if long: either end may tell names apart."""
    text, half = " ".join(str(name).split()), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def fitted(estimator: Any, expected: type = SubspaceSearch) -> Any:
    """Return the estimator, if it is fitted and of the kind that the plot needs."""
    if not isinstance(estimator, expected):
        wanted = "RaSEClassifier, or another estimator that searches for subspaces"
        raise TypeError(
            f"This plot needs a {wanted if expected is SubspaceSearch else expected.__name__}; "
            f"got a {type(estimator).__name__}. Of a pipeline, pass that step."
        )
    check_is_fitted(estimator)
    return estimator


def ranked_features(
    estimator: Any, count: int, names: Sequence[Any] | None, by: str = "rank"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the top of the ranking table and the rest, under ``names`` if those are given.

    The first of some identical columns stands for them all, so its copies are left out.
    """
    check_scalar(count, "n_features", Integral, min_val=1)
    table = fitted(estimator).ranking_table().sort_values(by, kind="stable")
    if "copy_of" in table:
        table = table[table.copy_of.isna()]
    if names is not None:
        if len(names) != estimator.n_features_in_:
            raise ValueError(
                f"feature_names has {len(names)} names for {estimator.n_features_in_} features."
            )
        table = table.assign(feature=pd.Series(list(names)))
    return table.iloc[:count], table.iloc[count:]
