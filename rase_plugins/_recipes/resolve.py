"""The one function from an estimator's parameters and its data to a recipe."""

from collections.abc import Mapping, Sequence
from math import sqrt
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_core.arrays import Array
from rase_core.engine.allocation import Allocation, Competition, Stacking
from rase_core.engine.recipe import Contender, NamedLearner, Recipe
from rase_core.errors import blame
from rase_core.protocols.data import Data
from rase_core.protocols.learner import gap_rule
from rase_plugins._plugins.lookup import Lookup, check_learners, is_rule, unnamed
from rase_plugins._recipes import defaults
from rase_plugins._recipes.defaults import Predicting
from rase_plugins._recipes.limits import refuse_too_much

# They say where and how a fit runs, and never change its model.
_CIRCUMSTANCES = ("tracking", "plugins", "n_jobs", "verbose", "warm_start", "checkpoint")
_FEWEST_ROWS_FOR_FOLDS = 5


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
        spelt["learner"] = _preset(rules.learners[given["learner"]], "learner", data)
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

    spelt["n_estimators"] = _count(given["n_estimators"], "n_estimators")
    spelt["n_lineages"] = _lineages(given["n_lineages"], spelt["n_estimators"], rules, data)
    # Several lineages that predict each leave a fold out.
    left_out = 0 if rules.is_screening or spelt["n_lineages"] == 1 else 1 / spelt["n_lineages"]
    spelt["max_samples"], n_rows = _rows(given["max_samples"], left_out, data)
    sizes = _sizes(given["max_features"], learners, distribution, rules, data, n_rows)
    listed = _shortlisted(given.get("shortlist", False), learners, criterion)
    budgets = _budgets(
        given["n_candidates"], learners, listed, is_stacked, is_default, rules, data, sizes
    )
    shortlist = _preset(defaults.SHORTLISTS, "shortlist", data) if any(listed) else None
    contenders = tuple(
        Contender(name, learner, prior, size, budget, shortlist if is_listed else None)
        for (name, learner, prior), size, budget, is_listed in zip(
            learners, sizes, budgets, listed, strict=True
        )
    )
    spelt["max_features"] = _by_name(learners, sizes)
    spelt["n_candidates"] = _by_name(learners, [list(b) if b[1:] else b[0] for b in budgets])
    if "shortlist" in given:
        spelt["shortlist"] = _shortlist_parameter(learners, listed)
    if not isinstance(allocation, Competition) or len(learners) == 1:
        del spelt["learner_sampler"]

    is_batched = all(learner.is_batched for _, learner, _ in learners)
    iterations = _iterations(given["n_iter"], rules.iterations(is_batched))
    n_folds, blend = 0, list[NamedLearner]()
    if not rules.is_screening:
        spelt["blend"] = _blend(given["blend"], is_default, distribution, data)
        blend = [] if spelt["blend"] is None else lookup.learners(spelt["blend"])
        check_learners(blend, data)
        spelt["stacking"] = is_stacked
        n_folds = _folds(given, spelt, iterations, data)
        spelt |= _held_out_parameters(given, n_folds, data)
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
        members_prior=data.target.members_prior,
        support=_support(distribution, data),
    )
    refuse_too_much(recipe, data, n_rows)
    return recipe


def _preset(table: Mapping[str, Any], name: str, data: Data) -> Any:
    if (found := defaults.for_task(table, data.target)) is None:
        raise ValueError(f"There is no automatic {name} for {data.target.task}. Set {name}.")
    return found


def _count(value: Any, name: str, lowest: int = 1) -> int:
    return int(check_scalar(value, name, Integral, min_val=lowest))


def flag(value: Any, name: str, automatic: bool) -> bool:
    """Return what a parameter that is True, False or "auto" stands for."""
    if not (is_rule(value, "auto") or isinstance(value, bool | np.bool_)):
        raise ValueError(f"{name} must be 'auto', True or False; got {value!r}.")
    return automatic if is_rule(value, "auto") else bool(value)


def _for_each(value: Any, name: str, learners: Sequence[NamedLearner]) -> list[Any]:
    """Return a value for each learner, from one for all or from ``{learner name: value}``."""
    names = [learner.name for learner in learners]
    if not isinstance(value, Mapping):
        return [value] * len(names)
    if unknown := [key for key in value if key not in names]:
        raise ValueError(f"{name} names {unknown}, but the learners are {names}.")
    return [value.get(key, "auto") for key in names]


def _by_name(learners: Sequence[NamedLearner], values: Sequence[Any]) -> Any:
    """Undo `_for_each`."""
    if all(value == values[0] for value in values):
        return values[0]
    return {learner.name: value for learner, value in zip(learners, values, strict=True)}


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


def _blend(blend: Any, is_default: bool, distribution: Any, data: Data) -> Any:
    """Return the blend's learners, or None."""
    if is_rule(blend, "auto"):
        # A distribution that does not say which columns it draws may be there to keep some out.
        is_open = is_default and hasattr(unnamed(distribution), "support")
        blend = is_open and _most_folds(data) > 0
    if isinstance(blend, bool | np.bool_):
        blend = _preset(defaults.BLENDS, "blend", data) if blend else None
    if blend is not None and not _most_folds(data):
        raise ValueError(f"blend needs at least {_FEWEST_ROWS_FOR_FOLDS} rows to judge it by.")
    return blend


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


def _rows(given: Any, left_out: float, data: Data) -> tuple[float | None, int]:
    """Return ``max_samples``, and about how many of its lineage's rows it leaves a contest."""
    n_rows = round((1 - left_out) * data.n_samples)
    if is_rule(given, "auto"):
        given = 1.0 if left_out else defaults.ROW_SHARE
        given = defaults.ROW_CAP if given * n_rows > defaults.ROW_CAP else given
    if isinstance(given, Integral):
        if _count(given, "max_samples", 2) < n_rows:
            return int(given), int(given)
    elif given is not None:
        check_scalar(given, "max_samples", Real, min_val=0, max_val=1, include_boundaries="right")
        if given < 1:
            return float(given), round(given * n_rows)
    return None, n_rows


def _sizes(
    given: Any,
    learners: Sequence[NamedLearner],
    distribution: Any,
    rules: Predicting,
    data: Data,
    n_rows: int,
) -> list[int]:
    sizes, room = [], getattr(unnamed(distribution), "room", None)
    for (name, learner, _), size in zip(
        learners, _for_each(given, "max_features", learners), strict=True
    ):
        if is_rule(size, "auto", "published"):
            with blame("learner", name):
                most = learner.max_size(data.under(gap_rule(learner)))
                published = max(round(most * sqrt(n_rows / data.n_samples)), 1)
                automatic = learner.automatic_size(published, rules.is_screening)
            size = automatic if size == "auto" else published
            size = room(size, data) if room else size
        sizes.append(min(_count(size, "max_features"), data.n_features))
    return sizes


def _shortlisted(given: Any, learners: Sequence[NamedLearner], criterion: Any) -> list[bool]:
    """Return whether fast learners nominate each learner's candidates."""
    # Unasked, they can stand in only for a criterion that rewards good prediction.
    can_stand_in = getattr(unnamed(criterion), "measures_prediction", False)
    listed = [
        flag(value, "shortlist", learner.wants_shortlist and can_stand_in)
        for value, (_, learner, _) in zip(
            _for_each(given, "shortlist", learners), learners, strict=True
        )
    ]
    if not isinstance(given, bool | np.bool_):
        return listed
    listed = [bool(given) and not learner.is_batched for _, learner, _ in learners]
    if given and not any(listed):
        raise ValueError("shortlist=True has no effect, since every learner here is batched.")
    return listed


def _shortlist_parameter(learners: Sequence[NamedLearner], listed: list[bool]) -> Any:
    if not any(listed) or listed == [not learner.is_batched for _, learner, _ in learners]:
        return any(listed)
    return {learner.name: own for learner, own in zip(learners, listed, strict=True)}


def _budgets(
    given: Any,
    learners: Sequence[NamedLearner],
    listed: list[bool],
    is_stacked: bool,
    is_default: bool,
    rules: Predicting,
    data: Data,
    sizes: list[int],
) -> list[tuple[int, ...]]:
    """Return each learner's B2 by round."""
    if isinstance(given, Mapping) and not is_stacked:
        raise ValueError(
            "n_candidates can differ between learners only with stacking=True. Learners that "
            "compete share one contest's candidates."
        )
    shape, budgets = (len(data.distinct_features), max(sizes)), []
    efforts = [
        1.0 if is_listed else one.learner.effort
        for one, is_listed in zip(learners, listed, strict=True)
    ]
    for (name, learner, _), effort, value in zip(
        learners, efforts, _for_each(given, "n_candidates", learners), strict=True
    ):
        if is_rule(value, "published"):
            value = rules.published_candidates(*shape)
        elif is_rule(value, "auto"):
            effort = effort * learner.stacked_effort if is_stacked else min(efforts)
            # Learners that compete share one B2, which is the first one's.
            own = name if is_stacked else learners[0].name
            value = rules.candidates(*shape, effort, own if is_default else None)
        by_round = value if isinstance(value, list | tuple) and value else [value]
        counts = [_count(count, "n_candidates") for count in by_round]
        while counts[-2:-1] == counts[-1:]:
            counts.pop()
        budgets.append(tuple(counts))
    return budgets


def _iterations(given: Any, automatic: tuple[int, int]) -> tuple[int, int]:
    if is_rule(given, "auto"):
        return automatic
    fewest, most = given if isinstance(given, list | tuple) and len(given) == 2 else (given, given)
    return _count(fewest, "n_iter", 0), _count(most, "n_iter", fewest)


def _lineages(given: Any, n_estimators: int, rules: Predicting, data: Data) -> int:
    most = n_estimators if rules.is_screening else min(n_estimators, _most_folds(data))
    if is_rule(given, "auto"):
        return defaults.N_LINEAGES if most >= defaults.N_LINEAGES else 1
    if _count(given, "n_lineages") > max(most, 1):
        raise ValueError(
            f"n_lineages={given} is too many: each needs a member, and rows or groups to leave "
            f"out. Give at most {max(most, 1)}."
        )
    return int(given)


def _most_folds(data: Data) -> int:
    return data.n_units if data.n_samples >= _FEWEST_ROWS_FOR_FOLDS else 0


def _folds(
    given: Mapping[str, Any], spelt: Mapping[str, Any], iterations: tuple[int, int], data: Data
) -> int:
    """Return the number of folds. A single lineage gets them only if something depends on them."""
    if spelt["n_lineages"] > 1:
        return int(spelt["n_lineages"])
    is_needed = (
        flag(given["oob_score"], "oob_score", spelt["max_samples"] is not None)
        or spelt["stacking"]
        or spelt["blend"] is not None
        or iterations[0] < iterations[1]
        or is_rule(given.get("threshold"), "auto", "cautious", "oob")
    )
    if is_needed and data.n_units == 1:
        raise ValueError(
            "Held-out scores need at least two groups, but there is only one. Groups that share "
            "a copied row count as one."
        )
    return min(defaults.N_LINEAGES, _most_folds(data)) if is_needed else 0


def _held_out_parameters(given: Mapping[str, Any], n_folds: int, data: Data) -> dict[str, Any]:
    """Return ``oob_score``, and for a classifier ``threshold``."""
    spelt: dict[str, Any] = {"oob_score": flag(given["oob_score"], "oob_score", n_folds > 0)}
    threshold = given.get("threshold")
    if not n_folds and (spelt["oob_score"] or is_rule(threshold, "cautious", "oob")):
        raise ValueError(f"Out-of-bag estimates need at least {_FEWEST_ROWS_FOR_FOLDS} rows.")
    if "threshold" not in given:
        return spelt
    if not is_rule(given["voting"], "soft", "hard"):
        raise ValueError(f"voting must be 'soft' or 'hard'; got {given['voting']!r}.")
    if is_rule(threshold, "auto"):
        return spelt | {"threshold": "cautious" if n_folds else 0.5}
    if is_rule(threshold, "cautious", "training", "oob"):
        return spelt
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise ValueError(
            "threshold must be 'auto', 'cautious', 'training', 'oob' or a number strictly "
            f"between 0 and 1; got {threshold!r}."
        )
    if data.n_classes > 2 and threshold != 0.5:
        raise ValueError(
            "With more than two classes the only numeric threshold is 0.5, which picks the "
            "largest share. To favour a class, use class_weight."
        )
    return spelt | {"threshold": float(threshold)}
