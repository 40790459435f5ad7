"""The bundled learners, for setting their parameters."""

from rase_builtins.learners.adapter import Adapter
from rase_builtins.learners.additive import Additive
from rase_builtins.learners.boosting import XGBoost
from rase_builtins.learners.gamma import Gamma
from rase_builtins.learners.gaussian import LDA, QDA
from rase_builtins.learners.kernel_ridge import KernelRidge
from rase_builtins.learners.knn import KNN
from rase_builtins.learners.linear import Linear
from rase_builtins.learners.log_linear import Cox, Poisson
from rase_builtins.learners.logistic import Logistic
from rase_builtins.learners.sklearn_presets import SVM, RandomForest
from rase_builtins.learners.tree import Tree

__all__ = [
    "KNN",
    "LDA",
    "QDA",
    "SVM",
    "Adapter",
    "Additive",
    "Cox",
    "Gamma",
    "KernelRidge",
    "Linear",
    "Logistic",
    "Poisson",
    "RandomForest",
    "Tree",
    "XGBoost",
]
