"""Writes one fit as one MLflow run."""

import threading
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Metric, Param, RunStatus, RunTag
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils import chunk_list, validation
from mlflow.utils.time import get_current_time_millis

from rase_builtins.mlflow.artifacts import feature_names, used_features, write_artifacts
from rase_builtins.mlflow.destination import Destination
from rase_builtins.mlflow.keys import safe_key
from rase_builtins.mlflow.store import Store, absolute_uri
from rase_core.protocols.events import RoundResult, RunRecord

_DEFAULT_EXPERIMENT_ID = "0"
_DESCRIPTION = "mlflow.note.content"
_N_TOP_FEATURES = 10
# The store of each run made by this process, for a test error that is added later.
uri_of_run: dict[str, str] = {}


class RunLog:
    """A run in the making. Any method raises if the store fails."""

    def __init__(self, record: RunRecord, destination: Destination) -> None:
        self.record = record
        self.store = Store(absolute_uri(destination.uri, destination.folder))
        self.info: Any = None
        self._rounds: list[RoundResult] = []
        self._destination = destination
        self._has_description = False
        self._unsent: list[Any] = []
        # After Ctrl-C the run may still be in creation when it has to be ended.
        self._creating = threading.Lock()

    def start(self, name: str | None, tags: Mapping[str, object]) -> None:
        """Create the run, with its parameters and tags."""
        record = self.record
        self._has_description = _DESCRIPTION in tags
        own = {"rase.estimator": record.estimator, "rase.version": version("rase-plugins")}
        own |= {f"rase.{plugin}": origin for plugin, origin in record.plugins.items()}
        if parent := self._destination.parent_run_id:
            own["mlflow.parentRunId"] = parent
        run_tags = _entities(RunTag, resolve_tags(own | dict(tags)))
        # MLflow would make a name up from the user's `random`.
        name = name or str(tags.get("mlflow.runName") or _default_name(record))
        data = {"n_samples": record.n_samples, "n_features": record.n_features}
        facts = data | {"data_digest": record.digest, "seed": record.seed}
        params = _entities(Param, record.params | facts)

        def create(backend: Any) -> None:
            with self._creating:
                user = next(tag.value for tag in run_tags if tag.key == "mlflow.user")
                experiment_id = _experiment_id(backend, self._destination)
                now = get_current_time_millis()
                self.info = backend.create_run(experiment_id, user, now, run_tags, name).info
            uri_of_run[self.info.run_id] = self.store.uri
            for chunk in chunk_list(params, validation.MAX_PARAMS_TAGS_PER_BATCH):
                backend.log_batch(self.info.run_id, [], chunk, [])

        self.store.call(create)

    def add(self, result: RoundResult) -> None:
        """Keep a round for the tables, and queue its metrics."""
        self._rounds.append(result)
        zeta = {f"zeta_{name}": share for name, share in result.zeta.items()}
        self._unsent += metrics_of(result.metrics | zeta, result.iteration)

    def send_metrics(self) -> None:
        """Send the queued metrics. If that fails they stay queued."""
        self.store.call(self._send_metrics)

    def upload_tables(self) -> None:
        """Upload the record and the tables of every round."""
        with TemporaryDirectory() as folder:
            write_artifacts(Path(folder), self.record, self._rounds)
            self.store.upload(Path(folder), self.info.artifact_uri)

    def end(self, error: BaseException | None) -> None:
        """End the run as FINISHED, FAILED or KILLED."""
        status, tags = RunStatus.FINISHED, {}
        if error is not None:
            status = RunStatus.FAILED if isinstance(error, Exception) else RunStatus.KILLED
            tags["rase.error"] = type(error).__name__  # a message may quote the data
        elif self._rounds and not self._has_description:
            tags[_DESCRIPTION] = _top_features(self.record, self._rounds[-1])

        def finish(backend: Any) -> None:
            with self._creating:
                if self.info is None:
                    return
            backend.update_run_info(self.info.run_id, status, get_current_time_millis(), None)
            self._send_metrics(backend)
            backend.log_batch(self.info.run_id, [], [], _entities(RunTag, tags))

        self.store.call(finish)

    def _send_metrics(self, backend: Any) -> None:
        for chunk in chunk_list(self._unsent, validation.MAX_METRICS_PER_BATCH):
            backend.log_batch(self.info.run_id, chunk, [], [])
        self._unsent = []


def metrics_of(values: Mapping[str, float], step: int) -> list[Any]:
    """Return MLflow's metrics for these values."""
    now = get_current_time_millis()
    return [Metric(safe_key(key), float(value), now, int(step)) for key, value in values.items()]


def _entities(kind: Any, values: Mapping[str, object]) -> list[Any]:
    longest = validation.MAX_PARAM_VAL_LENGTH
    return [kind(safe_key(str(key)), str(value)[:longest]) for key, value in values.items()]


def _default_name(record: RunRecord) -> str:
    keys = (key.partition(" ") for key in record.plugins)
    learners = "+".join(name for kind, _, name in keys if kind == "learner")
    return f"{record.estimator} {learners}".strip()[:100]


def _top_features(record: RunRecord, result: RoundResult) -> str:
    top = used_features(result.eta)[:_N_TOP_FEATURES]
    pairs = zip(feature_names(record, top), result.eta[top], strict=True)
    return "Highest eta: " + (", ".join(f"`{name}` {eta:.2f}" for name, eta in pairs) or "none")


def _experiment_id(backend: Any, destination: Destination) -> str:
    name = destination.experiment_name
    if destination.experiment_id or not name:
        return destination.experiment_id or _DEFAULT_EXPERIMENT_ID
    if (experiment := backend.get_experiment_by_name(name)) is None:
        try:
            return backend.create_experiment(name, None, [])
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process was quicker
                raise
            experiment = backend.get_experiment_by_name(name)
    if experiment.lifecycle_stage != "active":
        raise ValueError(f"the experiment {name!r} is deleted; restore it or choose another name")
    return experiment.experiment_id
