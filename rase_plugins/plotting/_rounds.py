"""How eta, zeta and the errors change from round to round."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rase_core.engine.ranking import pooled_eta
from rase_plugins.plotting._display import Display, fitted, ranked_features

_ERRORS = {
    "training_error": "training",
    "oob_error": "out of bag",
    "validation_error": "validation",
    "covariates_error": "covariates alone",
}
# Each lap of the ten default colours gets its own marker or hatch.
_N_COLOURS = 10
_MARKERS = "os^Dv"
_HATCHES = ("", "//", "..", "xx")


class _RoundsDisplay(Display):
    def _label_rounds(self, n_rounds: int) -> None:
        self.ax_.set_xticks(range(0, n_rounds, -(-n_rounds // 12)))
        self.ax_.set(xlim=(-0.5, n_rounds - 0.5), xlabel="Round")
        self.ax_.set_ylim(bottom=0)

    def _line(self, values: ArrayLike, position: int, style: dict[str, Any]) -> Any:
        marker = _MARKERS[position // _N_COLOURS % len(_MARKERS)]
        (line,) = self.ax_.plot(values, marker=marker, clip_on=False)
        line.set(**style)
        return line


class EtaDisplay(_RoundsDisplay):
    """Lines of eta_j = #{winners that hold feature j} / B1 in each round, for the best features.

    Parameters
    ----------
    names : sequence of str
        The features to show.
    eta : array-like of shape (rounds, len(names))
        Their shares of the winners.
    highest_other : array-like of shape (rounds,), optional
        The highest eta among the features that are not shown, drawn as a dashed line.

    Attributes
    ----------
    ax_, figure_, lines_
        The axes, the figure, and a line for each feature.
    """

    def __init__(
        self, names: Sequence[str], eta: ArrayLike, highest_other: ArrayLike | None = None
    ) -> None:
        self.names = list(names)
        self.eta = np.asarray(eta)
        self.highest_other = highest_other

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_features: int = 10,
        feature_names: Sequence[str] | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot any fitted estimator that searches for subspaces.

        Parameters
        ----------
        estimator : estimator
            The fitted estimator.
        n_features : int, default=10
            How many of the last round's best features to follow.
        feature_names, ax
            As in `FeatureRankingDisplay.from_estimator`.
        **style
            Properties of the lines.
        """
        best, rest = ranked_features(estimator, n_features, feature_names)
        eta = np.array([pooled_eta(r.eta, estimator.identical_to_) for r in estimator.history_])
        highest = eta[:, rest.index].max(axis=1) if len(rest) else None
        return cls(best.feature, eta[:, best.index], highest).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` holds properties of the lines."""
        ax = self._axes(ax, max(len(self.names) + 1, 12))
        self.lines_ = [self._line(eta, at, style) for at, eta in enumerate(self.eta.T)]
        handles, names = list(self.lines_), list(self.names)
        if self.highest_other is not None:
            handles += ax.plot(self.highest_other, "k_--", linewidth=1)
            names.append("highest of the rest")
        self._legend(handles, names)
        self._label_rounds(len(self.eta))
        ax.set_ylabel(r"Share of winning subspaces, $\eta$")
        return self


class ZetaDisplay(_RoundsDisplay):
    """Stacked bars of zeta_m = #{winners that use learner m} / B1 in each round.

    Parameters
    ----------
    zeta : dict of str to array-like of shape (rounds,)
        Each learner's shares.

    Attributes
    ----------
    ax_, figure_, bars_
        The axes, the figure, and a set of bars for each learner.
    """

    def __init__(self, zeta: Mapping[str, ArrayLike]) -> None:
        self.zeta = {name: np.asarray(shares) for name, shares in zeta.items()}

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None, **style: Any) -> Self:
        """Plot a fitted estimator that searches for subspaces. The rest is as in `plot`."""
        history = fitted(estimator).history_
        zeta = {name: [result.zeta[name] for result in history] for name in estimator.zeta_}
        return cls(zeta).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` goes to ``Axes.bar``."""
        ax = self._axes(ax, max(len(self.zeta), 12))
        shares = np.array(list(self.zeta.values()))
        self.bars_ = []
        for at, (own, top) in enumerate(zip(shares, shares.cumsum(axis=0), strict=True)):
            defaults: dict[str, Any] = {"hatch": _HATCHES[at // _N_COLOURS % len(_HATCHES)]}
            self.bars_.append(ax.bar(range(len(own)), own, bottom=top - own, **defaults | style))
        self._legend(self.bars_[::-1], list(self.zeta)[::-1])
        self._label_rounds(shares.shape[1])
        ax.set_ylabel(r"Share of winners, $\zeta$")
        ax.set_ylim(top=1)
        return self


class ErrorDisplay(_RoundsDisplay):
    """Lines of the training, out-of-bag and validation error in each round.

    Parameters
    ----------
    errors : dict of str to array-like of shape (rounds,)
        Each line's name and values.
    quantity : str, default="Error"
        The label of the vertical axis.

    Attributes
    ----------
    ax_, figure_, lines_
        The axes, the figure, and a line for each kind of error.
    """

    def __init__(self, errors: Mapping[str, ArrayLike], quantity: str = "Error") -> None:
        self.errors = {name: np.asarray(values) for name, values in errors.items()}
        self.quantity = quantity

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None, **style: Any) -> Self:
        """Plot the errors that a fit measured. The rest is as in `plot`."""
        history = fitted(estimator).history_
        errors = {
            name: [result.metrics.get(key, np.nan) for result in history]
            for key, name in _ERRORS.items()
            if any(key in result.metrics for result in history)
        }
        if not errors:
            raise ValueError(f"A {type(estimator).__name__} does not predict, so has no errors.")
        return cls(errors, estimator._ensemble.target.error_name).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on ``ax`` or on a new figure. ``style`` holds properties of the lines."""
        self._axes(ax).update_datalim([(0, 0)])
        self.lines_ = [self._line(e, at, style) for at, e in enumerate(self.errors.values())]
        self._legend(self.lines_, list(self.errors))
        self._label_rounds(max(map(len, self.errors.values())))
        self._label_y(self.quantity)
        return self
