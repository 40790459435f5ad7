"""Plots of fitted estimators, in the manner of scikit-learn's Display classes."""

from rase_plugins.plotting._q_values import QValueDisplay
from rase_plugins.plotting._ranking import FeatureRankingDisplay
from rase_plugins.plotting._rounds import ErrorDisplay, EtaDisplay, ZetaDisplay
from rase_plugins.plotting._votes import VoteShareDisplay

__all__ = [
    "ErrorDisplay",
    "EtaDisplay",
    "FeatureRankingDisplay",
    "QValueDisplay",
    "VoteShareDisplay",
    "ZetaDisplay",
]
