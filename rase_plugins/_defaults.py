"""What "auto" means. docs/accuracy.md has the evidence."""

from collections.abc import Sequence
from typing import Any

from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut
from rase_builtins.learners.gaussian import LDA, QDA
from rase_builtins.learners.knn import KNN
from rase_builtins.learners.linear import Linear
from rase_builtins.sampling.shortlist import Shortlist
from rase_core.learner import Learner

LEARNERS: dict[str, Any] = {
    "classification": ["lda", "qda", "knn", "scaled_knn"],
    "regression": ["linear", "knn", "scaled_knn"],
}
SCREENING_LEARNERS = LEARNERS
ROW_SHARE = 0.7
ROW_CAP = 500
N_CANDIDATES = 500
UNBATCHED_CANDIDATES = 25
FEWEST_ITERATIONS = 1
MOST_ITERATIONS = 4
SCREENING_ITERATIONS = 2


def screening_candidates(n_features: int, max_size: int) -> int:
    """Return the screener's B2."""
    return max(5 * n_features // max_size, 100)


def criterion_for(learners: Sequence[Learner], has_classes: bool) -> Any:
    """Return one learner's own default, or for several a smooth held-out loss."""
    if len(learners) == 1:
        return learners[0].default_criterion
    is_smooth = has_classes and all(learner.has_probabilities for learner in learners)
    metric = "brier" if is_smooth else "auto"
    if all(type(learner).out_of_fold is not Learner.out_of_fold for learner in learners):
        return LeaveOneOut(metric)
    return CrossValidation(metric=metric)


def shortlist_for(has_classes: bool) -> Shortlist:
    """Return the scouts of a learner that is not batched."""
    if has_classes:
        return Shortlist([LDA(), QDA(), KNN(11, scale=True)], LeaveOneOut("brier"), keep=1)
    return Shortlist([Linear(), KNN(7, scale=True)], LeaveOneOut(), keep=2)
