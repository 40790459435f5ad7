"""The search of one block of groups: draw, score, and keep each group's best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.engine.evidence import Evidence
from rase_core.engine.scoring import score_batch
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Criterion, Folds
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Context, Distribution, LearnerSampler, draw_subspaces
from rase_core.protocols.learner import Learner
from rase_core.protocols.splits import draw_sample

_DRAWS_AT_ONCE = 8192
_MOST_GROUPS_IN_BLOCK = 10


class Contender(NamedTuple):
    """A learner in the search: its name, its D, and its share of the first round.

    ``effort`` is the share of B2 that its groups draw when learners search apart.
    """

    name: str
    learner: Learner
    max_size: int
    prior: float
    effort: float = 1.0


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that determines a search, with no name or "auto" left in it.

    ``row_share`` and ``row_cap`` size each group's own sample of the rows. ``shortlist`` picks
    the candidates that a learner that is not batched gets to score. Each round draws ``decay``
    times as many candidates as the one before.
    """

    contenders: Sequence[Contender]
    criterion: Criterion
    distribution: Distribution
    sampler: LearnerSampler
    n_groups: int
    n_candidates: int
    seed: int
    row_share: float = 1.0
    row_cap: int | None = None
    shortlist: Callable[[Data, Batch], Array] | None = None
    collects_evidence: bool = False
    decay: float = 1.0

    @property
    def prior(self) -> Array:
        """Each learner's share of the first round."""
        return frozen([contender.prior for contender in self.contenders])

    @property
    def is_batched(self) -> bool:
        """Whether every learner is, so that threads can run side by side."""
        return all(contender.learner.is_batched for contender in self.contenders)

    @property
    def samples_rows(self) -> bool:
        """Whether each group chooses on its own rows."""
        return self.row_share < 1 or self.row_cap is not None

    @property
    def groups_per_block(self) -> int:
        """How many groups share a random stream and their folds, to spread Python's overhead."""
        if self.samples_rows or not self.is_batched:
            return 1
        return min(max(_DRAWS_AT_ONCE // self.n_candidates, 1), _MOST_GROUPS_IN_BLOCK)


class Block(NamedTuple):
    """One task. ``key`` fixes its random stream, so it does not matter which worker runs it."""

    key: tuple[int, ...]
    n_groups: int
    n_candidates: int
    chances: Array
    contexts: Sequence[Context]


class Winner(NamedTuple):
    """A group's best candidate."""

    contender: int
    subspace: Array
    setting: int


def batch_of(winners: Sequence[Winner]) -> Batch:
    """Pack winners into a batch."""
    return Batch.join([winner.subspace for winner in winners], (w.setting for w in winners))


def search_block(columns: Array, plan: Plan, block: Block) -> tuple[list[Winner], Evidence | None]:
    """Return the winners of the groups that have one, and the evidence if the plan wants it.

    The columns come apart from the rest of the data so that a cluster sends them only once.
    """
    data = replace(block.contexts[0].data, columns=frozen(columns))
    contexts = [replace(context, data=data) for context in block.contexts]
    rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=block.key))
    if plan.samples_rows:
        data = draw_sample(data, plan.row_share, plan.row_cap, rng)
    folds = Folds(data, int(rng.integers(2**63)))
    evidence = Evidence.none(data.n_features) if plan.collects_evidence else None
    winners: dict[int, Winner] = {}
    best = np.full(block.n_groups, np.inf)
    step = _DRAWS_AT_ONCE // block.n_groups
    for start in range(0, block.n_candidates, step):
        count = block.n_groups * min(step, block.n_candidates - start)
        which = _draw_contenders(block.chances, count, rng)
        scores, settings = np.full(count, np.inf), np.zeros(count, int)
        batches, position = {}, np.empty(count, int)
        for index in np.flatnonzero(block.chances).tolist():
            at, learner = np.flatnonzero(which == index), plan.contenders[index].learner
            if not len(at):
                continue
            batch = batches[index] = draw_subspaces(
                plan.distribution, rng, len(at), contexts[index]
            )
            position[at] = np.arange(len(at))
            if plan.shortlist and not learner.is_batched:
                chosen = plan.shortlist(data, batch)
                at, batch = at[chosen], batch.take(chosen)
            scores[at], settings[at] = score_batch(learner, plan.criterion, data, batch, folds)
            if evidence:
                evidence.add(batch, scores[at])
        # The first minimum in draw order wins, which favours no learner when scores tie.
        firsts = scores.reshape(block.n_groups, -1).argmin(axis=1)
        for group, draw in enumerate(firsts + np.arange(0, count, count // block.n_groups)):
            if scores[draw] < best[group]:
                best[group], batch, row = scores[draw], batches[which[draw]], position[draw]
                subspace = batch.features[row, : batch.sizes[row]].copy()
                winners[group] = Winner(int(which[draw]), subspace, int(settings[draw]))
    return [winners[group] for group in sorted(winners)], evidence


def _draw_contenders(chances: Array, count: int, rng: np.random.Generator) -> Array:
    if len(chances) == 1:
        return np.zeros(count, int)
    return rng.choice(len(chances), count, p=chances)
