"""The one function from an estimator's parameters and its data to a recipe."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.engine.allocation import Allocation, Competition, Stacking
from rase_core.engine.recipe import Contender, NamedLearner, Recipe
from rase_core.protocols.data import Data
from rase_plugins._plugins.lookup import Lookup, check_learners, is_rule, unnamed
from rase_plugins._recipes import defaults
from rase_plugins._recipes.defaults import Predicting
from rase_plugins._recipes.effort import (
    candidate_budgets,
    contest_rows,
    iteration_range,
    largest_sizes,
    shortlist_parameter,
    shortlisted,
)
from rase_plugins._recipes.folds import (
    blend_parameter,
    blend_parts,
    fold_count,
    held_out_parameters,
    lineage_count,
)
from rase_plugins._recipes.limits import refuse_too_much
from rase_plugins._recipes.values import by_name, count_of, flag, preset

# They say where and how a fit runs, and never change its model.
_CIRCUMSTANCES = ("tracking", "plugins", "n_jobs", "verbose", "warm_start", "checkpoint")


def resolve(
    given: Mapping[str, Any], rules: Predicting, data: Data, lookup: Lookup, seed: int
) -> Recipe:
    """Check the parameters, and replace each "auto" and "published" by what it stands for.

    Passing the recipe's ``parameters`` back gives the same recipe.
    """
    if not len(data.distinct_features):
        raise ValueError("Every column of X is constant. Give at least one that varies.")
    spelt = {name: value for name, value in given.items() if name not in _CIRCUMSTANCES}
    spelt["random_state"] = seed

    if is_rule(given["learner"], *rules.learners):
        spelt["learner"] = preset(rules.learners[given["learner"]], "learner", data)
    learners = lookup.learners(spelt["learner"])
    check_learners(learners, data)
    if followers := [name for name, learner, _ in learners if learner.follows_eta]:
        raise ValueError(f"The learner {followers[0]!r} follows eta, so it belongs in blend.")
    is_default = is_rule(given["learner"], "auto")
    is_stacked = flag(given.get("stacking", False), "stacking", is_default and len(learners) > 1)
    allocation = _allocation(given["learner_sampler"], is_stacked, learners, rules, lookup)
    spelt["criterion"] = _criterion(given["criterion"], learners, rules, data)
    criterion = lookup.function("criterion", spelt["criterion"])
    if is_rule(given["distribution"], "auto"):
        spelt["distribution"] = rules.distribution(len(data.distinct_features), is_default)
    distribution = lookup.function("distribution", spelt["distribution"])

    spelt["n_estimators"] = count_of(given["n_estimators"], "n_estimators")
    spelt["n_lineages"] = lineage_count(given["n_lineages"], spelt["n_estimators"], rules, data)
    # Several lineages that predict each leave a fold out.
    left_out = 0 if rules.is_screening or spelt["n_lineages"] == 1 else 1 / spelt["n_lineages"]
    spelt["max_samples"], n_rows = contest_rows(given["max_samples"], left_out, data)
    sizes = largest_sizes(given["max_features"], learners, distribution, rules, data, n_rows)
    listed = shortlisted(given.get("shortlist", False), learners, criterion)
    budgets = candidate_budgets(
        given["n_candidates"], learners, listed, is_stacked, is_default, rules, data, sizes
    )
    shortlist = preset(defaults.SHORTLISTS, "shortlist", data) if any(listed) else None
    contenders = tuple(
        Contender(name, learner, prior, size, budget, shortlist if is_listed else None)
        for (name, learner, prior), size, budget, is_listed in zip(
            learners, sizes, budgets, listed, strict=True
        )
    )
    spelt["max_features"] = by_name(learners, sizes)
    spelt["n_candidates"] = by_name(learners, [list(b) if b[1:] else b[0] for b in budgets])
    if "shortlist" in given:
        spelt["shortlist"] = shortlist_parameter(learners, listed)
    if not isinstance(allocation, Competition) or len(learners) == 1:
        del spelt["learner_sampler"]

    is_batched = all(learner.is_batched for _, learner, _ in learners)
    iterations = iteration_range(given["n_iter"], rules.iterations(is_batched))
    n_folds, blend, members_prior = 0, list[NamedLearner](), 1.0
    if not rules.is_screening:
        spelt["blend"] = blend_parameter(given["blend"], is_default, distribution, data)
        blend, members_prior = blend_parts(spelt["blend"], lookup, data)
        spelt["stacking"] = is_stacked
        n_folds = fold_count(given, spelt, iterations, data)
        spelt |= held_out_parameters(given, n_folds, data)
    if not n_folds and not is_rule(given["n_iter"], "auto") and iterations[0] < iterations[1]:
        raise ValueError("A range for n_iter needs out-of-bag rows to choose by. Give one number.")
    iterations = iterations if n_folds else (iterations[0], iterations[0])
    spelt["n_iter"] = iterations if iterations[0] < iterations[1] else iterations[0]

    recipe = Recipe(
        parameters=spelt,
        contenders=contenders,
        allocation=allocation,
        criterion=criterion,
        distribution=distribution,
        n_estimators=spelt["n_estimators"],
        n_lineages=spelt["n_lineages"],
        n_folds=n_folds,
        iterations=iterations,
        max_samples=spelt["max_samples"],
        seed=seed,
        voting=None if rules.is_screening else spelt.get("voting", "soft"),
        threshold=spelt.get("threshold"),
        reports_held_out=spelt.get("oob_score", False),
        ranks_all=rules.is_screening,
        blend=blend,
        members_prior=members_prior,
        support=_support(distribution, data),
    )
    refuse_too_much(recipe, data, n_rows)
    return recipe


def _allocation(
    sampler: Any,
    is_stacked: bool,
    learners: Sequence[NamedLearner],
    rules: Predicting,
    lookup: Lookup,
) -> Allocation:
    if is_stacked and len(learners) == 1:
        raise ValueError("stacking=True has no effect with one learner. Give a list of them.")
    if len(learners) > 1 and not is_stacked:
        return Competition(lookup.function("learner_sampler", sampler))
    if not is_rule(sampler, *rules.preset_samplers):
        raise ValueError(
            "learner_sampler has no effect here, since it shares candidates among learners that "
            "compete. Leave it at its default, or give several learners with stacking=False."
        )
    return Stacking() if is_stacked else Competition()


def _support(distribution: Any, data: Data) -> Array:
    """Return the columns that the distribution may draw, less constant ones and copies."""
    support = getattr(unnamed(distribution), "support", None)
    columns = np.unique(support(data)) if support else np.arange(data.n_features)
    twins, first = np.unique(data.twin[columns], return_index=True)
    return np.sort(columns[first[twins >= 0]])


def _criterion(given: Any, named: Sequence[NamedLearner], rules: Predicting, data: Data) -> Any:
    learners = [learner for _, learner, _ in named]
    if is_rule(given, "published"):
        return "cv" if len(learners) > 1 else rules.published_criterion(learners[0])
    return rules.criterion(learners, data.target.tasks()[-1]) if is_rule(given, "auto") else given
