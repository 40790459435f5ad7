"""What the estimators share whose members predict."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_core.engine.loop import Model
from rase_core.engine.recipe import Recipe
from rase_core.naming import listed
from rase_core.protocols.data import Data
from rase_core.protocols.target import Method
from rase_plugins._estimators.base import SubspaceSearch
from rase_plugins._inputs.features import check_matrix


class SubspacePredictor(SubspaceSearch):
    """The base of the classifier and the regressor."""

    def _publish(self, model: Model, recipe: Recipe, data: Data) -> None:
        super()._publish(model, recipe, data)
        assert model.ensemble is not None
        self._ensemble = model.ensemble
        self.blend_ = dict(zip(recipe.blend_names, model.blend.tolist(), strict=True))
        self.dense_share_ = self.history_[-1].metrics.get("dense_share", 0.0)
        self.oob_error_ = self.history_[-1].metrics.get("oob_error")

    def _average(self, X: Any) -> Array:
        X = self._checked(X)
        averages = self._ensemble.average(X)
        if (lost := np.flatnonzero(np.isnan(averages).reshape(len(averages), -1).any(axis=1))).size:
            raise ValueError(
                f"No member gave a finite prediction for the rows {listed(lost.tolist())}. Look "
                "for extreme values there, or use another learner."
            )
        return averages

    def _outputs(self, X: Any, method: Method) -> Array:
        X = self._checked(X)
        return self._ensemble.outputs(X, method)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return check_matrix(self, X, reset=False)
