"""Bad input gets an error that names the cause, before the search has got anywhere."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation
from rase_plugins.learners import KNN, Logistic

X = np.random.default_rng(0).normal(size=(40, 4))
Y = np.arange(40) % 2
FRAME = pd.DataFrame(X, columns=["age", "CD4+", "dose", "bmi"])


class NoProgress:
    @rase.hookimpl
    def rase_progress(self):
        raise AssertionError("the search should not have got this far")


def fit(X=X, y=Y, fit_params=None, **params):
    rase.RaSEClassifier(plugins=[NoProgress()], **params).fit(X, y, **fit_params or {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.ones(40)}, "only one class.*at least two"),
        ({"y": Y[:30]}, "40 rows, but y has 30"),
        ({"y": ["a", None] * 20}, "y is missing .* rows 1, 3"),
        ({"y": np.array(["a", 1] * 20, object)}, "mixes text and numbers"),
        ({"y": X[:, 0]}, "continuous"),
        ({"X": np.where(X > 1.5, np.inf, X)}, "infinity in the columns"),
        ({"X": FRAME.assign(sex=["f", "m"] * 20).to_numpy()}, "text .* columns \\d.*encode"),
        ({"X": FRAME.assign(seen=pd.Timestamp("2020-01-01"))}, "dates .* 'seen'"),
        ({"X": np.ones((40, 3))}, "Every column of X is constant"),
        ({"X": sparse.csr_array((40, 2**24))}, "Sparse X .* limited to"),
        ({"fit_params": {"groups": [1, 2]}}, "40 rows, but groups has 2"),
        ({"fit_params": {"groups": np.ones(40)}}, "at least two groups"),
        ({"fit_params": {"sample_weight": Y - 0.5}}, "negative weight"),
        ({"fit_params": {"X_val": X, "y_val": Y + 1}}, "classes that y lacks: 2"),
        ({"fit_params": {"X_val": X[:, :2], "y_val": Y}}, "2 features"),
        ({"learner": "ldaa"}, "Unknown learner 'ldaa'. Did you mean 'lda'"),
        ({"learner": SVC}, "instance"),
        ({"learner": []}, "at least one learner"),
        ({"learner": Ridge()}, "'Ridge' does regression"),
        ({"learner": KNN(k=0)}, "k must be a positive integer"),
        ({"learner": Logistic(lower=1)}, "lower <= 0 <= upper"),
        ({"learner": "knn", "criterion": "ric"}, "'ric' cannot score the learner 'knn'.*'cv'"),
        ({"criterion": "gini"}, "Unknown criterion 'gini'.*Choose from aic"),
        ({"criterion": "validation"}, "needs X_val"),
        ({"criterion": CrossValidation(1)}, "cv must be"),
        ({"criterion": CrossValidation([([0], [99])])}, "must index the 40 rows"),
        ({"criterion": CrossValidation(metric="f2")}, "Unknown metric 'f2'"),
        ({"criterion": lambda c: 0.0}, "returned shape \\(\\).*one score for each"),
        ({"distribution": lambda rng, count, context: [[4]] * count}, "index 4.*out of range"),
        ({"max_features": {"lad": 2}}, "max_features names \\['lad'\\]"),
        ({"max_samples": 1.5}, "max_samples"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_estimators": 10**9}, "Lower n_estimators"),
        ({"n_candidates": 10**12}, "Lower n_candidates"),
        ({"n_iter": -1}, "n_iter"),
        ({"voting": "loud"}, "voting must be"),
        ({"threshold": 1}, "threshold must be"),
        ({"fit_params": {"X_val": X}}, "both X_val and y_val"),
        ({"n_lineages": 41}, "n_lineages=41 is too many.*at most 40"),
        ({"n_iter": (3, 2)}, "n_iter"),
        ({"n_candidates": [20, 0]}, "n_candidates"),
        ({"learner": KNN(robust="yes")}, "robust must be"),
        ({"checkpoint": 3}, "checkpoint must be a path"),
        # A parameter that would have no effect.
        ({"learner_sampler": "fixed"}, "learner_sampler has no effect"),
        ({"learner": "lda", "learner_sampler": "fixed"}, "learner_sampler has no effect"),
        ({"learner": "lda", "stacking": True}, "no effect with one learner"),
        ({"shortlist": True}, "shortlist=True has no effect"),
        ({"learner": ["lda", "qda"], "n_candidates": {"lda": 5}}, "only with stacking"),
        ({"class_weight": "even"}, "class_weight must be"),
    ],
)
def test_refusal(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


def test_knn_on_too_many_rows_is_refused_with_the_setting_to_change():
    with pytest.raises(ValueError, match="Set max_samples"):
        fit(np.arange(70_000.0)[:, None], np.arange(70_000) % 2, learner="knn", max_samples=None)


def test_scores_that_are_all_nan_are_an_error():
    model = rase.RaSEClassifier("lda", criterion=lambda c: np.full(len(c), np.nan), n_estimators=2)
    with pytest.raises(ValueError, match="No candidate got a finite score"):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("subspaces", "message"),
    [
        ([[0, 0]], "repeats feature 0"),
        ([[-1]], "out of range"),
        ([[]], "empty"),
        ([[0.5]], "integer"),
        ([0, 1], "sequence of subspaces"),
    ],
)
def test_bad_subspaces(subspaces, message):
    with pytest.raises(ValueError, match=message):
        rase.score_subspaces(X, Y, subspaces)
