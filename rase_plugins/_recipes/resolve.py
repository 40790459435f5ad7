"""From an estimator's parameters to the engine's plan."""

from collections.abc import Mapping, Sequence
from math import sqrt
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_builtins.criteria.predictive import PredictiveCriterion
from rase_core.engine.block import Contender, Plan
from rase_core.errors import blame, name_of
from rase_core.protocols.data import Data
from rase_plugins._plugins.lookup import Named, NamedLearner, Resolver, is_auto, is_rule
from rase_plugins._recipes import defaults

MOST_FEATURES_IN_SUBSPACE = 1000
MOST_MEMBER_BYTES = 2**34
MOST_CANDIDATES = 10**11


def _count(value: Any, name: str, lowest: int = 1) -> int:
    return int(check_scalar(value, name, Integral, min_val=lowest))


def iteration_range(n_iter: Any, automatic: tuple[int, int]) -> tuple[int, int]:
    """Return the fewest and the most iterations."""
    return automatic if is_auto(n_iter) else (_count(n_iter, "n_iter", 0),) * 2


def _row_sampling(max_samples: Any, data: Data) -> tuple[float, int | None]:
    """Return the share of the rows that a group chooses on, and a cap on their number."""
    if max_samples is None:
        return 1.0, None
    if is_auto(max_samples):
        return defaults.ROW_SHARE, defaults.ROW_CAP
    if isinstance(max_samples, Integral):
        cap = _count(max_samples, "max_samples", 2)
        # Thinning all the rows keeps a rare class, but groups should be left out whole.
        share = 1.0 if data.groups is None else max(cap / data.n_samples, defaults.ROW_SHARE)
        return (min(share, 1.0), cap) if cap < data.n_samples else (1.0, None)
    check_scalar(max_samples, "max_samples", Real, min_val=0, max_val=1, include_boundaries="right")
    return float(max_samples), None


def _contenders(
    estimator: Any, learners: Sequence[NamedLearner], data: Data, share_used: float
) -> list[Contender]:
    max_features = estimator.max_features
    names = [learner.name for learner in learners]
    sizes = (
        max_features if isinstance(max_features, Mapping) else dict.fromkeys(names, max_features)
    )
    if unknown := [name for name in sizes if name not in names]:
        raise ValueError(f"max_features names {unknown}, but the learners are {names}.")
    contenders = []
    for name, learner, prior in learners:
        size = sizes.get(name, "auto")
        with blame("learner", name):
            learner.check_data(data)
            if is_rule(size):
                published = max(round(learner.max_size(data) * sqrt(share_used)), 1)
                size = estimator._default_size(learner, published) if is_auto(size) else published
        size = min(_count(size, "max_features"), data.n_features)
        effort = defaults.effort_for(learner) if is_auto(estimator.n_candidates) else 1.0
        contenders.append(Contender(name, learner, size, prior, effort))
    return contenders


def _refuse_too_much(plan: Plan, data: Data, n_rows: int) -> None:
    for name, learner, size, *_ in plan.contenders:
        if size > MOST_FEATURES_IN_SUBSPACE:
            raise ValueError(
                f"Subspaces are limited to {MOST_FEATURES_IN_SUBSPACE:,} features, but {name!r} "
                f"would get {size:,}. Lower max_features."
            )
        if learner.max_rows and n_rows > learner.max_rows:
            raise ValueError(
                f"The learner {name!r} can search on at most {learner.max_rows:,} rows, not "
                f"{n_rows:,}. Set max_samples to 'auto' or to a lower number."
            )
        needed = 8 * plan.n_groups * (max(data.n_classes, 1) * size**2 + 100)
        if needed > MOST_MEMBER_BYTES:
            raise ValueError(
                f"The members would need about {needed / 2**30:.0f} GB, and the limit is "
                f"{MOST_MEMBER_BYTES // 2**30} GB. Lower n_estimators or max_features."
            )
    if plan.n_groups * plan.n_candidates > MOST_CANDIDATES:
        raise ValueError(
            f"A round is limited to {MOST_CANDIDATES:.0e} candidates. Lower n_candidates."
        )


def make_plan(
    estimator: Any, resolver: Resolver, learners: Sequence[NamedLearner], data: Data, seed: int
) -> Plan:
    """Resolve and check every parameter of the search."""
    if not len(data.distinct_features):
        raise ValueError("Every column of X is constant. Give at least one that varies.")
    has_classes = data.n_classes > 0
    share, cap = _row_sampling(estimator.max_samples, data)
    n_rows = min(round(share * data.n_samples), cap or data.n_samples)
    contenders = _contenders(estimator, learners, data, n_rows / data.n_samples)
    criterion = estimator.criterion
    if is_auto(criterion):
        criterion = estimator._default_criterion([c.learner for c in contenders], has_classes)
    criterion = resolver.function("criterion", criterion)
    n_candidates, shortlist = estimator.n_candidates, None
    if is_rule(n_candidates):
        n_candidates = estimator._candidates_for(data, max(c.max_size for c in contenders))
    if is_auto(estimator.n_candidates) and not all(c.learner.is_batched for c in contenders):
        # Scouts can stand in only for a criterion that rewards good prediction.
        if isinstance(getattr(criterion, "plugin", criterion), PredictiveCriterion):
            shortlist = defaults.shortlist_for(has_classes)
        else:
            n_candidates = defaults.UNBATCHED_CANDIDATES
    plan = Plan(
        contenders,
        criterion,
        resolver.function("distribution", estimator.distribution),
        resolver.function("learner_sampler", estimator.learner_sampler),
        _count(estimator.n_estimators, "n_estimators"),
        _count(n_candidates, "n_candidates"),
        seed,
        share,
        cap,
        shortlist,
        estimator._collects_evidence,
        estimator._decay if is_auto(estimator.n_candidates) else 1.0,
    )
    _refuse_too_much(plan, data, n_rows)
    return plan


def describe(value: Any) -> Any:
    """Return a parameter as a plain value for the record, with no memory address in it."""
    if isinstance(value, Named):
        return f"{value.name}: {describe(value.plugin)}"
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{describe(k)}: {describe(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(str(describe(item)) for item in value) + "]"
    if hasattr(value, "get_params"):
        params = (f"{k}={describe(v)}" for k, v in value.get_params(deep=False).items())
        return f"{type(value).__name__}({', '.join(params)})"
    if type(value).__repr__ is object.__repr__ or hasattr(value, "__name__"):
        return name_of(value)
    return repr(value)


def plan_parameters(plan: Plan) -> dict[str, Any]:
    """Return the plan's settings under the estimators' parameter names."""
    contenders = plan.contenders
    is_super = len(contenders) > 1
    params: dict[str, Any] = {
        "learner": ", ".join(c.name for c in contenders),
        "learner_settings": [c.learner for c in contenders] if is_super else contenders[0].learner,
        "criterion": name_of(plan.criterion),
        "criterion_settings": plan.criterion,
        "distribution": plan.distribution,
        "n_estimators": plan.n_groups,
        "n_candidates": plan.n_candidates,
        "candidate_decay": plan.decay,
        "max_features": {c.name: c.max_size for c in contenders}
        if is_super
        else contenders[0].max_size,
        "max_samples": plan.row_share,
        "max_rows": plan.row_cap,
        "shortlist": plan.shortlist is not None,
    }
    if is_super:
        params["learner_sampler"] = plan.sampler
        params["learner_weights"] = {c.name: round(c.prior, 4) for c in contenders}
    return {name: describe(value) for name, value in params.items()}
