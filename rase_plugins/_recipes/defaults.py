"""What "auto" means. docs/accuracy.md has the evidence."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

from rase_builtins.criteria.information import SizePenalty
from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut
from rase_builtins.learners.gaussian import LDA, QDA
from rase_builtins.learners.knn import KNN
from rase_builtins.learners.linear import Linear
from rase_builtins.sampling.shortlist import Shortlist
from rase_core.protocols.learner import Learner

_NEIGHBOURS = [KNN((4, 9, 16), scale, "tapered") for scale in (False, True)]
LEARNERS: dict[str, Any] = {
    "classification": ["lda", "qda", *_NEIGHBOURS],
    "regression": ["linear", *_NEIGHBOURS],
}
# QDA is the cheap way to meet a pair of features that matter only together.
SCREENING_LEARNERS: dict[str, Any] = {
    "classification": {"lda": 2, "qda": 5, "scaled_knn": 1},
    "regression": ["linear", KNN((3, 8), scale=True)],
}
ROW_SHARE = 0.8
ROW_CAP = 500
# Once eta has found the signals, a hard choice among candidates mostly fits noise.
CANDIDATE_DECAY = 0.7
UNBATCHED_CANDIDATES = 25
ITERATIONS = 2, 6
UNBATCHED_ITERATIONS = 2, 3
PATIENCE = 2
SCREENING_ITERATIONS = 5


def candidates_for(n_features: int) -> int:
    """Return B2. A mild choice over several rounds overfits less than a hard one."""
    return round(200 * sqrt(max(n_features / 2000, 1)))


def effort_for(learner: Learner) -> float:
    """Return a stacked learner's share of B2. With more, LDA would overfit before kNN is ready."""
    return 0.3 if isinstance(learner, LDA) else 1.0


def screening_candidates(n_features: int, max_size: int) -> int:
    """Return the screener's B2."""
    return min(max(10 * n_features // max_size, 150), 3000)


def size_for(learner: Learner, published_size: int) -> int:
    """Return D. kNN has no coefficients to overfit, so it can use more features."""
    return min(2 * published_size, 24) if isinstance(learner, KNN) else published_size


def screening_size(learner: Learner, published_size: int) -> int:
    """Return the screener's D. In a large subspace, noise hides a weak signal from kNN."""
    return min(published_size, 8) if isinstance(learner, KNN) else published_size


def screening_criterion(has_classes: bool) -> SizePenalty:
    """Return the criterion of the default screener. Absolute error shrugs off heavy tails."""
    return SizePenalty(LeaveOneOut("brier" if has_classes else "absolute_error"))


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
