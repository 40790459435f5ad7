"""One round of RaSE: B1 groups in parallel, and what their winners teach the next round."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from rase_core.arrays import Array, frozen
from rase_core.engine.block import Block, Plan, Winner, batch_of, search_block
from rase_core.engine.evidence import Evidence
from rase_core.errors import name_of
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Context, learner_chances

if TYPE_CHECKING:
    from rase_core.engine.cluster import Cluster

_SHARED_ETA = 1 / 3  # how much learners that search apart learn from one another


@dataclass(frozen=True, eq=False)
class Lineage:
    """What a chain of rounds has learnt: each learner's latest eta, zeta and the winners."""

    eta: list[Array | None]
    zeta: Array | None = None
    winners: Batch | None = None

    @classmethod
    def fresh(cls, plan: Plan) -> "Lineage":
        """Return the state before the first round."""
        return cls([None] * len(plan.contenders))


class Job(NamedTuple):
    """A lineage's next round: its number, which keys its random streams, its rows and its B1.

    With ``seats``, learners do not compete: each gets that many members, from groups of its own.
    """

    number: int
    lineage: Lineage
    data: Data
    n_groups: int
    seats: Array | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The winners of one job, their shares, and the lineage after them."""

    winners: list[Winner]
    eta: Array
    eta_by_learner: list[Array]
    zeta: Array
    lineage: Lineage
    evidence: Evidence | None


@dataclass(frozen=True)
class Engine:
    """Runs rounds of a plan. ``advance`` is told the number of groups each time some finish."""

    plan: Plan
    n_jobs: int | None
    advance: Callable[[int], None]

    def run_round(self, iteration: int, jobs: Sequence[Job]) -> list[Outcome]:
        """Search one round of each job. All of an engine's jobs are rows of one table."""
        blocks = [self._blocks(iteration, job) for job in jobs]
        results = self._search(jobs, blocks)
        outcomes = []
        try:
            for job, of_job in zip(jobs, blocks, strict=True):
                winners, evidence = [], None
                for block, (found, more) in zip(of_job, islice(results, len(of_job)), strict=True):
                    winners += found
                    evidence = evidence + more if evidence else more
                    self.advance(block.n_groups)
                outcomes.append(self._tally(job, winners, evidence))
        except BaseException as error:
            results.throw(error)  # or the workers would go on for as long as the traceback lives
            raise
        next(results, None)  # lets joblib finish
        return outcomes

    @cached_property
    def _cluster(self) -> "Cluster | None":
        backend, _ = get_active_backend()
        if type(backend).__name__ != "DaskDistributedBackend":
            return None
        from rase_core.engine.cluster import Cluster  # Dask is optional

        return Cluster(backend.client, backend.submit_kwargs, is_used=self.n_jobs != 1)

    def _search(self, jobs: Sequence[Job], blocks: list[list[Block]]) -> Generator[Any, None, None]:
        """Start the blocks, and return their results in order."""
        if self._cluster:
            return self._cluster.search(jobs[0].data, self.plan, blocks)
        prefer = "threads" if self.plan.is_batched else "processes"
        return Parallel(self.n_jobs, prefer=prefer, return_as="generator")(
            delayed(search_block)(job.data.columns, self.plan, block)
            for job, of_job in zip(jobs, blocks, strict=True)
            for block in of_job
        )

    def _blocks(self, iteration: int, job: Job) -> list[Block]:
        plan, step = self.plan, self.plan.groups_per_block
        light = replace(job.data, columns=np.empty((0, 0)))
        contexts = [
            Context(light, contender.max_size, iteration, eta, job.lineage.winners)
            for contender, eta in zip(plan.contenders, job.lineage.eta, strict=True)
        ]
        b2 = plan.n_candidates * plan.decay**iteration
        if job.seats is None:
            chances = learner_chances(plan.sampler, plan.prior, job.lineage.zeta)
            contests = [(chances, job.n_groups, ceil(b2))]
        else:
            # A learner with few seats searches on, since its turn may come in a later round.
            counts = np.maximum(job.seats, fewest_groups(plan, job.n_groups)).tolist()
            draws = [ceil(c.effort * b2) for c in plan.contenders]
            contests = list(zip(np.eye(len(counts)), counts, draws, strict=True))
        blocks, first = [], 0
        for chances, count, n_candidates in contests:
            for start in range(0, count, step):
                key = iteration, job.number, first + start
                blocks.append(Block(key, min(step, count - start), n_candidates, chances, contexts))
            first += count
        return blocks

    def _tally(self, job: Job, winners: list[Winner], evidence: Evidence | None) -> Outcome:
        contenders = self.plan.contenders
        if not winners:
            raise ValueError(
                f"No candidate got a finite score from the criterion "
                f"{name_of(self.plan.criterion)!r}: every fit of "
                f"{', '.join(repr(contender.name) for contender in contenders)} failed, or every "
                "score was NaN. Try a lower max_features, or another learner or criterion."
            )
        eta, by_learner, zeta = _shares(winners, len(contenders), job.data.n_features)
        # A learner with no winner keeps the weights that it had.
        latest = [
            new if share else old
            for new, share, old in zip(by_learner, zeta, job.lineage.eta, strict=True)
        ]
        lineage = Lineage(latest, zeta, batch_of(winners))
        if job.seats is None:
            return Outcome(winners, eta, by_learner, zeta, lineage, evidence)
        seated = [
            winner
            for index, seats in enumerate(job.seats)
            for winner in [each for each in winners if each.contender == index][:seats]
        ]
        eta, by_learner, zeta = _shares(seated or winners, len(contenders), job.data.n_features)
        latest = [own if own is None else frozen(own + _SHARED_ETA * (eta - own)) for own in latest]
        return Outcome(
            seated or winners, eta, by_learner, zeta, replace(lineage, eta=latest), evidence
        )


def fewest_groups(plan: Plan, n_groups: int) -> Array:
    """Return how many groups each learner searches, however few seats it has."""
    return np.ceil(plan.prior * n_groups / 2).astype(int)


def _shares(
    winners: Sequence[Winner], n_learners: int, n_features: int
) -> tuple[Array, list[Array], Array]:
    """Return eta, eta by learner, and zeta."""
    counts = np.zeros((n_learners, n_features))
    for winner in winners:
        counts[winner.contender, winner.subspace] += 1
    wins = np.bincount([winner.contender for winner in winners], minlength=n_learners)
    by_learner = [frozen(row) for row in counts / np.maximum(wins, 1)[:, None]]
    return frozen(counts.sum(axis=0) / len(winners)), by_learner, frozen(wins / len(winners))
