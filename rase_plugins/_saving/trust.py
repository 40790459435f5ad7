"""Which code a file may name, and by which road that code may come in."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from inspect import isfunction
from pkgutil import resolve_name
from typing import Any

import sklearn.feature_selection
from sklearn import metrics, model_selection
from sklearn.utils import all_estimators

from rase_core.errors import PluginError
from rase_core.protocols.storable import Storable
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._recipes.known_code import OUR_PACKAGES, known_name, package_of

# What scikit-learn's estimators and containers are made of. They hold data and nothing else.
_SKLEARN_PARTS = (
    "builtins.range",
    "numpy.dtype",
    "numpy.mean",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.tree._tree.Tree",  # skops distrusts its unchecked nodes, which `check` looks at
    "sklearn.utils._bunch.Bunch",
)


class UntrustedError(PluginError):
    """The file names code that the user has not."""


def path_of(code: Any) -> str:
    """Return the dotted name of a class or a function, as ``trusted`` lists it."""
    return f"{code.__module__}.{code.__name__}"


def is_ours(code: Any) -> bool:
    """Return whether a class or a function must come in through the schema, never through skops.

    skops would fill its instances with whatever a file holds, and check nothing.
    """
    is_derived = isinstance(code, type) and issubclass(code, ObservedEstimator | Storable)
    return is_derived or package_of(code) in OUR_PACKAGES


@cache
def _sklearn_names() -> list[str]:
    modules = metrics, metrics.pairwise, model_selection, sklearn.feature_selection
    offers = [value for module in modules for value in vars(module).values()]
    known = [code for code in offers if isinstance(code, type) or isfunction(code)]
    known = [code for code in known if known_name(code)] + [cls for _, cls in all_estimators()]
    return sorted({*map(path_of, known), *_SKLEARN_PARTS})


class Trust:
    """The names that the user gave to `load`."""

    def __init__(self, trusted: Iterable[Any]) -> None:
        if isinstance(trusted, str) or not isinstance(trusted, Iterable):
            raise TypeError(
                f"trusted must be a list of names, classes or functions; got {trusted!r}."
            )
        self.names = [item if isinstance(item, str) else path_of(item) for item in trusted]

    @cached_property
    def ours(self) -> dict[str, Any]:
        """The trusted names that lead to this library's code, by whatever alias or subclass."""
        found = {}
        for name in self.names:
            with suppress(ImportError, AttributeError, ValueError):  # reported if a file needs it
                if is_ours(code := resolve_name(name)):
                    found[name] = code
        return found

    @cached_property
    def for_skops(self) -> list[str]:
        """The names that skops may import."""
        return _sklearn_names() + [name for name in self.names if name not in self.ours]

    def subclass(self, name: str, base: type) -> Any:
        """Import the user's subclass of one of our classes."""
        if name not in self.names:
            raise UntrustedError(name)
        try:
            cls = resolve_name(name)
        except (ImportError, AttributeError) as error:
            raise missing_plugin(error) from error
        if not (isinstance(cls, type) and issubclass(cls, base)):
            raise ValueError(f"{name} is not a subclass of {base.__name__}")
        return cls

    def refusal(self, named: Iterable[str]) -> ValueError:
        """Return the error for a file that names this code, some of which is not trusted."""
        theirs = {name for name in named if name.partition(".")[0] not in OUR_PACKAGES}
        needed = sorted(theirs - set(_sklearn_names()))
        lacking = [name for name in needed if name not in self.names]
        return PluginError(
            f"The model uses code that you have not named as trusted: {', '.join(lacking)}. If "
            f"you trust that code and the file, call load(path, trusted={needed})."
        )


def missing_plugin(error: Exception) -> PluginError:
    """Return the error for trusted code that cannot be imported."""
    return PluginError(
        f"The model needs a plugin that is missing here ({error}). Install or define it, then "
        "load again."
    )
