"""The base classes that plugin authors share with the bundled plugins."""

from rase_builtins.criteria.predictive import PredictiveCriterion
from rase_builtins.learners.one_by_one import EstimatorLearner

__all__ = ["EstimatorLearner", "PredictiveCriterion"]
