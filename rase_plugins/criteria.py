"""The bundled criteria, for setting their parameters."""

from rase_builtins.criteria.information import AIC, BIC, EBIC, RIC, SizePenalty
from rase_builtins.criteria.metrics import Metric
from rase_builtins.criteria.nonparametric import NonparametricRIC
from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut, Training, Validation
from rase_builtins.criteria.racing import Race

__all__ = [
    "AIC",
    "BIC",
    "EBIC",
    "RIC",
    "CrossValidation",
    "LeaveOneOut",
    "Metric",
    "NonparametricRIC",
    "Race",
    "SizePenalty",
    "Training",
    "Validation",
]
