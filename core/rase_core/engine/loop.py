"""The RaSE algorithm, from top to bottom.

A *contest* draws B2 candidate subspaces and keeps the best, its *winner*. A *round* is B1
contests. They are dealt among *lineages*: chains of rounds, each of which draws features by its
own last winners. The winners of the round that is kept, fitted on all the rows, are the *members*.
The model is their mean, or its *blend* with learners that are fitted to the whole table.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.assessment import (
    Fold,
    HeldOut,
    Map,
    assess,
    ensemble_of,
    error_of_covariates,
    fit_members,
)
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
LEAST_GAIN = 0.01
_MOST_FITTED_ROWS = 8000  # to predict a fold, which keeps kNN's cost linear in n
_FOLDS_STREAM = (0,)  # a block's key has three numbers, so this is no block's


class Part(NamedTuple):
    """A lineage's part of the work: its rows and its contests."""

    train: Data
    n_contests: int


@dataclass(frozen=True, eq=False)
class Model:
    """The round that was kept. ``held_out`` has an output for each row that was given to fit."""

    members: Winners
    eta_standard_error: Array
    ensemble: Ensemble | None
    blend: Array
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
        searched = workers.search(blocks, advance)
        with workers.threads(data) as each:
            state = _learn(recipe, data, state, lineages, searched, each)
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
        fitted = fit_members(recipe, data, kept.members)
        ensemble = ensemble_of(recipe, data, kept.members, fitted, kept.blend)
    if recipe.reports_held_out:
        assert kept.held_out is not None
        tested = np.concatenate([test for _, test in data.memo(_splits, recipe)])
        outputs = kept.held_out[tested.argsort()][data.stored_at]
        outputs[data.stored_at < 0] = np.nan
    error = _standard_error(recipe, kept, state.history[iteration])
    return Model(kept.members, error, ensemble, kept.blend, kept.threshold, outputs)


def _is_finished(recipe: Recipe, state: State) -> bool:
    """Return whether the most rounds have run, or the last few gained little on the folds."""
    (fewest, most), last = recipe.iterations, len(state.history) - 1
    if last >= most or last < max(fewest, PATIENCE):
        return last >= most
    losses = [result.metrics["oob_loss"] for result in state.history]
    return min(losses[-PATIENCE:]) >= (1 - LEAST_GAIN) * min(losses[:-PATIENCE])


def _parts(recipe: Recipe, data: Data) -> list[Part]:
    """Deal the work. The first ``n_lineages`` make the model, and the last hold the folds out."""

    def dealt(count: int) -> list[int]:
        return apportion(np.full(count, 1 / count), recipe.n_estimators).clip(1).tolist()

    if not recipe.n_folds:
        return [Part(data, n_contests) for n_contests in dealt(recipe.n_lineages)]
    splits = zip(data.memo(_splits, recipe), dealt(recipe.n_folds), strict=True)
    parts = [Part(data.subset(train), n_contests) for (train, _), n_contests in splits]
    return parts if recipe.n_lineages > 1 else [Part(data, recipe.n_estimators), *parts]


def _splits(data: Data, recipe: Recipe) -> list[tuple[Array, Array]]:
    rng = np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=_FOLDS_STREAM))
    return list(draw_folds(data, recipe.n_folds, rng)) if recipe.n_folds else []


def _folds(data: Data, recipe: Recipe) -> list[Fold]:
    return [
        Fold(data.subset(train).first(_MOST_FITTED_ROWS), data.subset(test), data.weights[test])
        for train, test in data.memo(_splits, recipe)
    ]


def _error_of_covariates(data: Data, recipe: Recipe) -> float:
    return error_of_covariates(recipe, data.memo(_folds, recipe))


def _learn(
    recipe: Recipe,
    data: Data,
    state: State,
    lineages: Sequence[Lineage],
    searched: Sequence[Searched],
    each: Map,
) -> State:
    """Weigh the learners, choose and assess the members, and tell each lineage what won."""
    winners, allocation = [own.winners for own in searched], recipe.allocation
    folds = data.memo(_folds, recipe)
    first_fold = len(winners) - len(folds)
    held_out = HeldOut(recipe, folds, winners[first_fold:], each)
    shares = [
        allocation.shares(own, held_out.zeta(without=number - first_fold))
        for number, own in enumerate(winners)
    ]
    members = allocation.members(winners[: recipe.n_lineages], held_out.zeta(), recipe.n_estimators)
    blend, threshold, outputs, metrics = recipe.blend_prior, None, None, dict[str, float]()
    if recipe.voting:
        blend, threshold, outputs, metrics = assess(
            recipe, data, members, held_out, shares[first_fold:]
        )
        if len(data.covariates) and recipe.reports_held_out:
            metrics["covariates_error"] = data.memo(_error_of_covariates, recipe)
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
        {"blend": {"part": recipe.blend_names, "share": blend.tolist()}} if recipe.blend else {},
        rank_features(eta, evidence, data, recipe),
    )
    return State(
        [_taught(recipe, *own, len(eta)) for own in zip(lineages, winners, shares, strict=True)],
        [*state.history, result],
        [*state.rounds, Round(winners, shares, members, blend, threshold, outputs)],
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
