"""Going on from an earlier fit: the estimator's own with ``warm_start``, or a checkpoint's."""

import os
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rase_core.engine.loop import kept_round
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import State
from rase_core.protocols.data import Data
from rase_core.protocols.events import RunRecord
from rase_plugins._estimators.observed import digest_of
from rase_plugins._plugins.lookup import is_rule
from rase_plugins._recipes.spec import spec_of

# They say which features are taken from a ranking, and can be changed after a fit.
_AFTER_THE_FIT = ("n_features_to_select", "iteration", "fdr")


class Checkpoint(NamedTuple):
    """A fit as far as it has got, and the run that it goes on in."""

    record: RunRecord
    run_id: str | None
    state: State


def digest_of_data(data: Data) -> str:
    """Return a hash of all the rows that a fit depends on."""
    # The arrays do not show which columns are levels, nor the unit of an exposure.
    mean_exposure = getattr(data.target, "mean_exposure", None)
    meaning = np.array(sorted(data.levels)), mean_exposure and np.array([mean_exposure])
    digest = digest_of(data.columns, data.y, data.weights, data.groups, *meaning)
    extra = data.validation
    return f"{digest}-{digest_of(extra.table.columns, extra.y)}" if extra else digest


def earlier_fit(estimator: Any) -> Checkpoint | None:
    """Return the fit to go on from, if there is one. A warm start is a run of its own."""
    path = estimator.checkpoint
    if not isinstance(path, str | os.PathLike | None):
        raise ValueError(f"checkpoint must be a path or None; got {path!r}.")
    if path is not None and estimator.warm_start:
        raise ValueError(
            "warm_start and checkpoint each name a fit to go on from. Set only one of them."
        )
    if path is not None and Path(path).exists() and Path(path).stat().st_size:
        from rase_plugins._saving.files import read  # it imports every estimator

        if not isinstance(found := read(path), Checkpoint):
            raise ValueError(f"{path} holds a saved model, not a checkpoint. Give another path.")
        return found
    if estimator.warm_start and hasattr(estimator, "record_"):
        return Checkpoint(estimator.record_, None, estimator._state)
    return None


def as_first_resolved(estimator: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Give "auto" the meaning that it had, if a warm start goes on from a file of format 1."""
    if not estimator.warm_start:
        vars(estimator).pop("_automatic", None)
    meanings = getattr(estimator, "_automatic", {})
    return given | {name: old for name, old in meanings.items() if is_rule(given.get(name), "auto")}


def keep_checkpoint(path: Any, checkpoint: Checkpoint) -> None:
    """Replace the file, whole or not at all, if there is a path."""
    if path is not None:
        from rase_plugins._saving.files import write

        write(checkpoint, path)


def check_same_fit(
    estimator: Any, earlier: Checkpoint, recipe: Recipe, spec: dict[str, Any], digest: str
) -> None:
    """Refuse, by name, whatever would have given the earlier rounds another result."""
    record, is_warm = earlier.record, estimator.checkpoint is None
    free = (*_AFTER_THE_FIT, "n_iter") if is_warm else _AFTER_THE_FIT
    changed = [
        name for name, old in record.spec.items() if name not in free and spec.get(name) != old
    ]
    if is_warm and hasattr(estimator, "_automatic"):  # format 1 knows only what was given
        given = estimator.get_params(deep=False)
        changed = [name for name in changed if spec_of(given.get(name)) != record.spec[name]]
        digest = digest[: len(record.digest)]  # and nothing of the validation rows
    if isinstance(estimator.random_state, Integral) and estimator.random_state != record.seed:
        changed.append("random_state")
    if record.estimator != type(estimator).__name__:
        changed = ["the kind of estimator"]
    if digest != record.digest:  # and with it, perhaps, whatever "auto" stands for
        changed = ["the data"]
    causes = ", ".join(changed)
    if changed and is_warm:
        raise ValueError(
            f"warm_start adds iterations to the same fit, but {causes} changed. Change only "
            "n_iter, or set warm_start=False."
        )
    if changed:
        raise ValueError(
            f"The checkpoint {os.fspath(estimator.checkpoint)!r} is of another fit: {causes} "
            "changed. Undo that, delete the file, or give another path."
        )
    if is_warm and (kept := kept_round(recipe, earlier.state)) < estimator.n_iter_:
        raise ValueError(
            f"warm_start cannot go back from {estimator.n_iter_} iterations to {kept}. Raise "
            "n_iter, or set warm_start=False."
        )
