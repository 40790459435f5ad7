"""The observer that logs fits to MLflow. MLflow itself is loaded by the first tracked fit."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from rase_builtins.mlflow.credentials import scrub, without_credentials
from rase_builtins.mlflow.destination import Destination, destination_of
from rase_builtins.mlflow.travel import ForWorkers, Traveller
from rase_core.hookspecs import hookimpl
from rase_core.protocols.events import RoundResult, Run

_DEFAULT_EXPERIMENT_ID = "0"
# The kinds of failure that each place has been warned about since it last took a whole run.
_warned: dict[tuple[str | None, ...], set[type]] = {}


@dataclass(frozen=True, repr=False)
class MLflowTracker(Traveller):
    """Logs each fit as one MLflow run. Pass it as an estimator's ``tracking``.

    If the store fails, the fit goes on with one warning.

    Parameters
    ----------
    tracking_uri : str, optional
        The store. The default is MLflow's current one, which is ``mlflow.db`` in the working
        directory unless another was set. Credentials in it are left out of saved files.
    experiment : str, optional
        The experiment's name; it is created if need be. The default is the experiment of the
        active run, or else MLflow's current one.
    run_name : str, optional
        The default names the estimator, its learners and the parameters that were set.
    tags : dict, optional
        Further tags for the run.
    log_model : bool, default=False
        Whether to log the fitted estimator, at ``runs:/<run_id_>/model``. Some members, such as
        kNN's, hold training rows.

    Examples
    --------
    >>> import rase_plugins as rase
    >>> model = rase.RaSEClassifier(tracking=rase.MLflowTracker(experiment="colon"))
    """

    tracking_uri: str | None = None
    experiment: str | None = None
    run_name: str | None = None
    tags: Mapping[str, object] | None = field(default=None, hash=False)
    log_model: bool = False

    def __post_init__(self) -> None:
        kinds = {"tags": Mapping, "log_model": bool}
        for name, value in vars(self).items():
            kind = kinds.get(name, str)
            if value is not None and not isinstance(value, kind):
                raise TypeError(f"{name} must be a {kind.__name__}; got {type(value).__name__}.")

    def public_params(self) -> dict[str, Any]:
        """Return the constructor's arguments, with no credentials in the URI."""
        uri = self.tracking_uri
        return vars(self) | {"tracking_uri": uri and without_credentials(uri)}

    def __repr__(self) -> str:
        shown = self.public_params()
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"{type(self).__name__}({', '.join(f'{name}={shown[name]!r}' for name in changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return self.public_params()

    def _luggage(self) -> dict[str, Any]:
        return {"tracking_uri": ForWorkers(self.tracking_uri, self.public_params()["tracking_uri"])}

    def __sklearn_clone__(self) -> Self:
        return replace(self)

    @hookimpl(tryfirst=True)
    def rase_fit_start(self, run: Run) -> None:
        """Go on with the run ``run.notes["run_id"]``, or create one and note its id there."""
        if destination_of(run.estimator).is_switched_off:
            return
        # Noted once, so that a second tracker does not take the first one's new run for it.
        interrupted = run.notes.setdefault("interrupted_run_id", run.notes.get("run_id"))
        with self._warning_instead_of_raising(run):
            from rase_builtins.mlflow.run_log import RunLog

            log = RunLog(run.record, run.estimator, self.destination(run.estimator))
            run.notes[self._note] = log
            try:
                log.start(self.experiment, self.run_name, self.tags or {}, interrupted)
            except Exception:
                if log.info is None:
                    del run.notes[self._note]
                raise
            finally:
                if log.info is not None:
                    run.notes["run_id"] = log.info.run_id

    @hookimpl
    def rase_round_end(self, run: Run, result: RoundResult) -> None:
        """Log the round's metrics."""
        if log := run.notes.get(self._note):
            with self._warning_instead_of_raising(run):
                log.add(result)
                log.store.connect()
                log.send_metrics()

    @hookimpl(tryfirst=True)
    def rase_fit_end(self, run: Run, error: BaseException | None) -> None:
        """Complete the run."""
        if log := run.notes.pop(self._note, None):
            with self._warning_instead_of_raising(run):
                log.complete(error, self.log_model)
                _warned.pop(self._place(run), None)

    def destination(self, estimator: object) -> Destination:
        """Return the user's MLflow settings, for this tracker's store."""
        from rase_builtins.mlflow.store import absolute_uri

        place = destination_of(estimator)
        uri = absolute_uri(self.tracking_uri or place.uri, place.folder)
        if uri == absolute_uri(place.uri, place.folder):
            return place
        # An id means nothing in another store.
        experiment_id = None if place.experiment_name else _DEFAULT_EXPERIMENT_ID
        return place._replace(uri=uri, experiment_id=experiment_id, parent_run_id=None)

    def describe(self, error: Exception, estimator: object = None) -> str:
        """Name the store and the cause of its failure, without credentials."""
        uri = self.tracking_uri or destination_of(estimator).uri
        store = without_credentials(uri) if uri else "the working directory"
        return f"{store} failed ({type(error).__name__}: {scrub(str(error), uri or '')})."

    @property
    def _note(self) -> str:
        return f"mlflow_run_{id(self)}"

    def _place(self, run: Run) -> tuple[str | None, ...]:
        place = destination_of(run.estimator)
        experiment = self.experiment or place.experiment_id or place.experiment_name
        return self.tracking_uri or place.uri, place.folder, experiment

    @contextmanager
    def _warning_instead_of_raising(self, run: Run) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            warned = _warned.setdefault(self._place(run), set())
            if type(error) not in warned:
                warned.add(type(error))
                warnings.warn(
                    f"MLflow logging to {self.describe(error, run.estimator)} The fit is not "
                    "affected. log_history(model) logs it later, and tracking=False turns "
                    "tracking off.",
                    stacklevel=1,
                )
