"""A time to an event, as a kind of outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar

from rase_builtins.criteria.metrics import Metric
from rase_builtins.risk_sets import RiskSets
from rase_core.arrays import Array
from rase_core.naming import listed
from rase_core.protocols.candidates import Candidates
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Predictions, Target

_SLOPES = 0.01, 5.0  # the least and the most log hazard for one standard deviation of risk


def discordance(y: Array, risks: Array, weights: Array) -> Array:
    """Return 1 - Harrell's C, which is one half if no pair can be compared."""
    return (1 - np.nan_to_num(RiskSets.of(y, weights).concordance(risks), nan=0.5)).round(12)


def partial_likelihood(y: Array, risks: Array, weights: Array) -> Array:
    """Return -log partial likelihood over the number of rows, taking risks as log hazards."""
    return RiskSets.of(y, weights).losses(risks).sum(axis=1) / weights.sum()


@dataclass(frozen=True, eq=False)
class Baseline(Storable):
    """S(t | risk) = exp(-H(t) exp(slope (risk - center))), where H steps up at ``times``."""

    times: Array
    hazard: Array
    slope: float
    center: float

    def check(self) -> None:
        """Refuse a hazard that does not match the times."""
        self.require_array("hazard", len(self.require_array("times", None)))

    def curves(self, risks: Array, times: Array) -> Array:
        """Return S, of shape (risks, times)."""
        hazard = np.append(0, self.hazard)[np.searchsorted(self.times, times, "right")]
        ratios = np.exp(np.minimum(self.slope * (risks - self.center), 700))
        return np.exp(-np.outer(ratios, hazard))


@dataclass(frozen=True)
class Survival(Target):
    """Right-censored times, coded as (event, time). Members give log hazards, which are averaged.

    The error is 1 - Harrell's C. The loss is the partial likelihood, at the risks' best scale.
    """

    task = "survival"
    n_columns = 2
    error_name = "1 - Harrell's C"
    metrics = (("c_index", Metric(discordance)), ("partial_likelihood", Metric(partial_likelihood)))

    @classmethod
    def learn(cls, y: Any, weights: Array) -> Self:
        """Refuse rows with no event."""
        if not cls().encode(y, "y")[weights > 0, 0].any():
            raise ValueError(
                f"y has no events: all of the rows {listed(np.flatnonzero(weights).tolist())} are "
                "censored. The event must be True or 1 where it was observed."
            )
        return cls()

    def encode(self, y: Any, name: str) -> Array:
        """Find which of a frame's two columns is the event, and check the times."""
        columns = [column for _, column in y.items()]
        if any(column.dtype.kind not in "biuf" for column in columns):
            raise ValueError(
                f"{name} must hold an event, as True or 1 where it was observed, and a time, as a "
                f"number. Its columns {listed(y.columns)} are of the types "
                f"{listed(map(str, y.dtypes))}."
            )
        is_event = [column.dtype.kind == "b" for column in columns]
        if not any(is_event):
            is_event = [bool(column.isin([0, 1]).all()) for column in columns]
        if sum(is_event) != 1:
            raise ValueError(
                f"Cannot tell which of the columns {listed(y.columns)} of {name} is the event. "
                "Make that one boolean, and True where the event was observed."
            )
        coded = y.to_numpy(float)[:, :: 1 if is_event[0] else -1].copy()
        if len(wrong := np.flatnonzero((coded[:, 1] < 0) | np.isinf(coded[:, 1]))):
            raise ValueError(
                f"{name} has a negative or infinite time in the rows {listed(wrong.tolist())}. "
                "Correct or drop those rows."
            )
        return coded

    def strata(self, y: Array) -> Array:
        """Return the events."""
        return y[:, 0].astype(int)

    def as_numbers(self, y: Array) -> Array:
        """Return the log-rank scores, on the scale of a log hazard."""
        times, hazard = RiskSets.of(y, np.ones(len(y))).cumulative_hazard(0 * y[:, 0], y[:, 1])
        return (y[:, 0] - hazard[np.searchsorted(times, y[:, 1])]) / (y[:, 0].mean() or 1)

    def scores(self, y: Array) -> Array:
        """Return them as they are. Their ranks would follow whatever drives the censoring."""
        return self.as_numbers(y)

    def direction(self, trends: Array) -> str:
        """Say which way the risk goes."""
        return "higher risk" if trends[0] > 0 else "lower risk"

    def deviance(self, candidates: Candidates) -> Array:
        """Return -2 log partial likelihood."""
        y, weights = candidates.y, candidates.weights
        return 2 * len(y) * partial_likelihood(y, candidates.predict(), weights)

    def losses(self, predictions: Predictions) -> Array:
        """Return each row's part of the partial likelihood."""
        risks, y, weights = predictions
        return RiskSets.of(y, weights).losses(_best_slope(predictions) * risks[None])[0]

    def shares(self, parts: list[Predictions], prior: Array) -> Array:
        """Stack the parts on one scale, since ridge shrinks its risks and Cox's model does not."""
        spreads = np.array([part.values.std() or 1.0 for part in parts])
        risks = [(p.values - p.values.mean()) / s for p, s in zip(parts, spreads, strict=True)]
        _, y, weights = parts[0]
        slope = (np.array(risks) * self.as_numbers(y)).mean(axis=1).max()
        scaled = [Predictions(max(slope, 0) * risk, y, weights) for risk in risks]
        shares = super().shares(scaled, prior) / spreads
        return shares / shares.sum()

    def threshold(
        self, rule: Any, training: Callable[[], Predictions], held_out: Predictions | None
    ) -> Baseline:
        """Return the curves that fit the held-out risks, or without any the training ones."""
        risks, y, weights = known = held_out or training()
        slope, center = _best_slope(known), float(risks.mean())
        steps = RiskSets.of(y, weights).cumulative_hazard(slope * (risks - center), y[:, 1])
        return Baseline(*steps, slope, center)

    def error(self, outputs: Predictions) -> float:
        """Return 1 - Harrell's C."""
        return float(discordance(outputs.y, outputs.values[None], outputs.weights)[0])

    def describe(self, threshold: Baseline) -> dict[str, float]:
        """Return the log hazard for one unit of risk."""
        return {"risk_slope": threshold.slope}


def _best_slope(predictions: Predictions) -> float:
    risks, y, weights = predictions
    sets, spread = RiskSets.of(y, weights), risks.std() or 1.0
    best = minimize_scalar(
        lambda slope: sets.losses(slope / spread * risks[None]).sum(), bounds=_SLOPES
    )
    return float(best.x / spread)
