"""The observer that logs fits to MLflow. MLflow itself is loaded by the first tracked fit."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

from rase_builtins.mlflow.credentials import scrub, without_credentials
from rase_builtins.mlflow.destination import Destination, destination_of, is_switched_off
from rase_builtins.mlflow.pickling import pickling_purpose
from rase_core.hookspecs import hookimpl
from rase_core.protocols.events import RoundResult, Run

if TYPE_CHECKING:
    from rase_builtins.mlflow.run_log import RunLog

# The kinds of failure that each place has been warned about since it last took a whole run.
_warned: dict[tuple[str | None, ...], set[type]] = {}


@dataclass(frozen=True, repr=False)
class MLflowTracker:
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
        The default names the estimator and its learners.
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

    def __repr__(self) -> str:
        shown = self._without_credentials()
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"{type(self).__name__}({', '.join(f'{name}={shown[name]!r}' for name in changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return self._without_credentials() if pickling_purpose() == "file" else dict(vars(self))

    def __sklearn_clone__(self) -> Self:
        return replace(self)

    @hookimpl(tryfirst=True)
    def rase_fit_start(self, run: Run) -> None:
        """Create the run, and set ``run.notes["run_id"]``."""
        if is_switched_off(run.estimator):
            return
        with self._warning_instead_of_raising(run):
            from rase_builtins.mlflow.run_log import RunLog

            log = run.notes[self._note] = RunLog(run.record, self.destination(run.estimator))
            try:
                log.start(self.run_name, self.tags or {})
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
                log.send_metrics()

    @hookimpl(tryfirst=True)
    def rase_fit_end(self, run: Run, error: BaseException | None) -> None:
        """Complete the run."""
        if log := run.notes.pop(self._note, None):
            with self._warning_instead_of_raising(run):
                self.complete(log, run.estimator, error)
                _warned.pop(self._place(run), None)

    def destination(self, estimator: object) -> Destination:
        """Return the user's MLflow settings, overridden by this tracker's."""
        from rase_builtins.mlflow.store import absolute_uri

        place = destination_of(estimator)
        if self.tracking_uri:
            uri = absolute_uri(self.tracking_uri, place.folder)
            if uri != absolute_uri(place.uri, place.folder):  # ids mean nothing in another store
                place = place._replace(uri=uri, experiment_id=None, parent_run_id=None)
        if self.experiment:
            place = place._replace(experiment_id=None, experiment_name=self.experiment)
        return place

    def complete(self, log: "RunLog", estimator: Any, error: BaseException | None) -> None:
        """Log the tables and the model, and end the run even if they fail."""
        try:
            if log.info is not None:
                log.upload_tables()
            if error is None and self.log_model:
                from rase_builtins.mlflow.logged_model import log_model

                log_model(log.store, log.info, estimator)
        finally:
            log.end(error)

    def describe(self, error: Exception, estimator: object) -> str:
        """Name the store and the cause of its failure, without credentials."""
        uri = self.tracking_uri or destination_of(estimator).uri
        store = without_credentials(uri) if uri else "the working directory"
        cause = scrub(str(error), uri or "")
        return f"MLflow logging to {store} failed ({type(error).__name__}: {cause})."

    @property
    def _note(self) -> str:
        return f"mlflow_run_{id(self)}"

    def _place(self, run: Run) -> tuple[str | None, ...]:
        place = destination_of(run.estimator)
        experiment = self.experiment or place.experiment_id or place.experiment_name
        return self.tracking_uri or place.uri or place.folder, experiment

    def _without_credentials(self) -> dict[str, Any]:
        uri = self.tracking_uri
        return vars(self) | {"tracking_uri": uri and without_credentials(uri)}

    @contextmanager
    def _warning_instead_of_raising(self, run: Run) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            warned = _warned.setdefault(self._place(run), set())
            if type(error) not in warned:
                warned.add(type(error))
                warnings.warn(
                    f"{self.describe(error, run.estimator)} The fit is not affected. "
                    "log_history(model) logs it later, and tracking=False turns tracking off.",
                    stacklevel=1,
                )
