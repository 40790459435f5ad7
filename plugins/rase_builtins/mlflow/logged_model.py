"""Logs a fitted estimator as an MLflow model, and serves it."""

import re
from dataclasses import dataclass
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.sklearn
import numpy as np
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model, ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from rase_builtins.mlflow.store import Store

# The model takes this library's source along: a requirement of that name would be looked up on
# a package index, where it is not ours.
_PACKAGES = ("rase_plugins", "rase_builtins", "rase_core")
_METHODS = ("predict", "predict_proba", "decision_function", "transform")
_NUMBER_OR_TUPLE = re.compile(r"-?\d[\d.e+-]*|\(.*\)")


def log_model(store: Store, run: Any, estimator: Any) -> None:
    """Log the estimator as the model of a run (MLflow's RunInfo), at ``runs:/<id>/model``."""
    with TemporaryDirectory() as scratch:
        folder, description = Path(scratch, "model"), Model(run_id=run.run_id)
        mlflow.sklearn.save_model(
            estimator,
            str(folder),
            mlflow_model=description,
            # Only cloudpickle holds the code of a learner that a script defines.
            serialization_format="cloudpickle",
            code_paths=[str(files(package)) for package in _PACKAGES],
            pip_requirements=_pinned_dependencies(),
            signature=_signature(estimator),
            pyfunc_predict_fn=_methods_of(estimator)[0],
        )
        # MLflow's loader for scikit-learn serves one method, and never `transform`.
        description.flavors["python_function"].update(loader_module=__name__, predict_fn="predict")
        description.save(folder / "MLmodel")
        model = store.request("create_logged_model", run.experiment_id, "model", run.run_id)
        store.upload(folder, model.artifact_location)
    store.request("finalize_logged_model", model.model_id, LoggedModelStatus.READY)
    store.request("log_outputs", run.run_id, [LoggedModelOutput(model.model_id, step=0)])


@dataclass(frozen=True)
class ServedModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    estimator: Any

    def predict(self, data: Any, params: dict[str, Any]) -> Any:
        """Call the method that ``params["predict_method"]`` names."""
        method, offered = params["predict_method"], _methods_of(self.estimator)
        if method not in offered:
            raise ValueError(f"predict_method must be one of {offered}; got {method!r}.")
        return getattr(self.estimator, method)(data)

    def get_raw_model(self) -> Any:
        """Return the estimator."""
        return self.estimator


def _load_pyfunc(folder: str) -> ServedModel:
    """Open a logged model. MLflow finds this function by the module's name in MLmodel."""
    return ServedModel(mlflow.sklearn.load_model(folder))


def _methods_of(estimator: Any) -> list[str]:
    return [method for method in _METHODS if hasattr(estimator, method)]


def _signature(estimator: Any) -> Any:
    """Describe the input and the default output, from the estimator and not from any rows."""
    method = _methods_of(estimator)[0]
    if method == "transform":
        output: Any = np.zeros((1, len(estimator.get_feature_names_out())))
    else:
        output = getattr(estimator, "classes_", np.zeros(1))
    params = ParamSchema([ParamSpec("predict_method", "string", method)])
    return ModelSignature(_inputs(estimator), infer_signature(None, output).outputs, params)


def _inputs(estimator: Any) -> Any:
    if (names := getattr(estimator, "feature_names_in_", None)) is None:
        return Schema([TensorSpec(np.dtype(float), (-1, estimator.n_features_in_))])
    # MLflow would refuse counts for a column of doubles, and 7157 for a column named "7157". What
    # the signature leaves open, the estimator checks.
    are_text = not any(map(_NUMBER_OR_TUPLE.fullmatch, names))
    return Schema([ColSpec(AnyType(), name if are_text else None) for name in names])


def _pinned_dependencies() -> list[str]:
    required = [line for line in requires("rase-plugins") or () if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in required]
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]
