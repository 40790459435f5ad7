"""The search of one block of contests: draw, score, and keep each contest's best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.evidence import Evidence
from rase_core.engine.recipe import Recipe
from rase_core.engine.scoring import score_batch
from rase_core.protocols.candidates import Folds
from rase_core.protocols.distribution import Context, draw_subspaces
from rase_core.protocols.splits import draw_sample

_DRAWS_AT_ONCE = 8192
_MOST_CONTESTS = 10
_MOST_ON_ONE_SAMPLE = 5


class Block(NamedTuple):
    """One task. ``key`` fixes its random stream, so it does not matter which worker runs it."""

    key: tuple[int, ...]
    n_contests: int
    n_candidates: int
    chances: Array
    contexts: Sequence[Context]


class Found(NamedTuple):
    """A block's winners as (learner, subspace, setting), and the candidates that were scored."""

    winners: list[tuple[int, Array, int]]
    n_scored: int
    evidence: Evidence | None


def contests_per_block(recipe: Recipe, n_candidates: int) -> int:
    """Return how many contests share a random stream, rows and folds, to spread the overhead."""
    most = _MOST_CONTESTS if recipe.max_samples is None else _MOST_ON_ONE_SAMPLE
    return min(max(_DRAWS_AT_ONCE // n_candidates, 1), most) if recipe.is_batched else 1


def search_block(recipe: Recipe, block: Block) -> Found:
    """Decide the block's contests. One in which every candidate fails has no winner."""
    data = block.contexts[0].data
    rng = np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=block.key))
    if recipe.max_samples is not None:
        data = draw_sample(data, recipe.max_samples, rng)
    folds = Folds(data, int(rng.integers(2**63)))
    evidence = Evidence.none(data.n_features) if recipe.ranks_all else None
    winners, best, n_scored = {}, np.full(block.n_contests, np.inf), 0
    step = _DRAWS_AT_ONCE // block.n_contests
    for start in range(0, block.n_candidates, step):
        each = min(step, block.n_candidates - start)
        count = block.n_contests * each
        which = _draw_learners(block.chances, count, rng)
        scores, settings = np.full(count, np.inf), np.zeros(count, int)
        batches, position = {}, np.empty(count, int)
        for index in np.flatnonzero(block.chances).tolist():
            at, contender = np.flatnonzero(which == index), recipe.contenders[index]
            if not len(at):
                continue
            batch = batches[index] = draw_subspaces(
                recipe.distribution, rng, len(at), block.contexts[index]
            )
            position[at] = np.arange(len(at))
            if contender.shortlist:
                chosen = contender.shortlist(data, batch)
                at, batch = at[chosen], batch.take(chosen)
            scores[at], settings[at] = score_batch(
                contender.learner, recipe.criterion, data, batch, folds, at // each
            )
            n_scored += len(at)
            if evidence:
                evidence.add(batch, scores[at])
        # The first minimum in draw order wins, which favours no learner when scores tie.
        firsts = scores.reshape(block.n_contests, each).argmin(axis=1)
        for contest, draw in enumerate(firsts + np.arange(0, count, each)):
            if scores[draw] < best[contest]:
                best[contest], batch, row = scores[draw], batches[which[draw]], position[draw]
                subspace = batch.features[row, : batch.sizes[row]].copy()
                winners[contest] = int(which[draw]), subspace, int(settings[draw])
    return Found([winners[contest] for contest in sorted(winners)], n_scored, evidence)


def _draw_learners(chances: Array, count: int, rng: np.random.Generator) -> Array:
    if len(chances) == 1:  # a single learner takes nothing from the random stream
        return np.zeros(count, int)
    bounds = chances.cumsum()
    return (bounds / bounds[-1]).searchsorted(rng.random(count), "right")
