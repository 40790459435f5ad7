"""Saves and loads models without pickle. docs/saving.md describes the format."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import ZIP_DEFLATED

import sklearn
import skops.io
from sklearn.base import BaseEstimator

from rase_core.errors import PluginError
from rase_plugins._plugins.registration import bundled_origin
from rase_plugins._saving import foreign, sklearn_versions
from rase_plugins._saving.decoder import Decoder
from rase_plugins._saving.encoder import Encoder
from rase_plugins._saving.format_1.reader import read_format_1
from rase_plugins._saving.trust import Trust, UntrustedError

FORMAT_VERSION = 2


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a model to a skops file, which holds no code and no credentials.

    The file appears whole or not at all. Some members, such as kNN's, hold training rows.

    Parameters
    ----------
    model : estimator
        One of this library's estimators, or a pipeline, a search or another container of some.
    path : str or path
        The file. If it exists it is replaced, and keeps its permissions.

    Raises
    ------
    TypeError
        If predictions need code that has no importable name, such as a lambda. A criterion or
        a distribution of that kind is left out with a warning.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) needs an estimator; got a {type(model).__name__}.")
    write(model, path)


def write(value: Any, path: str | os.PathLike[str]) -> None:
    """Write anything that the schema can hold, for `read`."""
    encoder = Encoder()
    try:
        tree, archive = encoder.encode(value), encoder.foreign.dumps()
    except RecursionError:
        raise TypeError("Cannot save a model with a part that refers to itself.") from None
    contents = {
        "format_version": FORMAT_VERSION,
        "written_by": bundled_origin(),
        "model": json.dumps(tree).encode(),
        "arrays": encoder.arrays.getvalue(),
        "foreign": archive,
        "subclasses": sorted(encoder.subclasses),
    }
    try:
        _replace(Path(path), skops.io.dumps(contents, compression=ZIP_DEFLATED, compresslevel=1))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _replace(path: Path, data: bytes) -> None:
    """Write a file whole or not at all, for the same readers as the file that it replaces."""
    target = path.resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    old = target.stat() if target.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            if old:
                # Only root may give a file away, and Windows has no owners of this kind.
                with suppress(PermissionError, AttributeError):
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)
                shutil.copystat(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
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
    if not isinstance(model := read(path, trusted), BaseEstimator):
        raise ValueError(
            f"{path} holds no model. If it is a checkpoint, give it to the estimator as "
            "checkpoint=, and fit."
        )
    return model


def read(path: str | os.PathLike[str], trusted: Iterable[Any] = ()) -> Any:
    """Read what `write` wrote, or a model of an earlier format."""
    trust = Trust(trusted)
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
        tree, arrays, archive = (contents[key] for key in ("model", "arrays", "foreign"))
        theirs = sklearn_versions.sklearn_version_of(tree, archive)
    with _blaming_the_file(path, theirs):
        archive = sklearn_versions.with_current_trees(archive, theirs)
        try:
            if version == 1:
                value = read_format_1(json.loads(tree), arrays, archive, trust)
            else:
                value = Decoder(arrays, archive, trust).decode(json.loads(tree))
        except UntrustedError:
            named = [*foreign.names_in(archive), *contents.get("subclasses", ())]
            raise trust.refusal(named) from None
        sklearn_versions.bring_up_to_date(value, theirs)
        return value


@contextmanager
def _blaming_the_file(
    path: str | os.PathLike[str], sklearn_version: str = sklearn.__version__
) -> Iterator[None]:
    try:
        yield
    except PluginError, Warning:
        raise
    except Exception as error:
        if sklearn_version != sklearn.__version__:
            raise ValueError(
                f"{path} was written with scikit-learn {sklearn_version}, and could not be read "
                f"with {sklearn.__version__}: {error}. Unless it is damaged, that version reads it."
            ) from error
        raise ValueError(f"{path} is damaged, or was not written by save: {error}.") from error
