"""k nearest neighbours, for classes and for numeric responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from rase_builtins.kernels.moments import spread
from rase_builtins.kernels.neighbours import (
    RUN,
    References,
    best_scratch,
    singles,
    strip_scratch,
    whole_vectors,
)
from rase_builtins.kernels.tiles import Output, Rows, check_width
from rase_builtins.learners import knn_kernel
from rase_builtins.learners.knn_kernel import MOST_SETTINGS, WEIGHTINGS, Queries, Scratch, Votes
from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Table
from rase_core.protocols.learner import Learner, TableModels, log_of
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Method


@dataclass(eq=False)
class KNNModels(TableModels, Storable):
    """Fitted kNN models. They hold the training rows of the columns ``used``, and no others."""

    batch: Batch
    n_features: int
    center: Array
    scale: Array
    used: Array
    columns: Array
    y: Array
    n_classes: int
    weights: Array
    n_neighbors: Array
    is_scaled: bool
    weighting: str

    def check(self) -> None:
        """Refuse fields that would send the kernel past a row, a column or a class."""
        n_used = len(self.require_indices("used", range(self.n_features), None))
        self.require_array("center", n_used)
        self.require_array("scale", n_used)
        n_rows = self.require_array("columns", n_used, None).shape[1]
        self.require_array("weights", n_rows)
        count = len(self.require_batch("batch", n_used))
        self.require_indices("n_neighbors", range(1, n_rows + 1), count)
        if self.n_classes:
            self.require_indices("y", range(self.n_classes), n_rows)
        else:
            self.require_array("y", n_rows)

    def evaluate(self, table: Table, method: Method) -> Array:
        """Return classes, vote shares or mean responses."""
        check_width(table, self.n_features)
        training, new_rows = (
            Rows.scaled(Table.of(X), self.batch, self.center, self.scale)
            for X in (self.columns.T, table.take(self.used))
        )
        return _vote(
            training,
            _Neighbours.of(self.y, self.n_classes, self.weights),
            new_rows,
            _new_queries(table.n_samples),
            self.batch,
            self.n_neighbors,
            self.is_scaled,
            self.weighting,
            method,
        )


class KNN(Learner):
    """k nearest neighbours: the weighted vote, or mean, of the rows within the k-th distance.

    Every row that ties with the k-th takes part. The default criterion is leave-one-out.

    Parameters
    ----------
    k : int or sequence of int, default=(3, 5, 7, 9, 11)
        Each subspace takes the best of these.
    scale : bool, default=False
        Whether to divide each column by its standard deviation.
    weights : {"uniform", "distance", "tapered"}, default="uniform"
        "distance" weights each neighbour by one over its distance r, and "tapered" by
        1 - 0.9 (r / r_k)^2.
    robust : {None, "clip", "normal"}, default=None
        How its columns are protected from wild values and skew. See `Learner`.
    """

    tasks = ("classification", "regression")
    default_criterion = "loo"
    has_probabilities = True
    prefers_leave_one_out = True
    max_rows = 50_000

    def __init__(
        self,
        k: int | Sequence[int] = (3, 5, 7, 9, 11),
        scale: bool = False,
        weights: str = "uniform",
        robust: str | None = None,
    ) -> None:
        self.k = k
        self.scale = scale
        self.weights = weights
        self.robust = robust

    @property
    def name(self) -> str:
        """Either "knn" or "scaled_knn"."""
        return "scaled_knn" if self.scale else "knn"

    @property
    def grid(self) -> list[int]:
        """The values of k."""
        return np.atleast_1d(self.k).tolist()

    def check_data(self, data: Data) -> None:
        """Check the parameters."""
        if not self.grid or not all(isinstance(k, Integral) and k > 0 for k in self.grid):
            raise ValueError(f"k must be a positive integer or a list of them; got {self.k!r}.")
        if self.weights not in WEIGHTINGS:
            raise ValueError(f"weights must be one of {WEIGHTINGS}; got {self.weights!r}.")

    def automatic_size(self, published: int, is_screening: bool) -> int:
        """Return more for prediction, as it has no coefficients, and fewer for screening.

        In a large subspace, noise would hide a weak signal from it.
        """
        return min(published, 8) if is_screening else min(2 * published, 24)

    def for_published_screening(self) -> KNN:
        """Return the screening paper's k = 5 on scaled columns, unless a parameter was set."""
        is_untouched = repr(self) == repr(type(self)())
        return type(self)(k=5, scale=True) if is_untouched else self

    def _n_neighbors(self, data: Data, batch: Batch) -> Array:
        return np.minimum(self.grid, data.n_samples)[batch.setting]

    def fit_batch(self, data: Data, batch: Batch) -> KNNModels:
        """Keep the training rows of the columns in use."""
        used, local = batch.compact()
        return KNNModels(
            local,
            data.n_features,
            data.center[used],
            data.scale[used],
            used,
            data.take(used).T,
            data.y,
            data.n_classes,
            data.weights,
            self._n_neighbors(data, batch),
            bool(self.scale),
            self.weights,
        )

    def out_of_fold(self, data: Data, batch: Batch, fold: Array, method: Method) -> Array:
        """Search all the rows once, skipping those in the query's fold."""
        return self._vote_among(data, batch, _held_out(data, fold), method)

    def leave_one_out(self, data: Data, batch: Batch, method: Method) -> Array:
        """Search all the rows once, skipping the query itself."""
        return self._vote_among(data, batch, data.memo(_each_held_out), method)

    def _vote_among(self, data: Data, batch: Batch, queries: Queries, method: Method) -> Array:
        rows = Rows.of(data, batch)
        return _vote(
            rows,
            data.memo(_neighbours),
            rows.take(slice(0)),
            queries,
            batch,
            self._n_neighbors(data, batch),
            bool(self.scale),
            self.weights,
            method,
        )


@dataclass
class _Neighbours:
    """The training rows, laid out for the kernel."""

    references: References
    n_classes: int
    votes: Array
    are_votes_equal: bool
    response_center: float
    response_scale: float

    @classmethod
    def of(cls, y: Array, n_classes: int, weights: Array) -> _Neighbours:
        references = References.of(y, n_classes, weights, RUN if n_classes == 2 else 4)
        votes = references.weights
        if n_classes:
            return cls(references, n_classes, votes[None], not np.ptp(weights), 0.0, 1.0)
        center, scale = y.mean(), spread(y)
        votes = np.array([votes * (y[references.source] - center) / scale, votes], np.float32)
        return cls(references, 0, votes, False, center, scale)


def _neighbours(data: Data) -> _Neighbours:
    return _Neighbours.of(data.y, data.n_classes, data.weights)


def _new_queries(count: int) -> Queries:
    no_spans = np.zeros((whole_vectors(count), 2), int)
    return Queries(np.arange(count), np.zeros(0, int), no_spans)


def _each_held_out(data: Data) -> Queries:
    return _held_out(data, np.arange(data.n_samples))


def _held_out(data: Data, fold: Array) -> Queries:
    """Return the slots as queries, none of which hears its own fold."""
    references = data.memo(_neighbours).references
    slot_of, counts = references.slot_of, np.bincount(fold)
    spans = np.zeros((len(references.source), 2), int)
    spans[slot_of, 1] = counts.cumsum()[fold]
    spans[slot_of, 0] = spans[slot_of, 1] - counts[fold]
    return Queries(slot_of, slot_of[fold.argsort()], spans)


def _vote(
    rows: Rows,
    neighbours: _Neighbours,
    new_rows: Rows,
    queries: Queries,
    batch: Batch,
    n_neighbors: Array,
    is_scaled: bool,
    weighting: str,
    method: Method,
) -> Array:
    references, n_classes, votes = neighbours.references, neighbours.n_classes, neighbours.votes
    n_slots, n_queries = len(references.source), len(queries.spans)
    points, are_slots = singles(batch.width, n_slots), len(queries.silenced) > 0
    scratch = Scratch(
        points,
        points if are_slots else singles(batch.width, n_queries),
        strip_scratch(n_slots, are_slots),
        best_scratch(int(n_neighbors.max()), 2),
        singles(MOST_SETTINGS, n_classes or 2, n_queries),
        singles(n_queries),
    )
    if method == "predict" and n_classes:
        # Tied votes are settled by a trace of noise on each row, not by the order of the classes.
        votes = votes * (1 + 1e-4 * (references.source * 0.6180339887 % 1)).astype(np.float32)
    is_even = neighbours.are_votes_equal and weighting == "uniform"
    is_duel = is_even and method == "predict" and n_classes == 2 and bool((n_neighbors % 2).all())
    out = Output.empty(method, len(batch), n_classes, len(queries.position))
    knn_kernel.vote(
        rows.take(references.source),
        references.padding,
        Votes(votes, references.bounds, not n_classes, is_duel, WEIGHTINGS.index(weighting)),
        new_rows,
        queries,
        frozen(batch.features),
        frozen(batch.sizes),
        frozen(n_neighbors, np.int64),
        is_scaled,
        scratch,
        out,
    )
    if not n_classes:
        return out.result() * neighbours.response_scale + neighbours.response_center
    return log_of(out.result()) if method == "predict_log_proba" else out.result()
