"""The rule that a learner's shortcuts equal refitting."""

from collections.abc import Sequence

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Folds
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner, Models
from rase_core.protocols.target import Method
from rase_plugins.testing._samples import with_values
from rase_plugins.testing._trial import TOLERANCE, Trial, require_close

_N_FOLDS = 3
_ADVICE = "A shortcut changes only the speed. Make {} equal refitting, or remove it."


class _Refitting(Learner):
    """A learner without its shortcuts."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def robust(self) -> str | None:  # type: ignore[override]
        return self.learner.robust

    @property
    def accepts_nan(self) -> bool:
        return self.learner.accepts_nan

    def fit_batch(self, data: Data, batch: Batch) -> Models:
        return self.learner.fit_batch(data, batch)


def check_shortcuts(
    learner: Learner, data: Data, batch: Batch, methods: Sequence[Method], trial: Trial
) -> None:
    """Try each shortcut that the learner has. ``methods`` are those of its models."""
    # A fresh memo, so that a shortcut cannot lean on what fit_batch happened to cache.
    fresh = with_values(data, data.X)
    folds = Folds(fresh, 0)
    fast = Candidates(learner, fresh, batch, folds)
    slow = Candidates(_Refitting(learner), data, batch, folds)
    for name in _known_from_predictions(learner, data, methods):
        if _overrides(learner, name):
            with trial.rule(_ADVICE.format(name)):
                values, refitted = getattr(fast, name)(), getattr(slow, name)()
                require_close(values, refitted, f"{name} differs from refitting")
    for name, cv in (("out_of_fold", [_N_FOLDS]), ("leave_one_out", [])):
        if _overrides(learner, name):
            with trial.rule(_ADVICE.format(name)):
                values, refitted = (
                    {method: getattr(side, name)(*cv, method) for method in methods}
                    for side in (fast, slow)
                )
                _compare_held_out(values, refitted, name)


def _overrides(learner: Learner, shortcut: str) -> bool:
    return getattr(type(learner), shortcut) is not getattr(Learner, shortcut)


def _known_from_predictions(learner: Learner, data: Data, methods: Sequence[Method]) -> list[str]:
    """Return which of deviance and divergence refitting can tell."""
    if data.n_classes:
        return ["deviance", "divergence"] if "predict_log_proba" in methods else []
    # Refitting gives least squares' deviance, where a model of counts has its own.
    has_own = data.target.task == "counts" or not getattr(learner, "is_gaussian", True)
    return [] if has_own else ["deviance"]


def _compare_held_out(fast: dict[Method, Array], slow: dict[Method, Array], name: str) -> None:
    for method in slow:
        values, refitted = fast[method], slow[method]
        if method == "predict_log_proba":
            values, refitted = np.exp(values), np.exp(refitted)
        elif method == "predict" and "predict_proba" in slow:
            # Where the likeliest classes tie, either is right.
            proba = np.sort(slow["predict_proba"], axis=2)
            is_clear = proba[..., -1] - proba[..., -2] > TOLERANCE
            values, refitted = values[is_clear], refitted[is_clear]
        require_close(values, refitted, f"{name} with {method} differs from refitting")
