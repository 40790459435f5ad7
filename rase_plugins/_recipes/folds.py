"""What the held-out folds decide: the lineages, the blend and the threshold."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_core.engine.recipe import NamedLearner
from rase_core.protocols.data import Data
from rase_plugins._plugins.lookup import Lookup, check_learners, is_rule, unnamed
from rase_plugins._recipes import defaults
from rase_plugins._recipes.defaults import Predicting
from rase_plugins._recipes.values import count_of, flag, preset

_FEWEST_ROWS_FOR_FOLDS = 5


def lineage_count(given: Any, n_estimators: int, rules: Predicting, data: Data) -> int:
    """Return the number of lineages."""
    most = n_estimators if rules.is_screening else min(n_estimators, _most_folds(data))
    if is_rule(given, "auto"):
        return defaults.N_LINEAGES if most >= defaults.N_LINEAGES else 1
    if count_of(given, "n_lineages") > max(most, 1):
        raise ValueError(
            f"n_lineages={given} is too many: each needs a member, and rows or groups to leave "
            f"out. Give at most {max(most, 1)}."
        )
    return int(given)


def _most_folds(data: Data) -> int:
    return data.n_units if data.n_samples >= _FEWEST_ROWS_FOR_FOLDS else 0


def fold_count(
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


def held_out_parameters(given: Mapping[str, Any], n_folds: int, data: Data) -> dict[str, Any]:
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


def blend_parameter(blend: Any, is_default: bool, distribution: Any, data: Data) -> Any:
    """Return the blend's learners, or None."""
    if is_rule(blend, "auto"):
        # A distribution that does not say which columns it draws may be there to keep some out.
        is_open = is_default and hasattr(unnamed(distribution), "support")
        blend = is_open and _most_folds(data) > 0
    if isinstance(blend, bool | np.bool_):
        blend = preset(defaults.BLENDS, "blend", data) if blend else None
    if blend is not None and not _most_folds(data):
        raise ValueError(f"blend needs at least {_FEWEST_ROWS_FOR_FOLDS} rows to judge it by.")
    return blend


def blend_parts(blend: Any, lookup: Lookup, data: Data) -> tuple[list[NamedLearner], float]:
    """Return the blend's learners, and the members' share before there is any evidence."""
    if blend is None:
        return [], 1.0
    own = None
    if isinstance(blend, Mapping):
        blend = dict(blend)
        own = blend.pop("members", None)
    learners = lookup.learners(blend)
    check_learners(learners, data)
    if own is None:
        return learners, 0.5
    check_scalar(own, "blend['members']", Real, min_val=0, include_boundaries="neither")
    return learners, own / (own + sum(blend.values()))
