"""Every learner with every criterion: it prefers the signal, or the error names both."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation

BY_KIND = {
    kind: [entry.name for entry in rase.list_plugins() if entry.kind == kind]
    for kind in ("learner", "criterion")
}
PARAMETRIC = ["lda", "qda", "logistic", "gamma", "linear", "additive"]
PARAMETRIC += ["LogisticRegression", "Ridge"]
NEED_PARAMETERS = ["ric", "nric", "aic", "bic", "ebic"]
NEED_CLASSES = ["ric", "nric", "auc"]
OBJECTS = {"LogisticRegression": LogisticRegression(), "SVC": SVC(), "Ridge": Ridge()}
NO_CLASSES = ("linear", "poisson", "cox", "Ridge")
CLASSIFIERS = [name for name in [*BY_KIND["learner"], *OBJECTS] if name not in NO_CLASSES]
REGRESSORS = ["linear", "additive", "knn", "tree", "xgboost", "svm", "random_forest", "Ridge"]
CASES = [(name, k) for name in CLASSIFIERS for k in (2, 3)] + [(name, 0) for name in REGRESSORS]


def score(name, criterion, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(72) % n_classes if n_classes else rng.uniform(0, 3, 72)
    X = rng.normal(10, 1, (72, 2))
    X[:, 0] += 6 * y
    return rase.score_subspaces(
        X[:36],
        y[:36],
        [[0], [1]],
        OBJECTS.get(name, name),
        criterion,
        task="classification" if n_classes else "regression",
        X_val=X[36:],
        y_val=y[36:],
    )


@pytest.mark.parametrize("criterion", BY_KIND["criterion"])
@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_pair(name, n_classes, criterion):
    lacks_parameters = criterion in NEED_PARAMETERS and name not in PARAMETRIC
    if lacks_parameters or (criterion in NEED_CLASSES and not n_classes):
        with pytest.raises(rase.IncompatibleError, match=f"'{criterion}'.*'{name}'"):
            score(name, criterion, n_classes)
    else:
        signal, noise = score(name, criterion, n_classes)
        assert signal < noise < np.inf


@pytest.mark.parametrize("metric", ["balanced_error", "brier", "log_loss", "auc"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_held_out_metric(name, metric):
    signal, noise = score(name, CrossValidation(4, metric), 3)
    assert signal < noise < np.inf
