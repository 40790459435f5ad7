"""The hooks. Five hand over named objects, and four report on a fit."""

from collections.abc import Mapping
from typing import Any

import pluggy

from rase_core.protocols.events import RoundResult, Run

PROJECT = "rase_plugins"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def rase_learners() -> Mapping[str, Any] | None:
    """Return ``{name: Learner or scikit-learn estimator}``."""


@hookspec
def rase_criteria() -> Mapping[str, Any] | None:
    """Return ``{name: criterion}``, where ``criterion(candidates)`` gives one score each."""


@hookspec
def rase_distributions() -> Mapping[str, Any] | None:
    """Return ``{name: draw}``, where ``draw(rng, count, context)`` gives subspaces."""


@hookspec
def rase_learner_samplers() -> Mapping[str, Any] | None:
    """Return ``{name: sampler}``, where ``sampler(prior, zeta)`` gives each learner's chance."""


@hookspec
def rase_tasks() -> Mapping[str, Any] | None:
    """Return ``{name: subclass of Target}``, for the parameter ``task``."""


@hookspec
def rase_fit_start(run: Run) -> None:
    """Note that the input is valid and the search is about to start."""


@hookspec
def rase_progress(run: Run, done: int, total: int) -> None:
    """Note that ``done`` of at most ``total`` contests have been decided."""


@hookspec
def rase_round_end(run: Run, result: RoundResult) -> None:
    """Note the result of one round."""


@hookspec
def rase_fit_end(run: Run, error: BaseException | None) -> None:
    """Note the end of a fit. ``error`` is None if it succeeded."""
