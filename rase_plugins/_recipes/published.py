"""The settings of the RaSE papers, as tables of public parameters."""

from typing import Any

SUPER_LEARNERS = ("lda", "qda", "knn")
SCREENER: dict[str, Any] = {
    "criterion": "published",
    "distribution": "hierarchical",
    "learner_sampler": "adaptive",
    "n_estimators": 200,
    "n_lineages": 1,
    "n_candidates": "published",
    "max_features": "published",
    "max_samples": None,
    "shortlist": False,
}
CLASSIFIER: dict[str, Any] = SCREENER | {
    "voting": "hard",
    "threshold": "training",
    "stacking": False,
    "blend": None,
    "oob_score": False,
}
