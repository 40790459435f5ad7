"""How several learners share a lineage's contests, and then the model's members."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from rase_core.arrays import Array, earlier_equals, frozen
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import Lineage, Winners
from rase_core.ensemble.stacking import apportion
from rase_core.protocols.distribution import LearnerSampler, learner_chances

_SHARED_ETA = 1 / 3  # how much learners that search apart learn from one another


class Contests(NamedTuple):
    """Some contests of one kind: each learner's chance of a candidate, their number, and B2."""

    chances: Array
    number: int
    n_candidates: int


class Allocation(Protocol):
    """A strategy for several learners."""

    def contests(
        self, recipe: Recipe, lineage: Lineage, number: int, iteration: int
    ) -> list[Contests]:
        """Plan a lineage's next ``number`` contests."""

    def shares(self, winners: Winners, best: Array) -> Array:
        """Return the learners' shares, given those that predict other rows ``best``."""

    def eta(self, own: Array, overall: Array) -> Array:
        """Return what guides a learner's next draws, from its own eta and its lineage's."""

    def members(self, winners: Sequence[Winners], best: Array, count: int) -> Winners:
        """Choose the model's ``count`` members from its lineages' winners."""


@dataclass(frozen=True)
class Competition:
    """Super RaSE: learners meet in every contest, drawn by a sampler, and the winners vote."""

    sampler: LearnerSampler | None = None  # a single learner needs none

    def contests(
        self, recipe: Recipe, lineage: Lineage, number: int, iteration: int
    ) -> list[Contests]:
        """Mix the learners in every contest."""
        prior = recipe.prior
        chances = learner_chances(self.sampler, prior, lineage.zeta) if self.sampler else prior
        return [Contests(chances, number, recipe.contenders[0].candidates_in(iteration))]

    def shares(self, winners: Winners, best: Array) -> Array:
        """Return zeta."""
        return winners.zeta(len(best))

    def eta(self, own: Array, overall: Array) -> Array:
        """Return the learner's own."""
        return own

    def members(self, winners: Sequence[Winners], best: Array, count: int) -> Winners:
        """Return every winner."""
        return Winners.join(winners)


@dataclass(frozen=True)
class Stacking:
    """Each learner has contests of its own, and as many members as its held-out errors earn."""

    def contests(
        self, recipe: Recipe, lineage: Lineage, number: int, iteration: int
    ) -> list[Contests]:
        """Deal half of the contests by the prior, since a slow starter's turn may yet come."""
        prior = recipe.prior
        shares = prior if lineage.zeta is None else (lineage.zeta + prior) / 2
        numbers = np.maximum(apportion(shares, number), prior > 0).tolist()
        return [
            Contests(alone, own, contender.candidates_in(iteration))
            for alone, own, contender in zip(
                np.eye(len(prior)), numbers, recipe.contenders, strict=True
            )
        ]

    def shares(self, winners: Winners, best: Array) -> Array:
        """Return the best, among the learners that have a winner."""
        zeta = winners.zeta(len(best))
        shares = best * (zeta > 0)
        return shares / shares.sum() if shares.any() else zeta

    def eta(self, own: Array, overall: Array) -> Array:
        """Move the learner's own a little towards its lineage's."""
        return frozen(own + _SHARED_ETA * (overall - own))

    def members(self, winners: Sequence[Winners], best: Array, count: int) -> Winners:
        """Take each learner's winners from the lineages in turn, and again if they run out."""
        pooled = Winners.join(winners)
        turn = np.concatenate([earlier_equals(part.learner) for part in winners])
        order = np.argsort(turn, kind="stable")
        chosen = [
            np.resize(order[pooled.learner[order] == index], number)
            for index, number in enumerate(apportion(self.shares(pooled, best), count))
        ]
        return pooled.take(np.concatenate(chosen))
