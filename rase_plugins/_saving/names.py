"""The names by which files refer to our classes and functions.

They are part of the format: a class may move or be renamed, but its key here must stay.
"""

from typing import Any

from rase_builtins.learners.adapter import EstimatorModels
from rase_builtins.learners.affine import AffineModels
from rase_builtins.learners.boosting import BoostedClassifier, BoostedRegressor
from rase_builtins.learners.gamma import GammaModels
from rase_builtins.learners.gaussian import GaussianModels
from rase_builtins.learners.knn import KNNModels
from rase_builtins.learners.tree import TreeModels
from rase_builtins.observers.tracker import MLflowTracker
from rase_core.batch import Batch
from rase_core.engine import Lineage
from rase_core.ensemble import Ensemble, Members
from rase_core.events import RoundResult, RunRecord
from rase_core.evidence import Evidence
from rase_plugins import criteria, learners, sampling
from rase_plugins._classifier import RaSEClassifier
from rase_plugins._regressor import RaSERegressor
from rase_plugins._screener import RaSEScreener
from rase_plugins._search import SearchState
from rase_plugins._term_selector import RandomProjectionTermSelector

BUNDLED: dict[str, Any] = {
    "RaSEClassifier": RaSEClassifier,
    "RaSERegressor": RaSERegressor,
    "RaSEScreener": RaSEScreener,
    "RandomProjectionTermSelector": RandomProjectionTermSelector,
    "MLflowTracker": MLflowTracker,
    "Batch": Batch,
    "RoundResult": RoundResult,
    "RunRecord": RunRecord,
    "learners.Adapter": learners.Adapter,
    "learners.Gamma": learners.Gamma,
    "learners.KNN": learners.KNN,
    "learners.LDA": learners.LDA,
    "learners.Linear": learners.Linear,
    "learners.Logistic": learners.Logistic,
    "learners.QDA": learners.QDA,
    "learners.RandomForest": learners.RandomForest,
    "learners.SVM": learners.SVM,
    "learners.Tree": learners.Tree,
    "learners.XGBoost": learners.XGBoost,
    "criteria.AIC": criteria.AIC,
    "criteria.BIC": criteria.BIC,
    "criteria.CrossValidation": criteria.CrossValidation,
    "criteria.EBIC": criteria.EBIC,
    "criteria.LeaveOneOut": criteria.LeaveOneOut,
    "criteria.Metric": criteria.Metric,
    "criteria.NonparametricRIC": criteria.NonparametricRIC,
    "criteria.RIC": criteria.RIC,
    "criteria.SizePenalty": criteria.SizePenalty,
    "criteria.Training": criteria.Training,
    "criteria.Validation": criteria.Validation,
    "sampling.Evolving": sampling.Evolving,
    "sampling.Hierarchical": sampling.Hierarchical,
    "sampling.adaptive": sampling.adaptive,
    "sampling.fixed": sampling.fixed,
    "models.Affine": AffineModels,
    "models.BoostedClassifier": BoostedClassifier,
    "models.BoostedRegressor": BoostedRegressor,
    "models.Estimators": EstimatorModels,
    "models.Gamma": GammaModels,
    "models.Gaussian": GaussianModels,
    "models.KNN": KNNModels,
    "models.Tree": TreeModels,
    "state.Ensemble": Ensemble,
    "state.Evidence": Evidence,
    "state.Lineage": Lineage,
    "state.Members": Members,
    "state.Search": SearchState,
}
