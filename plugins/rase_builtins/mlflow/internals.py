"""Every name that this library takes from outside MLflow's documented API.

Each is looked up when it is used, so one that MLflow drops costs a tracked fit a warning. The first
two functions run in untracked fits too: they never load MLflow, and never raise.

Runs are written through MLflow's store layer. The client above it reports usage to MLflow's
telemetry, prints links that hold the URI's credentials, and stops the user's asynchronous logging.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def active_run_id(threads: Iterable[int | None]) -> str | None:
    """Return the active run of the first of these threads that has one, or else of this thread."""
    with suppress(Exception):
        stacks = sys.modules["mlflow"].tracking.fluent._active_run_stack.get_all_thread_values()
        return next(stacks[thread][-1] for thread in threads if stacks.get(thread)).info.run_id
    with suppress(Exception):
        return sys.modules["mlflow"].active_run().info.run_id
    return None


def swap_autologging_off(is_off: bool) -> bool:
    """Set the switch that stops all autologging, and return what it was."""
    with suppress(Exception):
        switches = sys.modules["mlflow"].utils.autologging_utils
        was_off = switches._AUTOLOGGING_GLOBALLY_DISABLED
        switches._AUTOLOGGING_GLOBALLY_DISABLED = is_off
        return was_off
    return False


def default_experiment_id() -> str | None:
    """Return the experiment that MLflow uses when none is set, such as a notebook's own."""
    from mlflow.tracking.default_experiment.registry import get_experiment_id

    return get_experiment_id()


def with_context_tags(tags: dict[str, Any]) -> dict[str, Any]:
    """Add the user, the script and the commit, as `mlflow.start_run` does."""
    from mlflow.tracking.context.registry import resolve_tags

    return resolve_tags(tags)


def is_valid_key(text: str) -> bool:
    """Return whether MLflow takes the text as the key of a parameter, a metric or a tag."""
    from mlflow.utils.validation import path_not_unique, validate_param_and_metric_name

    return bool(validate_param_and_metric_name(text)) and not path_not_unique(text)


def local_path(location: str) -> Path | None:
    """Return the folder that MLflow reads an artifact location as, or None if it is remote."""
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    is_local = is_local_uri(location, is_tracking_or_registry_uri=False)
    return Path(local_file_uri_to_path(location)) if is_local else None


def artifact_repository(location: str, tracking_uri: str) -> Any:
    """Return MLflow's object that reads and writes the files at a location."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(location, tracking_uri=tracking_uri)


def read_text(repository: Any, name: str) -> str:
    """Return the text of an artifact. The public way to download one draws a progress bar."""
    with TemporaryDirectory() as folder:
        repository._download_file(name, str(Path(folder, name)))
        return Path(folder, name).read_text()


def ping(server_uri: str) -> None:
    """Return once the server answers. MLflow's own calls retry for minutes."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    endpoint = "/api/2.0/mlflow/experiments/get?experiment_id=0"
    http_request(get_default_host_creds(server_uri), endpoint, "GET", max_retries=1)


def registered_backend(uri: str) -> Any:
    """Return MLflow's store object for a URI that is not a database's."""
    from mlflow.tracking import _get_store

    return _get_store(uri)


def is_database(uri: str) -> bool:
    """Return whether MLflow opens the URI with SQLAlchemy."""
    from mlflow.store.db.db_types import DATABASE_ENGINES

    return uri.partition(":")[0].partition("+")[0] in DATABASE_ENGINES


def new_engine(uri: str) -> Any:
    """Return an engine with MLflow's settings. It connects when it is first used."""
    from mlflow.store.db.utils import create_sqlalchemy_engine

    return create_sqlalchemy_engine(uri)


@cache
def installed_schema() -> str:
    """Return the version of the schema that the installed MLflow writes."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    return _get_latest_schema_revision()


def installed_tables() -> set[str]:
    """Return the tables of that schema. MLflow migrates a database that lacks one."""
    import mlflow.store.tracking.sqlalchemy_workspace_store  # noqa: F401  (it declares them)
    from mlflow.store.db.base_sql_model import Base

    return set(Base.metadata.tables)


def database_backend(
    engine: Any, uri: str, artifact_root: str, relocated: Callable[[str], str] = str
) -> Any:
    """Return MLflow's store object on an engine of ours. It migrates whatever it finds there.

    MLflow's own engines are shared with forked children, and are opened under a lock that all
    stores wait for. New runs and models go under ``relocated(the experiment's location)``.
    """
    from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.store.tracking.sqlalchemy_workspace_store import WorkspaceAwareSqlAlchemyStore

    base: Any = WorkspaceAwareSqlAlchemyStore if MLFLOW_ENABLE_WORKSPACES.get() else SqlAlchemyStore

    class Backend(base):
        def _get_or_create_engine(self, db_uri: str) -> Any:
            return engine

        def get_experiment(self, experiment_id: str) -> Any:
            experiment = super().get_experiment(experiment_id)
            experiment._artifact_location = relocated(experiment.artifact_location)
            return experiment

    return Backend(uri, artifact_root)
