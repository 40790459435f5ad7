"""The settings of the RaSE papers."""

from collections.abc import Mapping
from typing import Any

from rase_builtins.learners.knn import KNN

SUPER_LEARNERS = ("lda", "qda", "knn")
SCREENING_LEARNER = {"classification": "lda", "regression": "linear"}
# Where a learner's own default criterion is not the published one.
_CLASSIFIER_CRITERIA = {"tree": "training"}
PUBLISHED_CANDIDATES = 500
_COMMON = {
    "distribution": "hierarchical",
    "learner_sampler": "adaptive",
    "n_estimators": 200,
    "n_candidates": "published",
    "max_features": "published",
    "max_samples": None,
}


def _is_super(learner: Any) -> bool:
    return isinstance(learner, list | tuple | Mapping)


def classifier_settings(learner: Any) -> dict[str, Any]:
    """Return the parameters of Tian and Feng's RaSE, or of Zhu and Feng's Super RaSE."""
    criterion = "cv" if _is_super(learner) else "auto"
    if isinstance(learner, str):
        criterion = _CLASSIFIER_CRITERIA.get(learner, criterion)
    return _COMMON | {
        "learner": learner,
        "criterion": criterion,
        "voting": "hard",
        "threshold": "training",
        "stacking": False,
        "oob_score": False,
    }


def screener_settings(learner: Any) -> dict[str, Any]:
    """Return the parameters of Tian and Feng's RaSE screening."""
    is_knn = isinstance(learner, str) and learner == "knn"
    return _COMMON | {
        "learner": KNN(5, scale=True) if is_knn else learner,
        "criterion": "cv" if _is_super(learner) else "auto",
    }
