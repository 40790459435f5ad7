"""Scores from R: RaSEn 3.0.0 and FNN for RIC; MASS, class, glm and lm for the rest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation
from rase_plugins.learners import KNN

SAMPLE = pd.read_csv(Path(__file__).parents[1] / "reference/sample.csv")
SCORES = pd.read_csv(Path(__file__).parents[1] / "reference/scores.csv")
SUBSPACES = [[int(j) for j in features.split()] for features in SCORES.features]
FOLDS = CrossValidation(PredefinedSplit(SAMPLE.fold))
# column: learner, criterion, tolerance
CASES = {
    "ric_lda": ("lda", "ric", 1e-12),
    "ric_qda": ("qda", "ric", 1e-12),
    "ric_gamma": ("gamma", "ric", 1e-11),
    "nric_lda": ("lda", "nric", 1e-6),
    "bic_logistic": ("logistic", "bic", 1e-5),
    "bic_linear": ("linear", "bic", 1e-10),
    "lda_train_errors": ("lda", "training", 1e-8),
    "qda_train_errors": ("qda", "training", 1e-8),
    "lda_cv_errors": ("lda", FOLDS, 1e-8),
    "qda_cv_errors": ("qda", FOLDS, 1e-8),
    **{f"knn{k}_loo_errors": (KNN(k), "loo", 1e-8) for k in (3, 5, 7, 9, 11)},
}


@pytest.mark.parametrize("column", SCORES.columns[1:])
def test_matches_r(column):
    learner, criterion, tolerance = CASES[column]
    y = SAMPLE.response if learner == "linear" else SAMPLE.label
    scores = rase.score_subspaces(SAMPLE.iloc[:, :10], y, SUBSPACES, learner, criterion)
    scale = len(y) if column.endswith("errors") else 1
    np.testing.assert_allclose(scores * scale, SCORES[column], rtol=0, atol=tolerance)


def test_knn_takes_the_best_k_for_each_subspace():
    scores = rase.score_subspaces(SAMPLE.iloc[:, :10], SAMPLE.label, SUBSPACES, "knn")
    np.testing.assert_allclose(scores * 120, SCORES.filter(like="knn").min(axis=1))
