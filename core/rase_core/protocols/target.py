"""What the outcome is. The engine asks a `Target`, and so has no branch for any kind of outcome."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from rase_core.arrays import Array
from rase_core.ensemble.stacking import stacking_weights
from rase_core.errors import IncompatibleError
from rase_core.protocols.column_rules import standardised, tamed
from rase_core.protocols.storable import Storable

if TYPE_CHECKING:
    from rase_core.protocols.candidates import Candidates

type Method = Literal["predict", "predict_proba", "predict_log_proba"]


class Predictions(NamedTuple):
    """An ensemble's outputs for some rows, beside their true values and weights."""

    values: Array
    y: Array
    weights: Array

    @classmethod
    def pool(cls, parts: list[Predictions]) -> Predictions:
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
    special_case_of : str or None
        A task, such as "regression", whose learners and defaults serve this one too.
    n_columns : int
        The columns that y has. With one it comes as an array, and with more as a pandas frame.
    error_name : str
        What `error` measures, for plots.
    metrics : tuple of (str, Metric)
        The metrics that criteria may name, of which the first is "auto". Empty means the usual.
    """

    task: ClassVar[str]
    n_classes: int = 0
    methods: tuple[Method, ...] = ("predict",)
    special_case_of: ClassVar[str | None] = None
    n_columns: ClassVar[int] = 1
    error_name: ClassVar[str] = "Mean squared error"
    metrics: ClassVar[tuple[tuple[str, Any], ...]] = ()

    @classmethod
    def tasks(cls) -> tuple[str, ...]:
        """Return its task, and then any of which it is a special case."""
        return (cls.task, cls.special_case_of) if cls.special_case_of else (cls.task,)

    @classmethod
    def learn(cls, y: Any, weights: Array) -> Self:
        """Return the target of the training rows. y has no gaps, and some weights may be 0."""
        return cls()

    def encode(self, y: Any, name: str) -> Array:
        """Return y as learners get it, or raise a ValueError that calls it ``name``."""
        try:
            return np.asarray(y).astype(np.float64)
        except ValueError:
            raise ValueError(
                f"{self.task.capitalize()} needs a numeric {name}. For labels, use classification."
            ) from None

    def with_exposure(self, mean: float) -> Self:
        """Return the target of rates, which are y over an exposure and are weighted by it."""
        raise ValueError(f"exposure is for counts, but this fit is {self.task}. Leave it out.")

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

    def offsets(self, weights: Array) -> Array:
        """Return, as rows, whatever besides the features and the covariates `scores` depends on."""
        return np.empty((0, len(weights)))

    def direction(self, trends: Array) -> str:
        """Say what a feature does, given its z-score against each column of `scores`."""
        return "positive" if trends[0] > 0 else "negative"

    def checked(self, predictions: Array, learner: str) -> Array:
        """Return what a learner's ``predict`` gave in its proper type, or refuse it."""
        return np.asarray(predictions, np.float64)

    def votes(self, ask: Callable[[Method], Array], voting: str) -> Array:
        """Return what each member adds to the average. ``ask(method)`` gets their predictions."""
        return ask("predict")

    # Candidates imports this module. Without the quotes, inspect.signature would fail here.
    def deviance(self, candidates: "Candidates") -> Array:  # noqa: UP037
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
