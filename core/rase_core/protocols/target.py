"""What the outcome is. The engine asks a `Target`, and so has no branch for any kind of outcome."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rase_core.arrays import Array
from rase_core.ensemble.stacking import stacking_weights
from rase_core.errors import IncompatibleError
from rase_core.protocols.column_rules import standardised, tamed
from rase_core.protocols.storable import Storable

if TYPE_CHECKING:
    from rase_core.protocols.candidates import Candidates

Method: TypeAlias = Literal["predict", "predict_proba", "predict_log_proba"]


class Predictions(NamedTuple):
    """An ensemble's outputs for some rows, beside their true values and weights."""

    values: Array
    y: Array
    weights: Array

    @classmethod
    def pool(cls, parts: list["Predictions"]) -> "Predictions":
        """Put several sets of rows end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Target(Storable):
    """A kind of outcome. The defaults suit one number a row, judged by its squared error.

    Attributes
    ----------
    task : str
        The name that a learner lists in its ``tasks``.
    n_classes : int
        K, or 0 if the outcome has no classes.
    methods : tuple of str
        The predictions that a criterion may ask for.
    """

    task: str
    n_classes: int = 0
    methods: tuple[Method, ...] = ("predict",)

    def strata(self, y: Array) -> Array:
        """Return a code for each row. Folds and row samples keep each code's share."""
        return np.zeros(len(y), int)

    def as_numbers(self, y: Array) -> Array:
        """Return what a perfect ensemble would output, of shape (n,) or (n, outputs)."""
        return y

    def scores(self, y: Array) -> Array:
        """Return numbers with no heavy tail, by which features are tested against the outcome."""
        numbers = self.as_numbers(y)
        return numbers if numbers.ndim > 1 else standardised(tamed(numbers[None]))[0]

    def direction(self, trends: Array) -> str:
        """Say what a feature does, given its z-score against each column of `scores`."""
        return "positive" if trends[0] > 0 else "negative"

    def checked(self, predictions: Array, learner: str) -> Array:
        """Return what a learner's ``predict`` gave in its proper type, or refuse it."""
        return np.asarray(predictions, np.float64)

    def votes(self, ask: Callable[[Method], Array], voting: str) -> Array:
        """Return what each member adds to the average. ``ask(method)`` gets their predictions."""
        return ask("predict")

    def deviance(self, candidates: "Candidates") -> Array:
        """Return -2 log likelihood from the candidates' predictions."""
        raise IncompatibleError(f"it has no deviance for {self.task} (Learner.deviance)")

    def residuals(self, predictions: Predictions) -> Array:
        """Return the errors whose mean square is the loss, of shape (rows, outputs)."""
        values, y, weights = predictions
        errors = (values - self.as_numbers(y)).reshape(len(y), -1)
        return errors * np.sqrt(weights / weights.mean())[:, None]

    def losses(self, predictions: Predictions) -> Array:
        """Return each row's weighted loss. Their mean decides when the rounds stop."""
        return (self.residuals(predictions) ** 2).sum(axis=1)

    def shares(self, parts: list[Predictions], prior: Array) -> Array:
        """Return the weights with which several learners' averages predict best together."""
        return stacking_weights(np.array([self.residuals(part) for part in parts]), prior)

    def threshold(
        self, rule: Any, training: Callable[[], Predictions], held_out: Predictions | None
    ) -> Any:
        """Return what `decide` needs, by the recipe's rule."""
        return None

    def decide(self, averages: Array, threshold: Any) -> Array:
        """Turn the members' averages into the ensemble's outputs."""
        return averages

    def error(self, outputs: Predictions) -> float:
        """Return the error that is reported."""
        return float(self.losses(outputs).mean())

    def describe(self, threshold: Any) -> dict[str, float]:
        """Return a threshold as metrics."""
        return {}
