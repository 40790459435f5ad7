"""Opens the scikit-learn objects of a file that another release of scikit-learn wrote.

Its release 1.10 gave trees categorical splits, and changed the scores that a calibrator is given.
"""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import _CalibratedClassifier
from sklearn.ensemble._forest import BaseForest
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF

from rase_core.arrays import Array
from rase_core.errors import PluginError
from rase_plugins._recipes.known_code import defaults_of, package_of
from rase_plugins._saving.checks import objects_in
from rase_plugins._saving.skops_archive import SkopsArchive

_CHANGED_IN = (1, 10)
_OF_CATEGORIES = ("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor")


@dataclass(eq=False, repr=False)
class CalibratedScores(ClassifierMixin, BaseEstimator):
    """A classifier that offers only the scores to which scikit-learn 1.9 fitted a calibrator."""

    estimator: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def decision_function(self, X: Any) -> Array:
        """Return the estimator's margins if it has any, and otherwise its probabilities."""
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(X)
        shares = self.estimator.predict_proba(X)
        return shares[:, 1] if shares.shape[1] == 2 else shares


def sklearn_version_of(tree: bytes, archive: bytes) -> str:
    """Return the version that wrote a file's estimators, or the installed one if it has none."""
    found = [sklearn.__version__]

    def note(node: dict[str, Any]) -> dict[str, Any]:
        match node:
            case {"_sklearn_version": {"content": str(quoted)}}:
                found.append(json.loads(quoted))
            case {"instance": [_, [*_, "_sklearn_version"], [*_, str(version)]]}:  # format 1
                found.append(version)
        return node

    for text in tree, SkopsArchive(archive).schema:
        json.loads(text, object_hook=note)
    return found[-1]


def _has_changed(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) >= _CHANGED_IN


def with_current_trees(archive: bytes, version: str) -> bytes:
    """Return a skops archive whose trees the installed scikit-learn can build."""
    if _has_changed(version) or not _has_changed(sklearn.__version__):
        return archive
    contents = SkopsArchive(archive)

    def widen(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__loader__") == "TreeNode":
            arguments = node["__reduce__"]["args"]["content"]
            name = node["content"]["content"]["nodes"]["file"]
            contents.put(name, _with_kinds(np.load(io.BytesIO(contents.files[name]))))
            n_categories = np.full(int(arguments[0]["content"]), -1, np.intp)
            arguments.append(contents.put(f"categories_{name}", n_categories))
        return node

    return contents.with_schema(json.loads(contents.schema, object_hook=widen))


def _with_kinds(old: Any) -> Array:
    nodes = np.zeros(len(old), NODE_DTYPE)
    nodes[list(old.dtype.names)] = old
    nodes["split_kind"][old["left_child"] == TREE_LEAF] = -1  # 0 is a numeric split
    return nodes


def bring_up_to_date(model: Any, version: str) -> None:
    """Give a loaded model's scikit-learn parts what the installed release expects of them."""
    if _has_changed(version) == _has_changed(sklearn.__version__):
        return
    for part in objects_in(model):
        if isinstance(part, _CalibratedClassifier) and _scores_differ(part):
            if _has_changed(version):
                raise PluginError(
                    f"The model was calibrated with scikit-learn {version}, and would give other "
                    f"probabilities with {sklearn.__version__}. Upgrade scikit-learn."
                )
            part.estimator = CalibratedScores(part.estimator)
        cls: Any = type(part)
        if isinstance(part, BaseEstimator) and package_of(cls) == "sklearn":
            vars(part).update(defaults_of(cls) | vars(part))
        if isinstance(part, BaseDecisionTree | BaseForest) and hasattr(part, "n_features_in_"):
            vars(part).update(dict.fromkeys(_OF_CATEGORIES) | vars(part))


def _scores_differ(calibrated: Any) -> bool:
    """Return whether it matters that 1.10 prefers probabilities, and gives a sigmoid logits."""
    estimator = calibrated.estimator
    has_margins = hasattr(estimator, "decision_function")
    return hasattr(estimator, "predict_proba") and (has_margins or calibrated.method == "sigmoid")
