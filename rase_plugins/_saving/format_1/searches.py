"""Upgrades a classifier, a regressor or a screener of format 1: one lineage on all the rows."""

import re
import warnings
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from scipy.stats import rankdata

from rase_builtins.criteria.information import SizePenalty
from rase_builtins.criteria.predictive import CrossValidation, LeaveOneOut
from rase_builtins.learners.knn import KNN
from rase_builtins.targets import Classes, Numbers
from rase_core.arrays import Array
from rase_core.engine.state import State
from rase_core.ensemble.members import Ensemble, Members
from rase_core.protocols.storable import Storable
from rase_plugins._plugins.lookup import is_rule
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.spec import spec_of
from rase_plugins._saving import schema

_LOST = (
    "The file lacks its members: the version that wrote it left out those of a learner that was "
    "registered by name. The other attributes are whole; fit the model again to predict."
)
_MOST_ROUNDS = 20  # by when a decaying number of candidates has reached one
_PLUGIN_PARAMETERS = ("criterion", "distribution", "learner_sampler")
_FREE_IN_A_WARM_START = ("tracking", "plugins", "n_jobs", "verbose", "warm_start", "random_state")


@dataclass(eq=False)
class LostModels(Storable):
    """Stands in for members that the file does not hold."""

    def predict(self, X: Array) -> Array:
        """Say why there is no prediction."""
        raise ValueError(_LOST)


@dataclass(eq=False)
class NoGaps(Storable):
    """The column map of a learner that was fitted with no rule for missing values."""

    learner: str

    def apply(self, columns: Array, index: Array) -> None:
        """Refuse NaN, and change nothing."""
        if np.isnan(columns.min()):
            raise ValueError(
                f"X holds NaN, but the learner {self.learner!r} was fitted by a version that had "
                "no rule for missing values. Fill them, or fit the model again."
            )


def upgrade_search(params: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Change the attributes in place, and return the newer parameters as the fit had them."""
    is_automatic = is_rule(params.get("n_candidates", "auto"), "auto")
    newer = {"n_lineages": 1, "blend": None, "shortlist": "auto" if is_automatic else False}
    if "record_" not in attributes:
        return newer
    record, eta, history = attributes["record_"], attributes["eta_"], attributes["history_"]
    rankings = attributes.get("rankings_", [rankdata(-past.eta, "min") for past in history])
    history = [replace(past, ranking=own) for past, own in zip(history, rankings, strict=True)]
    refusers, is_soft = attributes.pop("_nan_refusers"), attributes.pop("_is_soft", True)
    if "_units" in attributes:
        attributes["selection_units_"] = attributes.pop("_units")
    else:
        attributes["_ensemble"] = _ensemble(attributes, refusers, "soft" if is_soft else "hard")
        by_row = "oob_decision_function_" if "classes_" in attributes else "oob_prediction_"
        attributes |= {by_row: None, "blend_": {"members": 1.0}, "dense_share_": 0.0}
    old = attributes["_state"]
    attributes |= {
        "history_": history,
        "ranking_": history[-1].ranking,
        "eta_standard_error_": np.sqrt(eta * (1 - eta) / len(attributes["subspaces_"])),
        "identical_to_": np.arange(len(eta)),
        "covariates_": np.zeros(0, int),
        "categories_": {},
        "record_": replace(record, spec=_settled(params | newer, record)),
        "_state": State([old.lineage, *old.held_out], history, [], old.evidence),
        "_automatic": _automatic(attributes, record.params),
    }
    if "classes_" not in attributes:
        attributes["task_"] = "regression"
    return newer


def _ensemble(attributes: dict[str, Any], refusers: list[str], voting: str) -> Ensemble:
    target = Classes(attributes["classes_"]) if "classes_" in attributes else Numbers()
    if (old := attributes.get("_ensemble")) is None:
        warnings.warn(_LOST, stacklevel=2)
        count, name = len(attributes["subspaces_"]), attributes["record_"].params["learner"]
        members = [Members(name, LostModels(), np.arange(count), np.ones(count, bool))]
    else:
        no_gaps: Any = NoGaps(refusers[0]) if refusers else None
        members = [
            Members(part.name, part.models, part.positions, old.has_vote[part.positions], no_gaps)
            for part in old.members
        ]
    return schema.build(Ensemble, {"target": target, "voting": voting, "members": members})


def _settled(params: dict[str, Any], record: Any) -> dict[str, Any]:
    """Return the specs of the parameters that a warm start must find unchanged."""
    return {
        name: spec_of(value)
        for name, value in params.items()
        if name not in _FREE_IN_A_WARM_START and not _may_be_left_out(name, value, record)
    }


def _may_be_left_out(name: str, value: Any, record: Any) -> bool:
    """Return whether a parameter may be only the name of a lambda, which the user must replace."""
    origin = record.plugins.get(f"{name} {describe(value)}", "rase-plugins")
    return name in _PLUGIN_PARAMETERS and not origin.startswith("rase-plugins")


def _automatic(attributes: dict[str, Any], logged: dict[str, Any]) -> dict[str, Any]:
    """Return what each "auto" stood for, so that a warm start goes on with the same search."""
    names, has_classes = list(attributes["zeta_"]), "classes_" in attributes
    sizes = logged["max_features"]
    if isinstance(sizes, str):
        sizes = dict(zip(names, map(int, re.findall(r": (\d+)(?:, |}$)", sizes)), strict=True))

    def budget(effort: float) -> list[int]:
        first, decay = effort * logged["n_candidates"], logged["candidate_decay"]
        return [ceil(first * decay**iteration) for iteration in range(_MOST_ROUNDS)]

    automatic = {
        "learner": _default_learners("task_" in attributes, has_classes),
        "max_features": sizes,
        "n_candidates": budget(1),
        "shortlist": logged["shortlist"],
    }
    if criterion := _default_criterion(logged["criterion_settings"]):
        automatic["criterion"] = criterion
    if "task_" in attributes:
        return automatic
    automatic |= {name: logged[name] for name in ("stacking", "oob_score")}
    if logged["stacking"]:
        automatic["n_candidates"] = {name: budget(0.3 if name == "lda" else 1) for name in names}
    if not logged["oob_score"]:
        automatic["n_iter"] = attributes["n_iter_"]
    if has_classes:
        automatic["threshold"] = "cautious" if logged["oob_score"] else 0.5
    return automatic


def _default_learners(is_screener: bool, has_classes: bool) -> Any:
    if is_screener:
        numbers = ["linear", KNN((3, 8), scale=True)]
        return {"lda": 2, "qda": 5, "scaled_knn": 1} if has_classes else numbers
    neighbours = [KNN((4, 9, 16), scale, "tapered") for scale in (False, True)]
    return [*(["lda", "qda"] if has_classes else ["linear"]), *neighbours]


def _default_criterion(logged: str) -> Any:
    """Return a held-out criterion from its line in the log. Any other was the learner's own."""
    inner = re.search(r"(LeaveOneOut\(|CrossValidation\(cv=5, )metric=([a-z_]+)\)", logged)
    if not inner:
        return None
    criterion = (LeaveOneOut if inner[1] == "LeaveOneOut(" else CrossValidation)(metric=inner[2])
    return SizePenalty(criterion) if logged.startswith("SizePenalty") else criterion
