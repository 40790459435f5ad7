"""Writes one fit as one MLflow run."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

from mlflow.entities import Metric, Param, RunStatus, RunTag
from mlflow.exceptions import MlflowException

from rase_builtins.mlflow import internals, run_facts
from rase_builtins.mlflow.artifacts import description, write_record, write_tables
from rase_builtins.mlflow.destination import Destination
from rase_builtins.mlflow.keys import safe_key
from rase_builtins.mlflow.store import Store, chunks
from rase_core.protocols.events import RoundResult, RunRecord

_DESCRIPTION = "mlflow.note.content"
_ERROR = "rase.error"
# The limits of MLflow's REST API.
_LONGEST_VALUE = 6000
_MOST_PARAMS = 100
_MOST_METRICS = 1000
# The store of each run made by this process, for a test error that is added later.
uri_of_run: dict[str, str] = {}


class RunLog:
    """A run in the making. Any method raises if the store fails."""

    def __init__(self, record: RunRecord, estimator: Any, destination: Destination) -> None:
        self.store = Store(destination.uri, destination.folder)
        self.info: Any = None
        self._has_facts = self._has_model = False
        self._record = record
        self._estimator = estimator
        self._destination = destination
        self._params = _texts(run_facts.parameters(record))
        self._rounds: list[RoundResult] = []
        self._has_description = False
        self._sent_before: set[tuple[str, int]] = set()
        self._unsent: list[Any] = []
        # After Ctrl-C the run may still be in creation when it has to be ended.
        self._creating = threading.Lock()

    def start(
        self,
        experiment: str | None,
        name: str | None,
        tags: Mapping[str, object],
        run_id: str | None = None,
    ) -> None:
        """Go on with the run of this id if that can be done, or else create one."""
        self.store.connect()
        if (earlier := self._find(run_id)) and self._can_continue(earlier):
            self._reopen(earlier)
        else:
            self._create(experiment, name, tags)
        uri_of_run[self.info.run_id] = self.store.uri
        self._send_facts()

    def add(self, result: RoundResult) -> None:
        """Keep a round for the tables, and queue those of its metrics that the run lacks."""
        self._rounds.append(result)
        zeta = {f"zeta_{name}": share for name, share in result.zeta.items()}
        metrics = metrics_of(result.metrics | zeta, result.iteration)
        self._unsent += [m for m in metrics if (m.key, m.step) not in self._sent_before]

    def send_metrics(self) -> None:
        """Send the queued metrics. If that fails they stay queued."""
        for chunk in chunks(self._unsent, _MOST_METRICS):
            self.store.request("log_batch", self.info.run_id, chunk, [], [])
        self._unsent = []

    def complete(self, error: BaseException | None, with_model: bool) -> None:
        """Log whatever the run still lacks, and end it even if that fails."""
        try:
            if self.info is None:
                return
            self.store.connect()
            if not self._has_facts:
                self._send_facts()
            if self._rounds:
                self._upload(lambda folder: write_tables(folder, self._record, self._rounds))
            if error is None and with_model and not self._has_model:
                from rase_builtins.mlflow.logged_model import log_model  # slow to import

                log_model(self.store, self.info, self._estimator)
        finally:
            self.end(error)

    def end(self, error: BaseException | None) -> None:
        """End the run as FINISHED, FAILED or KILLED."""
        status, tags = RunStatus.FINISHED, {}
        if error is not None:
            status = RunStatus.FAILED if isinstance(error, Exception) else RunStatus.KILLED
            tags[_ERROR] = type(error).__name__  # a message may quote the data
        elif self._rounds and not self._has_description:
            tags[_DESCRIPTION] = description(self._record, self._rounds[-1])

        def set_status(backend: Any) -> None:
            with self._creating:
                if self.info is not None:
                    backend.update_run_info(self.info.run_id, status, _now(), None)

        self.store.connect()
        self.store.call(set_status)
        if self.info is not None:
            self.send_metrics()
            self.store.request("log_batch", self.info.run_id, [], [], _tags(tags))

    def _send_facts(self) -> None:
        """Send what is known before the first round, so that even a killed fit can be repeated."""
        run_id = self.info.run_id
        for chunk in chunks([Param(*pair) for pair in self._params.items()], _MOST_PARAMS):
            self.store.request("log_batch", run_id, [], chunk, [])
        inputs = [run_facts.training_input(self._record)]
        try:
            self.store.request("log_inputs", run_id, inputs)
        except MlflowException:  # another fit was adding the same data set to the experiment
            self.store.request("log_inputs", run_id, inputs)
        self._upload(lambda folder: write_record(folder, self._record))
        self._has_facts = True

    def _upload(self, write_into: Callable[[Path], None]) -> None:
        with TemporaryDirectory() as folder:
            write_into(Path(folder))
            self.store.upload(Path(folder), self.info.artifact_uri)

    def _create(self, experiment: str | None, name: str | None, tags: Mapping[str, object]) -> None:
        own = run_facts.own_tags(self._record)
        if parent := self._find(self._destination.parent_run_id):
            own["mlflow.parentRunId"] = parent.info.run_id
        experiment_id = self._experiment_id(experiment, parent)
        tags = internals.with_context_tags(own | dict(tags))
        self._has_description = _DESCRIPTION in tags
        name = name or str(
            tags.get("mlflow.runName") or run_facts.default_name(self._record, self._estimator)
        )

        def create(backend: Any) -> None:
            with self._creating:
                user = tags.get("mlflow.user", "unknown")
                self.info = backend.create_run(experiment_id, user, _now(), _tags(tags), name).info

        self.store.call(create)

    def _can_continue(self, run: Any) -> bool:
        """Refuse a run that says another fit ran, or whose files are in another project."""
        logged = run.data.params  # a plugin may have added its own
        is_same_fit = all(logged.get(key, value) == value for key, value in self._params.items())
        return is_same_fit and self.store.files_of(run.info) == run.info.artifact_uri

    def _reopen(self, run: Any) -> None:
        run_id = run.info.run_id
        for key in run.data.metrics:
            history = self.store.request("get_metric_history", run_id, key)
            self._sent_before |= {(key, point.step) for point in history}
        self._has_description = _DESCRIPTION in run.data.tags
        self._has_model = bool(run.outputs and run.outputs.model_outputs)
        self.info = run.info
        self.store.request("update_run_info", run_id, RunStatus.RUNNING, None, None)
        if _ERROR in run.data.tags:
            self.store.request("delete_tag", run_id, _ERROR)

    def _find(self, run_id: str | None) -> Any:
        """Return a run, or None if it is deleted or was never in this store."""
        run = run_id and find_run(self.store, run_id)
        return run if run and run.info.lifecycle_stage == "active" else None

    def _experiment_id(self, chosen_name: str | None, parent: Any) -> str | None:
        if chosen_name:
            return experiment_named(self.store, chosen_name)
        if parent:
            return parent.info.experiment_id
        if self._destination.experiment_id:
            return self._destination.experiment_id
        if self._destination.experiment_name:
            return experiment_named(self.store, self._destination.experiment_name)
        return self.store.call(lambda _: internals.default_experiment_id())


def find_run(store: Store, run_id: str) -> Any:
    """Return a run, or None if the store does not have it."""
    try:
        return store.request("get_run", run_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def experiment_named(store: Store, name: str) -> str:
    """Return the id of an experiment, which is created if need be."""
    if (experiment := store.request("get_experiment_by_name", name)) is None:
        try:
            return store.request("create_experiment", name, None, [])
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process was quicker
                raise
            experiment = store.request("get_experiment_by_name", name)
    if experiment.lifecycle_stage != "active":
        raise ValueError(f"the experiment {name!r} is deleted; restore it or choose another name")
    return experiment.experiment_id


def metrics_of(values: Mapping[str, float], step: int) -> list[Any]:
    """Return MLflow's metrics for these values."""
    return [Metric(safe_key(key), float(value), _now(), int(step)) for key, value in values.items()]


def _now() -> int:
    return int(1000 * time())


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {safe_key(str(key)): str(value)[:_LONGEST_VALUE] for key, value in values.items()}


def _tags(values: Mapping[str, object]) -> list[Any]:
    return [RunTag(*pair) for pair in _texts(values).items()]
