"""How hard the search works: the rows, sizes and candidates of a contest, and the rounds."""

from collections.abc import Mapping, Sequence
from math import sqrt
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_core.engine.recipe import NamedLearner
from rase_core.errors import blame
from rase_core.protocols.data import Data
from rase_core.protocols.learner import gap_rule
from rase_plugins._plugins.lookup import is_rule, unnamed
from rase_plugins._recipes import defaults
from rase_plugins._recipes.defaults import Predicting
from rase_plugins._recipes.values import count_of, flag, for_each


def contest_rows(given: Any, left_out: float, data: Data) -> tuple[float | None, int]:
    """Return ``max_samples``, and about how many of its lineage's rows it leaves a contest."""
    n_rows = round((1 - left_out) * data.n_samples)
    if is_rule(given, "auto"):
        given = 1.0 if left_out else defaults.ROW_SHARE
        given = defaults.ROW_CAP if given * n_rows > defaults.ROW_CAP else given
    if isinstance(given, Integral):
        if count_of(given, "max_samples", 2) < n_rows:
            return int(given), int(given)
    elif given is not None:
        check_scalar(given, "max_samples", Real, min_val=0, max_val=1, include_boundaries="right")
        if given < 1:
            return float(given), round(given * n_rows)
    return None, n_rows


def largest_sizes(
    given: Any,
    learners: Sequence[NamedLearner],
    distribution: Any,
    rules: Predicting,
    data: Data,
    n_rows: int,
) -> list[int]:
    """Return each learner's D."""
    sizes, room = [], getattr(unnamed(distribution), "room", None)
    for (name, learner, _), size in zip(
        learners, for_each(given, "max_features", learners), strict=True
    ):
        if is_rule(size, "auto", "published"):
            with blame("learner", name):
                most = learner.max_size(data.under(gap_rule(learner)))
                published = max(round(most * sqrt(n_rows / data.n_samples)), 1)
                automatic = learner.automatic_size(published, rules.is_screening)
            size = automatic if size == "auto" else published
            size = room(size, data) if room else size
        sizes.append(min(count_of(size, "max_features"), data.n_features))
    return sizes


def shortlisted(given: Any, learners: Sequence[NamedLearner], criterion: Any) -> list[bool]:
    """Return whether fast learners nominate each learner's candidates."""
    # Unasked, they can stand in only for a criterion that rewards good prediction.
    can_stand_in = getattr(unnamed(criterion), "measures_prediction", False)
    listed = [
        flag(value, "shortlist", learner.wants_shortlist and can_stand_in)
        for value, (_, learner, _) in zip(
            for_each(given, "shortlist", learners), learners, strict=True
        )
    ]
    if not isinstance(given, bool | np.bool_):
        return listed
    listed = [bool(given) and not learner.is_batched for _, learner, _ in learners]
    if given and not any(listed):
        raise ValueError("shortlist=True has no effect, since every learner here is batched.")
    return listed


def shortlist_parameter(learners: Sequence[NamedLearner], listed: list[bool]) -> Any:
    """Return the value of ``shortlist`` that says who is listed."""
    if not any(listed) or listed == [not learner.is_batched for _, learner, _ in learners]:
        return any(listed)
    return {learner.name: own for learner, own in zip(learners, listed, strict=True)}


def candidate_budgets(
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
        learners, efforts, for_each(given, "n_candidates", learners), strict=True
    ):
        if is_rule(value, "published"):
            value = rules.published_candidates(*shape)
        elif is_rule(value, "auto"):
            effort = effort * learner.stacked_effort if is_stacked else min(efforts)
            # Learners that compete share one B2, which is the first one's.
            own = name if is_stacked else learners[0].name
            value = rules.candidates(*shape, effort, own if is_default else None)
        by_round = value if isinstance(value, list | tuple) and value else [value]
        counts = [count_of(count, "n_candidates") for count in by_round]
        while counts[-2:-1] == counts[-1:]:
            counts.pop()
        budgets.append(tuple(counts))
    return budgets


def iteration_range(given: Any, automatic: tuple[int, int]) -> tuple[int, int]:
    """Return the fewest and the most iterations."""
    if is_rule(given, "auto"):
        return automatic
    fewest, most = given if isinstance(given, list | tuple) and len(given) == 2 else (given, given)
    return count_of(fewest, "n_iter", 0), count_of(most, "n_iter", fewest)
