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
from rase_builtins.mlflow.tracker import MLflowTracker
from rase_core.engine.evidence import Evidence
from rase_core.engine.round import Lineage
from rase_core.ensemble.members import Ensemble, Members
from rase_core.protocols.batch import Batch
from rase_core.protocols.events import RoundResult, RunRecord
from rase_plugins import criteria, learners, sampling
from rase_plugins._estimators.base import SearchState
from rase_plugins._estimators.classifier import RaSEClassifier
from rase_plugins._estimators.regressor import RaSERegressor
from rase_plugins._estimators.screener import RaSEScreener
from rase_plugins._terms.selector import RandomProjectionTermSelector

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
