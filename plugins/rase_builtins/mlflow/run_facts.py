"""What a run says about a fit before its first round: a name, parameters, tags and a data set."""

import json
from functools import cache
from importlib.metadata import version
from inspect import signature
from typing import Any
from zlib import crc32

from mlflow.entities import Dataset, DatasetInput, InputTag

from rase_core.protocols.events import RunRecord

_LONGEST_SETTING = 60
_LONGEST_NAME = 240


def default_name(record: RunRecord, estimator: Any) -> str:
    """Name the estimator, its learners and what the user set, and end with a hash of the record.

    The hash tells apart the folds of a search, and settings that are too long to show.
    """
    learners = record.params.get("learner", "").replace(", ", "+")
    values = record.params | {"random_state": record.seed}
    settings = [
        f"{name}={values[name]}"[:_LONGEST_SETTING]
        for name, parameter in signature(type(estimator)).parameters.items()
        if name in values
        and not _is(getattr(estimator, name), parameter.default)
        and not _is(getattr(estimator, name), learners)
    ]
    words = " ".join(filter(None, [record.estimator, learners, *settings]))[:_LONGEST_NAME]
    everything = str((record.params, record.spec, record.seed, record.digest))
    return f"{words} #{crc32(everything.encode(errors='replace')):08x}"


def _is(value: object, plain: object) -> bool:
    return type(value) is type(plain) and value == plain


def parameters(record: RunRecord) -> dict[str, Any]:
    """Return the resolved parameters, the seed, and the shape and digest of the data."""
    shape = {"n_samples": record.n_samples, "n_features": record.n_features}
    return record.params | shape | {"data_digest": record.digest, "seed": record.seed}


def own_tags(record: RunRecord) -> dict[str, str]:
    """Return the estimator's class, and the version of this library and of each plugin."""
    tags = {"estimator": record.estimator, "version": _version()} | record.plugins
    return {f"rase.{key}": value for key, value in tags.items()}


@cache
def _version() -> str:
    return version("rase-plugins")


def training_input(record: RunRecord) -> Any:
    """Return the training data as an input of the run: its digest and its shape."""
    n, p = record.n_samples, record.n_features
    profile = json.dumps({"num_rows": n, "num_elements": n * p, "features_shape": [n, p]})
    dataset = Dataset(f"{n} x {p}", record.digest, "code", '{"tags": {}}', profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])
