"""The base of every estimator: it reports each fit to its observers."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from rase_builtins.mlflow.autolog import AutologGuard
from rase_builtins.mlflow.destination import (
    destination_of,
)
from rase_builtins.mlflow.tracker import MLflowTracker
from rase_builtins.progress import LONG_FIT_SECONDS, ProgressBar, someone_is_watching
from rase_core.protocols.events import RoundResult, Run, RunRecord
from rase_core.protocols.store import Store, slabs
from rase_core.registry import Registry
from rase_plugins._estimators.portable import PortableEstimator, carried_plugins
from rase_plugins._plugins.registration import build_registry


class Reporter:
    """Sends one fit's events to its observers."""

    def __init__(self, estimator: ObservedEstimator) -> None:
        if not isinstance(estimator.plugins, list | tuple | None):
            raise ValueError("plugins must be a list, such as plugins=[MyObserver()].")
        self._estimator, self._done = estimator, 0
        self.run: Run | None = None
        self.registry: Registry = build_registry(
            [*estimator._observers(), *(estimator.plugins or ())], carried_plugins(estimator)
        )

    def start(
        self,
        params: dict[str, Any],
        seed: int,
        plugins: dict[str, str],
        shape: tuple[int, int],
        digest: str,
        spec: dict[str, Any] | None = None,
        run_id: str | None = None,
    ) -> None:
        """Announce a valid fit, and set ``record_``. With ``run_id`` it goes on with that run."""
        estimator = self._estimator
        names = getattr(estimator, "feature_names_in_", None)
        estimator.record_ = RunRecord(
            type(estimator).__name__, params, seed, plugins, *shape, digest, names, spec or {}
        )
        self.run = Run(estimator.record_, estimator, {"run_id": run_id} if run_id else {})
        self.registry.hook.rase_fit_start(run=self.run)
        estimator.run_id_ = self.run.notes.get("run_id")

    def progress(self, done: int, total: int) -> None:
        """Announce progress."""
        self._done = done
        self.registry.hook.rase_progress(run=self.run, done=done, total=total)

    def progress_after(self, done: int, total: int) -> None:
        """Announce the progress of some steps that follow the search."""
        done, total = self._done + done, self._done + total
        self.registry.hook.rase_progress(run=self.run, done=done, total=total)

    def round_end(self, result: RoundResult) -> None:
        """Announce the result of a round."""
        self.registry.hook.rase_round_end(run=self.run, result=result)

    def end(self, error: BaseException | None) -> None:
        """Announce the end, if the start was announced."""
        if self.run is not None:
            self.registry.hook.rase_fit_end(run=self.run, error=error)
            if error is None:
                self._estimator.run_id_ = self.run.notes.get("run_id")


class ObservedEstimator(PortableEstimator):
    """An estimator with the parameters ``tracking``, ``plugins``, ``verbose``, ``random_state``.

    Once fitted it has ``record_``, ``history_`` and ``run_id_``.
    """

    tracking: Any
    plugins: Any
    verbose: Any
    random_state: Any
    record_: RunRecord
    history_: list[RoundResult]
    run_id_: str | None

    @contextmanager
    def _reporting(self) -> Iterator[Reporter]:
        """Wrap the whole of ``fit``. A fit that fails leaves the estimator as it was."""
        before = dict(vars(self))
        reporter = Reporter(self)
        try:
            yield reporter
        except BaseException as error:
            self.__dict__.clear()
            self.__dict__.update(before)
            reporter.end(error)
            raise
        reporter.end(None)

    def _observers(self) -> list[object]:
        """Return the observers that ``tracking`` and ``verbose`` ask for."""
        if not isinstance(self.tracking, bool | np.bool_ | MLflowTracker):
            # Only the type is named, since a URI given by mistake may hold credentials.
            raise ValueError(
                "tracking must be True, False or MLflowTracker(tracking_uri=..., experiment=...); "
                f"got a value of type {type(self.tracking).__name__}."
            )
        if not isinstance(self.verbose, Integral | np.bool_) and self.verbose != "auto":
            raise ValueError(f"verbose must be 'auto', True or False; got {self.verbose!r}.")
        observers: list[object] = [AutologGuard()] if "mlflow" in sys.modules else []
        if self.tracking and not destination_of(self).is_switched_off:
            is_tracker = isinstance(self.tracking, MLflowTracker)
            observers.append(self.tracking if is_tracker else MLflowTracker())
        if self.verbose == "auto":
            if someone_is_watching():
                observers.append(ProgressBar(delay=LONG_FIT_SECONDS, leave=False))
        elif self.verbose:
            observers.append(ProgressBar(delay=0, leave=True))
        return observers

    def _draw_seed(self) -> int:
        """Return an integer that, as ``random_state``, repeats this fit."""
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**32))
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**32))
        generator = check_random_state(self.random_state)
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(generator.randint(2**31))


def digest_of(*arrays: Store | None) -> str:
    """Return a short hash of the arrays' values."""
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            for at in slabs(len(array), prod(array.shape[1:])):
                digest.update(np.ascontiguousarray(array[at]).data)
    return digest.hexdigest()[:16]
