"""Everything that determines a fit, with no name or "auto" left in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Criterion
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Distribution
from rase_core.protocols.learner import Learner

if TYPE_CHECKING:
    from rase_core.engine.allocation import Allocation


class NamedLearner(NamedTuple):
    """A learner, its name in the results, and its share before there is any evidence."""

    name: str
    learner: Learner
    prior: float


class Contender(NamedTuple):
    """A learner in the search: its name, its prior share, its D, and its B2 in each round.

    ``shortlist``, if there is one, picks the candidates that the learner gets to score.
    """

    name: str
    learner: Learner
    prior: float
    max_size: int
    n_candidates: tuple[int, ...]
    shortlist: Callable[[Data, Batch], Array] | None = None

    def candidates_in(self, iteration: int) -> int:
        """Return B2 for a round. The last of ``n_candidates`` holds from then on."""
        return self.n_candidates[min(iteration, len(self.n_candidates) - 1)]


@dataclass(frozen=True, eq=False)
class Recipe:
    """The settings of one fit.

    Attributes
    ----------
    parameters : mapping
        The estimator's public parameters that spell this recipe out. The rest follows from them.
    n_estimators, n_lineages : int
        B1, and the number of independent lineages among which its contests are dealt.
    n_folds : int
        The folds that are held out, or 0. Each of several lineages holds one out. A single
        lineage has all the rows, and one more for each fold is run only to judge it.
    iterations : (int, int)
        The fewest and the most iterations.
    max_samples : float, int or None
        The share or the number of its lineage's rows on which each contest is decided.
    voting, threshold
        How the target averages the members and decides. ``voting`` is None if they never predict.
    reports_held_out : bool
        Whether the errors on the folds are reported.
    ranks_all : bool
        Whether to order even the features that never win.
    blend : sequence of NamedLearner
        The learners that are fitted to the whole table.
    members_prior : float
        The members' share beside those learners, before there is any evidence.
    support : ndarray
        The distinct columns that the distribution may draw. Nothing else uses any other.
    """

    parameters: Mapping[str, Any]
    contenders: Sequence[Contender]
    allocation: Allocation
    criterion: Criterion
    distribution: Distribution
    n_estimators: int
    n_lineages: int
    n_folds: int
    iterations: tuple[int, int]
    max_samples: float | None
    seed: int
    voting: str | None = None
    threshold: Any = None
    reports_held_out: bool = False
    ranks_all: bool = False
    blend: Sequence[NamedLearner] = ()
    members_prior: float = 0.5
    support: Array = field(default_factory=lambda: np.zeros(0, int))

    @property
    def prior(self) -> Array:
        """Each learner's share before there is any evidence."""
        return frozen([contender.prior for contender in self.contenders])

    @property
    def blend_names(self) -> list[str]:
        """The parts of the blend, of which the members are the first."""
        return ["members", *(part.name for part in self.blend)]

    @property
    def blend_prior(self) -> Array:
        """Their shares before there is any evidence."""
        weights = np.array([self.members_prior, *(part.prior for part in self.blend)])
        weights[1:] *= 1 - self.members_prior
        return frozen(weights / weights.sum())

    @property
    def is_batched(self) -> bool:
        """Whether every learner is, so that threads can run side by side."""
        return all(contender.learner.is_batched for contender in self.contenders)
