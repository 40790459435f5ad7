"""Other people's classes, functions and opaque objects, which skops stores and audits."""

import io
import json
from functools import cache
from typing import Any
from zipfile import ZipFile

import skops.io
from sklearn import metrics, model_selection
from sklearn.utils import all_estimators
from skops.io.exceptions import UntrustedTypesFoundException

from rase_core.errors import PluginError

# Such attributes take pickled plugins and MLflow's destination to workers. A fit unpickles them.
CARRIED = "_carried_"
# skops distrusts it for its unchecked node indices, which `check` looks at.
SKLEARN_TREE = "sklearn.tree._tree.Tree"


class UnsavableError(TypeError):
    """A part of the model cannot be written so that it loads again."""


def path_of(code: Any) -> str:
    """Return the dotted name of a class or a function, as ``trusted`` lists it."""
    return f"{code.__module__}.{code.__name__}"


@cache
def _always_trusted() -> list[str]:
    splitters = [value for value in vars(model_selection).values() if hasattr(value, "split")]
    scores = [
        getattr(metrics, name)
        for name in metrics.__all__
        if name.endswith(("_score", "_loss", "_error"))
    ]
    known = [cls for _, cls in all_estimators()] + [s for s in splitters if isinstance(s, type)]
    binner = "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper"
    return [*map(path_of, [*known, *scores, range]), SKLEARN_TREE, binner]


def check_storable(value: Any) -> None:
    """Refuse what skops cannot read back: it writes a lambda's name without complaint."""
    if path_of(type(value)) == SKLEARN_TREE:  # known to work, and a forest has thousands
        return
    refusal = UnsavableError(
        f"Cannot save {value!r}. The file refers to code by name, so define classes and functions "
        "at the top level of a module, or use cloudpickle."
    )
    try:
        data = skops.io.dumps(value)
        _refuse_carried(data)
        copy = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except Exception as error:
        raise refusal from error
    if "<locals>" in getattr(value, "__qualname__", "") or type(copy) is not type(value):
        raise refusal


def dumps(values: list[Any]) -> bytes:
    """Return the values as a skops archive."""
    return skops.io.dumps(values)


def loads(data: bytes, trusted: list[str]) -> list[Any]:
    """Return the values of a skops archive, importing nothing unless all of it is trusted."""
    _refuse_carried(data)
    try:
        return skops.io.loads(data, trusted=_always_trusted() + trusted)
    except UntrustedTypesFoundException:
        needed = sorted(set(skops.io.get_untrusted_types(data=data)) - set(_always_trusted()))
        raise PluginError(
            f"The model uses code that you have not named as trusted: "
            f"{', '.join(name for name in needed if name not in trusted)}. If you trust that code "
            f"and the file, call load(path, trusted={needed})."
        ) from None
    except (ImportError, AttributeError) as error:
        raise PluginError(
            f"The model needs a plugin that is missing here ({error}). Install or define it, "
            "then load again."
        ) from error


def _refuse_carried(data: bytes) -> None:
    def check_keys(entries: dict[str, Any]) -> None:
        if any(key.startswith(CARRIED) for key in entries):
            raise ValueError(f"it holds a {CARRIED}* attribute")

    with ZipFile(io.BytesIO(data)) as archive:
        json.loads(archive.read("schema.json"), object_hook=check_keys)
