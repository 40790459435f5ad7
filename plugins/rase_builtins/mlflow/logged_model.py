"""Logs a fitted estimator as an MLflow model."""

import re
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.sklearn
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model

from rase_builtins.mlflow.store import Store

# The model takes this library's source along: a requirement of that name would be looked up on
# a package index, where it is not ours.
_PACKAGES = ("rase_plugins", "rase_builtins", "rase_core")


def log_model(store: Store, run: Any, estimator: Any) -> None:
    """Log the estimator as the model of a run (MLflow's RunInfo), at ``runs:/<id>/model``."""
    with TemporaryDirectory() as scratch:
        folder, description = Path(scratch, "model"), Model(run_id=run.run_id)
        method = "predict" if hasattr(estimator, "predict") else "transform"
        mlflow.sklearn.save_model(
            estimator,
            str(folder),
            mlflow_model=description,
            # Only cloudpickle holds the code of a learner that a script defines.
            serialization_format="cloudpickle",
            code_paths=[str(files(package)) for package in _PACKAGES],
            pip_requirements=_pinned_dependencies(),
            pyfunc_predict_fn=method,
        )
        if method == "transform":  # MLflow's loader for scikit-learn serves only predictions
            description.flavors["python_function"]["loader_module"] = __name__
            description.save(folder / "MLmodel")
        model = store.call(
            lambda backend: backend.create_logged_model(run.experiment_id, "model", run.run_id)
        )
        store.upload(folder, model.artifact_location)

    def attach(backend: Any) -> None:
        backend.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
        backend.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])

    store.call(attach)


def _load_pyfunc(folder: str) -> Any:
    """Return a logged selector. MLflow finds this function by the module's name in MLmodel."""
    return mlflow.sklearn.load_model(folder)


def _pinned_dependencies() -> list[str]:
    required = [line for line in requires("rase-plugins") or () if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in required]
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]
