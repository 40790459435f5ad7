"""scikit-learn's support vector machine and random forest, for either task."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.svm import SVC, SVR

from rase_builtins.learners.cloning import clone_and_fit
from rase_builtins.learners.one_by_one import EstimatorLearner
from rase_core.arrays import Array
from rase_core.protocols.data import Data


class SVM(EstimatorLearner):
    """A support vector machine. Its probabilities are uncalibrated, from the margins.

    Parameters
    ----------
    C : float, default=1.0
        The penalty on errors. For regression it is in standard units of y, as is the tube of 0.1.
    kernel : str, default="rbf"
        As in scikit-learn.
    gamma : float or str, default="scale"
        As in scikit-learn.
    scale : bool, default=True
        Whether to standardise each column.
    """

    name = "svm"
    tasks = ("classification", "regression")
    has_probabilities = True
    max_rows = 50_000

    def __init__(
        self, C: float = 1.0, kernel: str = "rbf", gamma: float | str = "scale", scale: bool = True
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.scale = scale

    @property
    def standardizes_columns(self) -> bool:
        """As ``scale`` says."""
        return self.scale

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Fit scikit-learn's classifier or regressor."""
        machine = SVC if data.n_classes else SVR
        return clone_and_fit(machine(C=self.C, kernel=self.kernel, gamma=self.gamma), data)


class RandomForest(EstimatorLearner):
    """A small random forest: the ensemble around it already averages over many.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    min_samples_leaf : int, default=3
        The fewest rows in a leaf.
    """

    name = "random_forest"
    tasks = ("classification", "regression")
    accepts_nan = True
    has_probabilities = True

    def __init__(self, n_estimators: int = 10, min_samples_leaf: int = 3) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf

    def fitter(self, data: Data) -> Callable[[Array], Any]:
        """Fit scikit-learn's classifier or regressor."""
        forest = RandomForestClassifier if data.n_classes else RandomForestRegressor
        return clone_and_fit(forest(**self.get_params()), data)
