"""Saves and loads models without pickle. docs/saving.md describes the format."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import ZIP_DEFLATED

import skops.io
from sklearn.base import BaseEstimator

from rase_core.errors import PluginError
from rase_plugins._plugins.registration import bundled_origin
from rase_plugins._saving import foreign
from rase_plugins._saving.decoder import Decoder
from rase_plugins._saving.encoder import Encoder

FORMAT_VERSION = 1


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a model to a skops file, which holds no code and no credentials.

    The file appears whole or not at all. Some members, such as kNN's, hold training rows.

    Parameters
    ----------
    model : estimator
        One of this library's estimators, or a pipeline that holds some.
    path : str or path
        The file, which is replaced if it exists.

    Raises
    ------
    TypeError
        If predictions need code that has no importable name, such as a lambda. A criterion or
        a distribution of that kind is left out with a warning.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) needs an estimator; got a {type(model).__name__}.")
    encoder = Encoder()
    try:
        tree = encoder.encode(model)
    except RecursionError:
        raise TypeError("Cannot save a model with a part that refers to itself.") from None
    contents = {
        "format_version": FORMAT_VERSION,
        "written_by": bundled_origin(),
        "model": json.dumps(tree).encode(),
        "arrays": encoder.arrays.getvalue(),
        "foreign": foreign.dumps(encoder.foreign),
    }
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            skops.io.dump(contents, file, compression=ZIP_DEFLATED, compresslevel=1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Read a model that `save` wrote.

    Parameters
    ----------
    path : str or path
        The file.
    trusted : list of str, class or function, optional
        The code that the file may use, besides this library's and scikit-learn's estimators.
        A string is a dotted name, such as "my_package.MyLearner".

    Returns
    -------
    estimator

    Raises
    ------
    PluginError
        If the model uses code that is not trusted, or not installed.
    ValueError
        If the file is damaged, or has a newer format.
    """
    if isinstance(trusted, str) or not isinstance(trusted, Iterable):
        raise TypeError(f"trusted must be a list of names, classes or functions; got {trusted!r}.")
    names = [item if isinstance(item, str) else foreign.path_of(item) for item in trusted]
    data = Path(path).read_bytes()
    with _blaming_the_file(path):
        contents = skops.io.loads(data)
        version, writer = int(contents["format_version"]), contents["written_by"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, from {writer}, but {bundled_origin()} reads formats "
            f"up to {FORMAT_VERSION}. Upgrade rase-plugins."
        )
    with _blaming_the_file(path):
        decoder = Decoder(contents["arrays"], foreign.loads(contents["foreign"], names))
        return decoder.decode(json.loads(contents["model"]))


@contextmanager
def _blaming_the_file(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (PluginError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged, or was not written by save: {error}.") from error
