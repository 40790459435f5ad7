"""The RaSE algorithm, from top to bottom.

A *contest* draws B2 candidate subspaces and keeps the best, its *winner*. A *round* is B1
contests. They are dealt among *lineages*: chains of rounds, each of which draws features by its
own last winners. The winners of the round that is kept, fitted on all the rows, are the *members*.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.assessment import HeldOut, assess, ensemble_of, fit_members
from rase_core.engine.evidence import Evidence
from rase_core.engine.ranking import rank_features, spread_between
from rase_core.engine.recipe import Recipe
from rase_core.engine.round import Searched, Workers, blocks_of
from rase_core.engine.state import Lineage, Round, State, Winners
from rase_core.ensemble.members import Ensemble
from rase_core.ensemble.stacking import apportion
from rase_core.protocols.data import Data
from rase_core.protocols.events import RoundResult
from rase_core.protocols.learner import column_rule
from rase_core.protocols.splits import draw_folds

PATIENCE = 2
_MOST_TESTED_ROWS = 1000  # of each fold in each round, which keeps kNN's cost linear in n
_FOLDS_STREAM = (0,)  # a block's key has three numbers, so this is no block's


class Part(NamedTuple):
    """A lineage's part of the work: its rows, the rows that it never sees, and its contests."""

    train: Data
    test: Array | None
    n_contests: int


@dataclass(frozen=True, eq=False)
class Model:
    """The round that was kept. ``held_out`` has an output for each row that was given to fit."""

    members: Winners
    eta_standard_error: Array
    ensemble: Ensemble | None
    threshold: Any
    held_out: Array | None


def iterate(
    recipe: Recipe,
    data: Data,
    state: State,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[State]:
    """Go on from ``state`` until the stopping rule is met, and yield the state after each round."""
    for contender in recipe.contenders:
        data.under(column_rule(contender.learner))  # once, before workers would each do it
    parts, workers, done = _parts(recipe, data), Workers(recipe, n_jobs), 0

    def advance(n_contests: int) -> None:
        nonlocal done
        done += n_contests
        progress(done, total)

    while not _is_finished(recipe, state):
        iteration = len(state.history)
        fresh = [Lineage([None] * len(recipe.contenders))] * (len(parts) - len(state.lineages))
        lineages = [*state.lineages, *fresh]
        blocks = [
            blocks_of(recipe, iteration, number, lineage, part.train, part.n_contests)
            for number, (lineage, part) in enumerate(zip(lineages, parts, strict=True))
        ]
        each_round = sum(block.n_contests for own in blocks for block in own)
        total = done + each_round * (recipe.iterations[1] + 1 - iteration)
        state = _learn(recipe, data, parts, state, lineages, workers.search(blocks, advance))
        yield state


def kept_round(recipe: Recipe, state: State) -> int:
    """Return the round that would be the model: of those allowed, the best on the folds."""
    fewest, most = recipe.iterations
    last = min(len(state.history) - 1, most)
    if last <= fewest:
        return last
    losses = [result.metrics["oob_loss"] for result in state.history[fewest : last + 1]]
    return fewest + int(np.argmin(losses))


def finish(recipe: Recipe, data: Data, state: State) -> Model:
    """Make the model of the round that is kept."""
    iteration = kept_round(recipe, state)
    kept = state.rounds[iteration - len(state.history)]
    ensemble = outputs = None
    if recipe.voting:
        ensemble = ensemble_of(recipe, data, kept.members, fit_members(recipe, data, kept.members))
    if recipe.reports_held_out:
        folds = _folds(_parts(recipe, data), kept.winners, most_rows=None)
        values = HeldOut(recipe, data, folds).outputs(kept.shares[-len(folds) :]).values
        outputs = values[np.concatenate([test for _, test, _ in folds]).argsort()][data.stored_at]
        outputs[data.stored_at < 0] = np.nan
    error = _standard_error(recipe, kept, state.history[iteration])
    return Model(kept.members, error, ensemble, kept.threshold, outputs)


def _is_finished(recipe: Recipe, state: State) -> bool:
    last = len(state.history) - 1
    return last >= recipe.iterations[1] or last - kept_round(recipe, state) >= PATIENCE


def _parts(recipe: Recipe, data: Data) -> list[Part]:
    """Deal the work. The first ``n_lineages`` make the model, and the last hold the folds out."""

    def dealt(count: int) -> list[int]:
        return apportion(np.full(count, 1 / count), recipe.n_estimators).clip(1).tolist()

    if not recipe.n_folds:
        return [Part(data, None, n_contests) for n_contests in dealt(recipe.n_lineages)]
    rng = np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=_FOLDS_STREAM))
    splits = zip(draw_folds(data, recipe.n_folds, rng), dealt(recipe.n_folds), strict=True)
    parts = [Part(data.subset(train), test, n_contests) for (train, test), n_contests in splits]
    return parts if recipe.n_lineages > 1 else [Part(data, None, recipe.n_estimators), *parts]


def _folds(
    parts: Sequence[Part], winners: Sequence[Winners], most_rows: int | None
) -> list[tuple[Data, Array, Winners]]:
    return [
        (part.train, part.test[:most_rows], own)
        for part, own in zip(parts, winners, strict=True)
        if part.test is not None
    ]


def _learn(
    recipe: Recipe,
    data: Data,
    parts: Sequence[Part],
    state: State,
    lineages: Sequence[Lineage],
    searched: Sequence[Searched],
) -> State:
    """Weigh the learners, choose and assess the members, and tell each lineage what won."""
    winners, allocation = [own.winners for own in searched], recipe.allocation
    held_out = HeldOut(recipe, data, _folds(parts, winners, _MOST_TESTED_ROWS))
    first_fold = len(parts) - recipe.n_folds
    shares = [
        allocation.shares(own, held_out.blend(without=number - first_fold))
        for number, own in enumerate(winners)
    ]
    members = allocation.members(
        winners[: recipe.n_lineages], held_out.blend(), recipe.n_estimators
    )
    threshold, metrics = None, dict[str, float]()
    if recipe.voting:
        threshold, metrics = assess(recipe, data, members, held_out, shares[first_fold:])
    evidence = Evidence.total([state.evidence, *(own.evidence for own in searched)])

    names, eta = [contender.name for contender in recipe.contenders], members.eta(data.n_features)
    metrics["mean_size"] = float(eta.sum())
    metrics["candidates_scored"] = float(sum(own.n_scored for own in searched))
    result = RoundResult(
        len(state.history),
        metrics,
        eta,
        dict(zip(names, members.eta_by_learner(len(names), len(eta)), strict=True)),
        dict(zip(names, members.zeta(len(names)).tolist(), strict=True)),
        ranking=rank_features(eta, evidence, data, recipe),
    )
    return State(
        [_taught(recipe, *own, len(eta)) for own in zip(lineages, winners, shares, strict=True)],
        [*state.history, result],
        [*state.rounds, Round(winners, shares, members, threshold)],
        evidence,
    )


def _taught(
    recipe: Recipe, lineage: Lineage, winners: Winners, shares: Array, n_features: int
) -> Lineage:
    """Return a lineage after a round. A learner with no winner keeps the eta that it had."""
    by_learner = winners.eta_by_learner(len(shares), n_features)
    overall = shares @ by_learner
    eta = [
        recipe.allocation.eta(own, overall) if own.any() else before
        for own, before in zip(by_learner, lineage.eta, strict=True)
    ]
    return Lineage(eta, shares, winners.batch)


def _standard_error(recipe: Recipe, kept: Round, result: RoundResult) -> Array:
    """Return how much eta would change with the seed, or NaN where one lineage cannot tell."""
    eta, count = result.eta, recipe.n_lineages
    if count > 1:
        lineages = zip(kept.winners, kept.shares, strict=True)
        return spread_between([s @ w.eta_by_learner(len(s), len(eta)) for w, s in lineages])
    # Only in the first round are one lineage's contests independent.
    if result.iteration == 0:
        return np.sqrt(eta * (1 - eta) / len(kept.members))
    return np.full(len(eta), np.nan)
