"""What observers are told about a fit."""

from dataclasses import dataclass, field
from typing import Any

from rase_core.arrays import Array


@dataclass(frozen=True, eq=False)
class RunRecord:
    """The facts of a fit that are known before it starts. It holds no rows.

    Attributes
    ----------
    estimator : str
        The estimator's class name.
    params : dict of str to str, int, float, bool or None
        The parameters, with every "auto" resolved.
    seed : int
        The ``random_state`` that repeats this fit.
    plugins : dict of str to str
        Where each plugin in use came from, with its version: ``{"learner lda": "..."}``.
    n_samples, n_features : int
        The shape of X.
    digest : str
        A hash of the training data.
    feature_names : ndarray of str, or None
        The column names, if X had any.
    spec : dict
        The parameters that repeat this fit, as JSON values. Users' code is a name and a hash.
    """

    estimator: str
    params: dict[str, Any]
    seed: int
    plugins: dict[str, str]
    n_samples: int
    n_features: int
    digest: str
    feature_names: Array | None
    spec: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    """One call of ``fit``. Every event of that call gets the same object.

    Attributes
    ----------
    record : RunRecord
        The parameters, the seed, the plugins and the data's shape.
    estimator : estimator
        The estimator, which is fitted once ``rase_fit_end`` reports no error.
    notes : dict
        Room for observers' own state. ``notes["run_id"]`` becomes the estimator's ``run_id_``.
    """

    record: RunRecord
    estimator: Any
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RoundResult:
    """The outcome of one round.

    Attributes
    ----------
    iteration : int
        0 for the first round.
    metrics : dict of str to float
        Those that apply of ``threshold``, ``training_error``, ``validation_error``,
        ``oob_error``, ``mean_size`` and others. Keys are never made from users' text.
    eta : ndarray of shape (p,)
        The share of the winners that hold each feature.
    eta_by_learner : dict of str to ndarray of shape (p,)
        The same among one learner's winners; zeros if it has none.
    zeta : dict of str to float
        The share of the winners that use each learner.
    tables : dict of str to dict of str to list
        Further results, as ``{table: {column: values}}``.
    ranking : ndarray of shape (p,), or None
        Each feature's rank, where 1 is best. None means the order of eta.
    """

    iteration: int
    metrics: dict[str, float]
    eta: Array
    eta_by_learner: dict[str, Array] = field(default_factory=dict)
    zeta: dict[str, float] = field(default_factory=dict)
    tables: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    ranking: Array | None = None
