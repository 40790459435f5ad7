"""What "auto" and "published" mean for each estimator. docs/accuracy.md has the evidence."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from typing import Any, ClassVar

from rase_builtins.criteria.information import SizePenalty
from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut
from rase_builtins.criteria.racing import Race
from rase_builtins.learners.additive import Additive
from rase_builtins.learners.gaussian import LDA, QDA
from rase_builtins.learners.kernel_ridge import KernelRidge
from rase_builtins.learners.knn import KNN
from rase_builtins.learners.linear import Linear
from rase_builtins.learners.log_linear import Cox, Poisson
from rase_builtins.learners.logistic import Logistic
from rase_builtins.sampling.evolving import Evolving
from rase_builtins.sampling.hierarchical import Hierarchical
from rase_builtins.sampling.shortlist import Shortlist
from rase_core.protocols.learner import Learner
from rase_core.protocols.target import Target

ROW_SHARE = 0.8
ROW_CAP = 500
N_LINEAGES = 5
_PAIRS = 0.05
_MOST_MARGINAL = 0.3
_MOST_UNGUIDED = 1000  # features, among which uniform draws meet each one often enough
_NEIGHBOURS = KNN((4, 12), False, "tapered", "clip"), KNN((4, 12), True, "tapered", "normal")
_BLEND = [
    KernelRidge(gamma=0.5, limit=1.0, robust="normal"),
    KernelRidge("linear", emphasis="association"),
    KernelRidge("linear", emphasis="association", limit=1.0, robust="normal"),
    KernelRidge(gamma=3.0, emphasis="eta", scale=False, n_landmarks=600, robust="clip"),
]
BLENDS = {
    "classification": _BLEND,
    "regression": [
        KernelRidge("linear"),
        *_BLEND,
        KernelRidge(emphasis="eta", n_landmarks=250, robust="normal"),
    ],
    # Few events cannot choose a penalty, and a light one must earn its share. Real cohorts have
    # many weak genes, so the members start with little.
    "survival": {
        "members": 63,
        KernelRidge(gamma=0.5, limit=1.0, penalty=0.3): 170,
        KernelRidge(gamma=0.5, limit=1.0, emphasis="association", penalty=0.3): 170,
        KernelRidge("linear", penalty=0.002): 17,
    },
}
# The usual linear model of each outcome, on whose scale an interaction must show.
PLAIN: dict[str, Learner] = {
    "classification": Logistic(),
    "regression": Linear(),
    "counts": Poisson(),
    "survival": Cox(),
}
SHORTLISTS = {
    "classification": Shortlist([LDA(), QDA(), KNN(11, True)], LeaveOneOut("brier"), keep=1),
    "regression": Shortlist([Linear(), KNN(7, True)], LeaveOneOut(), keep=2),
}


class Predicting:
    """The rules of an estimator whose members predict."""

    is_screening: ClassVar[bool] = False
    learners: ClassVar[dict[str, dict[str, Any]]] = {
        "auto": {
            "classification": [LDA("normal"), QDA("normal"), *_NEIGHBOURS],
            # The response may be linear in a skewed column, or in anything like its logarithm.
            "regression": [Linear("clip"), Linear("normal"), *_NEIGHBOURS],
            "counts": [Poisson(robust="normal"), Linear("clip"), Linear("normal"), *_NEIGHBOURS],
            "survival": Cox(robust="normal"),
        }
    }
    # What the defaults and `as_published` leave in ``learner_sampler``, even where it is idle.
    preset_samplers: ClassVar[tuple[str, ...]] = ("adaptive",)
    first_candidates: ClassVar[int] = 130  # for the default learners
    decay: ClassVar[float] = 1.0
    draws: ClassVar[type[Hierarchical]] = Evolving

    def iterations(self, is_batched: bool) -> tuple[int, int]:
        """Return the fewest and the most iterations."""
        return 2, 6 if is_batched else 3

    def published_candidates(self, n_features: int, max_size: int) -> int:
        """Return the papers' B2."""
        return 500

    def distribution(self, n_features: int, is_default: bool) -> Any:
        """Guide only the default learners, so that a user's finds what it finds by itself."""
        guided = self.draws(marginal=_marginal(n_features), pairs=_PAIRS)
        return guided if is_default else guided.name

    def candidates(
        self, n_features: int, max_size: int, effort: float, default: str | None
    ) -> list[int]:
        """Return B2 by round. ``default`` names the learner if it is one of the defaults.

        A mild choice over several rounds overfits less than a hard one.
        """
        # kNN costs the most, and among very many features it gains the least from more draws.
        power = 3 if default in [learner.name for learner in _NEIGHBOURS] else 1
        guided = self.first_candidates * (1 - _marginal(n_features)) ** power
        first = round(guided if default else 200 * sqrt(max(n_features / 2000, 1)))
        return [ceil(round(effort * first * self.decay**round_, 6)) for round_ in range(7)]

    def criterion(self, learners: Sequence[Learner], task: str) -> Any:
        """Return one learner's own default, or for several a smooth held-out loss."""
        is_smooth = task == "classification" and all(one.has_probabilities for one in learners)
        if len(learners) == 1 and (learners[0].is_batched or learners[0].default_criterion != "cv"):
            return learners[0].default_criterion
        return _held_out(learners, "brier" if is_smooth else "auto")

    def published_criterion(self, learner: Learner) -> Any:
        """Return the papers' criterion for one learner."""
        return learner.published_criterion or learner.default_criterion


class Classifying(Predicting):
    """The classifier's rules."""

    draws = Hierarchical
    first_candidates = 200
    decay = 0.7  # once eta has found the signals, a hard choice mostly fits noise


class Screening(Predicting):
    """The screener's rules."""

    is_screening = True
    learners: ClassVar[dict[str, dict[str, Any]]] = {
        "auto": {
            # QDA is the cheap way to meet a pair of features that matter only together.
            "classification": {
                LDA("normal"): 2,
                QDA("normal"): 5,
                KNN(scale=True, robust="normal"): 1,
            },
            "regression": [Linear("normal"), KNN((3, 8), scale=True, robust="normal")],
            "counts": Poisson(robust="normal"),
            "survival": Cox(robust="normal"),
        },
        "published": {
            "classification": "lda",
            "regression": "linear",
            "counts": "poisson",
            "survival": "cox",
        },
    }
    preset_samplers = ("fixed", "adaptive")

    def iterations(self, is_batched: bool) -> tuple[int, int]:
        """Return a fixed number, since no fold is held out."""
        return (5, 5) if is_batched else (2, 2)

    def published_candidates(self, n_features: int, max_size: int) -> int:
        """Return 20 floor(p / D)."""
        return 20 * max(n_features // max_size, 1)

    def candidates(
        self, n_features: int, max_size: int, effort: float, default: str | None
    ) -> list[int]:
        """Return 10 p / D, within bounds. Guided draws need not meet every pair, so far fewer."""
        if not default:
            return [ceil(effort * min(max(10 * n_features // max_size, 150), 3000))]
        later = min(max(n_features // 100, 150), 3000)
        return [2 * later, later]

    def criterion(self, learners: Sequence[Learner], task: str) -> Any:
        """For several learners, penalise size. Absolute error shrugs off heavy tails."""
        criterion = super().criterion(learners, task)
        if len(learners) == 1:
            return criterion
        return SizePenalty(
            _held_out(learners, "absolute_error") if task == "regression" else criterion
        )

    def published_criterion(self, learner: Learner) -> Any:
        """Return the learner's own default."""
        return learner.default_criterion


class Selecting(Screening):
    """The selector's rules. Its search need only nominate, so it is shorter."""

    learners: ClassVar[dict[str, dict[str, Any]]] = {
        "auto": Screening.learners["auto"]
        | {"regression": [Additive(), *Screening.learners["auto"]["regression"]]}
    }

    def iterations(self, is_batched: bool) -> tuple[int, int]:
        """Return a fixed number, since no fold is held out."""
        return 2, 2


def for_task[T](table: Mapping[str, T], target: Target) -> T | None:
    """Return a table's entry for an outcome, or for the task of which it is a special case."""
    return next((table[task] for task in target.tasks() if task in table), None)


def _marginal(n_features: int) -> float:
    return round(_MOST_MARGINAL * max(1 - _MOST_UNGUIDED / n_features, 0), 2)


def _held_out(learners: Sequence[Learner], metric: str) -> Any:
    if all(learner.prefers_leave_one_out for learner in learners):
        return LeaveOneOut(metric)
    is_batched = all(learner.is_batched for learner in learners)
    return (CrossValidation if is_batched else Race)(metric=metric)
