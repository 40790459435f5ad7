"""The hook implementations that name the bundled objects."""

from typing import Any

from rase_builtins.criteria.information import AIC, BIC, EBIC, RIC
from rase_builtins.criteria.nonparametric import NonparametricRIC
from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut, Training, Validation
from rase_builtins.criteria.racing import Race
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
from rase_builtins.sampling.evolving import Evolving
from rase_builtins.sampling.hierarchical import Hierarchical
from rase_builtins.sampling.learner_samplers import adaptive, fixed
from rase_builtins.survival import Survival
from rase_builtins.targets import Classes, Counts, Numbers
from rase_core.errors import name_of
from rase_core.hookspecs import hookimpl


def _by_name(*plugins: object) -> dict[str, Any]:
    return {name_of(plugin): plugin for plugin in plugins}


@hookimpl
def rase_learners() -> dict[str, Any]:
    """Name the bundled learners."""
    kernels = LDA(), QDA(), KNN(), KNN(scale=True), Logistic(), Tree(), Gamma(), Linear()
    return _by_name(
        *kernels, Poisson(), Cox(), Additive(), KernelRidge(), XGBoost(), SVM(), RandomForest()
    )


@hookimpl
def rase_criteria() -> dict[str, Any]:
    """Name the bundled criteria."""
    predictive = CrossValidation(), LeaveOneOut(), Training(), Validation(), Training("auc")
    return _by_name(RIC(), NonparametricRIC(), AIC(), BIC(), EBIC(), *predictive, Race())


@hookimpl
def rase_distributions() -> dict[str, Any]:
    """Name the bundled distributions."""
    return _by_name(Hierarchical(), Evolving())


@hookimpl
def rase_learner_samplers() -> dict[str, Any]:
    """Name the bundled learner samplers."""
    return _by_name(adaptive, fixed)


@hookimpl
def rase_tasks() -> dict[str, Any]:
    """Name the bundled kinds of outcome."""
    return {kind.task: kind for kind in (Classes, Numbers, Counts, Survival)}
