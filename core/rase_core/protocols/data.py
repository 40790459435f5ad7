"""Read-only training data, and row subsets of it that copy no columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.column_rules import ColumnMap, moments
from rase_core.protocols.layout import Layout
from rase_core.protocols.store import SparseColumns, Store, block_of, slabs
from rase_core.protocols.target import Target


class Memo:
    """A cache that threads share, and that is left behind when sent to another process."""

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}
        self._lock = RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()

    def get[T](self, key: Any, compute: Callable[[], T]) -> T:
        """Return the value under ``key``, computing it the first time."""
        with self._lock:
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]


@dataclass(frozen=True, eq=False)
class Table:
    """Some rows of a feature-major store: ``X[i, j] = columns[j, index[i]]``."""

    columns: Store
    index: Array

    @classmethod
    def of(cls, X: ArrayLike) -> Table:
        """Wrap a matrix of shape (rows, features)."""
        columns = frozen(np.asarray(X).T, np.float64)
        return Table(columns, frozen(np.arange(columns.shape[1])))

    @property
    def n_samples(self) -> int:
        """The number of rows, n."""
        return len(self.index)

    @property
    def n_features(self) -> int:
        """The number of columns, p."""
        return len(self.columns)

    @property
    def is_whole(self) -> bool:
        """Whether these are all the rows of the store, in its order."""
        return np.array_equal(self.index, np.arange(self.columns.shape[1]))

    @cached_property
    def X(self) -> Array:
        """The rows as a matrix of shape (n, p). On wide data, ``take`` is cheaper."""
        every = slice(None)
        return frozen(self.columns[every] if self.is_whole else self.take(every).T).T

    def take(self, features: Array | slice) -> Array:
        """Return a copy of ``X[:, features]``."""
        return block_of(self.columns, features, self.index).T

    def dense(self, features: Array) -> tuple[Array, Array, Array]:
        """Return ``(columns, index, at)`` for compiled code, with ``features`` in ``columns[at]``.

        Nothing is copied unless the store is sparse.
        """
        if not isinstance(self.columns, SparseColumns):
            return self.columns, self.index, features
        block = self.columns.block(features, self.index)
        at, index = (frozen(np.arange(count)) for count in block.shape)
        return frozen(block), index, at

    def mapped(self, column_map: ColumnMap | None) -> Table:
        """Return these rows as a learner with that map sees them."""
        columns = column_map.apply(self.columns, self.index) if column_map else None
        return self if columns is None else Table.of(columns.T)


class Validation(NamedTuple):
    """Rows that no learner is fitted on."""

    table: Table
    y: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Data(Table):
    """The rows that a learner is fitted on.

    Rows are in an order that depends on their content alone, so that no result depends on the
    order in which they were given. ``rows`` leads back to the caller's order.

    Attributes
    ----------
    X : ndarray of shape (n, p)
        The features, as float64.
    y : ndarray of shape (n,)
        Classes coded 0..K-1 in sorted order of the labels, or a numeric response. For survival it
        has two columns: the event and the time.
    target : Target
        The kind of outcome.
    weights : ndarray of shape (n,)
        Positive, with mean 1.
    groups : ndarray of shape (n,), or None
        Integer codes of the rows that must stay on one side of a split.
    rows : ndarray of shape (n,)
        Each row's position in the arrays given to ``fit``.
    stored_at : ndarray
        For each row given to ``fit``, its position in ``columns``, or -1 if it has no weight.
    center, scale : ndarray of shape (p,)
        Each column's mean and standard deviation (1 if constant), over all training rows.
    twin : ndarray of shape (p,)
        The first column equal to each column, or -1 for a constant one.
    feature_names : ndarray of str, or None
        The column names, if X had any.
    given : tuple
        The coded y and the groups in the caller's order, for splitters.
    validation : Validation or None
        The validation data: ``table``, ``y`` and ``weights``.
    eta : ndarray of shape (p,), or None
        For a learner of the blend that follows eta, the share of the winners with each feature.
    covariates : ndarray
        The columns that every model adjusts for. They are never drawn, and their ``twin`` is -1.
    levels : dict of int to ndarray
        The levels of each categorical feature, whose column holds their positions.
    layout : Layout or None
        With covariates or levels, how the features become the columns that `under` gives. Learners
        and criteria see only those, and subspaces of those.
    """

    y: Array
    target: Target
    weights: Array
    groups: Array | None
    rows: Array
    stored_at: Array
    center: Array
    scale: Array
    twin: Array
    given: tuple[Array, Array | None]
    feature_names: Array | None = None
    validation: Validation | None = None
    eta: Any = None
    covariates: Array = field(default_factory=lambda: np.zeros(0, int))
    levels: Mapping[int, Array] = field(default_factory=dict)
    layout: Layout | None = None
    # By rule, the fields that the prepared columns change. All row subsets share it.
    prepared: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    _memo: Memo = field(default_factory=Memo, repr=False)
    _store_memo: Memo = field(default_factory=Memo, repr=False)

    @property
    def n_classes(self) -> int:
        """K, or 0 for regression. A subset may lack some classes."""
        return self.target.n_classes

    @cached_property
    def distinct_features(self) -> Array:
        """The columns that are neither constant nor a copy of an earlier one."""
        return frozen(np.flatnonzero(self.twin == np.arange(len(self.twin))))

    @cached_property
    def class_weights(self) -> Array:
        """The total weight of each class."""
        return frozen(np.bincount(self.y, self.weights, self.n_classes))

    @cached_property
    def n_units(self) -> int:
        """The number of groups, or without groups of rows."""
        return self.n_samples if self.groups is None else len(np.unique(self.groups))

    def memo[T](self, function: Callable[..., T], *args: Any) -> T:
        """Return ``function(self, *args)``, computed once for these rows."""
        return self._memo.get((function, *args), lambda: function(self, *args))

    def store_memo[T](self, function: Callable[..., T], *args: Any) -> T:
        """Return ``function(columns, *args)`` of the dense store, computed once for all subsets."""
        return self._store_memo.get((function, *args), lambda: function(self.columns[:], *args))

    def with_eta(self, eta: Array) -> Self:
        """Return the same rows for a learner that follows eta."""
        return replace(self, eta=eta, _memo=Memo())

    def narrowed(self, features: Array) -> Data:
        """Return a copy of these rows with only some features, and after them the covariates."""
        kept = np.append(features, self.covariates)
        levels = {at: self.levels[j] for at, j in enumerate(kept.tolist()) if j in self.levels}
        narrow = self.with_columns(self.take(kept).T)
        return replace(narrow, covariates=np.arange(len(features), len(kept)), levels=levels)

    def with_columns(self, columns: Array, known: tuple[Array, Array] | None = None) -> Data:
        """Return the same rows with other, feature-major columns, whose moments may be known."""
        center, scale = map(frozen, known or moments(columns))
        return replace(
            self,
            columns=frozen(columns),
            index=frozen(np.arange(self.n_samples)),
            center=center,
            scale=scale,
            twin=frozen(np.arange(len(columns))),
            feature_names=None,
            validation=None,
            covariates=np.zeros(0, int),
            levels={},
            layout=None,
            prepared={},
            _memo=Memo(),
            _store_memo=Memo(),
        )

    def under(self, rule: str) -> Data:
        """Return the same rows with the columns prepared by a rule, such as "filled"."""
        if rule not in self.prepared:
            self.prepared[rule] = self._prepare(rule)
        return self.memo(_under, rule) if self.prepared[rule] else self

    def _prepare(self, rule: str) -> dict[str, Any]:
        if self.layout:
            plain = self.under("raw")
            plain.under(rule)
            return self.prepared["raw"] | plain.prepared[rule]
        if rule == "raw" or (rule == "filled" and not _has_gaps(self.columns)):
            return {}
        columns = self._learnt(rule).apply_to_store(self.columns)
        if columns is None:
            return {}
        center, scale = map(frozen, moments(columns))
        fresh = {"prepared": {}, "_store_memo": Memo()}
        return {"columns": columns, "center": center, "scale": scale, **fresh}

    def _learnt(self, rule: str) -> ColumnMap:
        if rule == "clip" and "normal" in self.prepared:
            return self._learnt("normal").only_clipping()
        return self._store_memo.get(rule, lambda: ColumnMap.learn(self.columns, rule))

    def column_map(self, rule: str, used: Array) -> ColumnMap | None:
        """Return what `under` does to some columns, for use on new rows."""
        if rule == "raw":
            return None
        return self.under("raw")._learnt(rule).take(used)

    def expand(self, batch: Batch) -> Batch:
        """Return subspaces of features as subspaces of the columns that `under` gives."""
        return self.layout.expand(batch) if self.layout else batch

    def first(self, count: int) -> Self:
        """Return at most so many rows. They are a sample, since the rows are shuffled."""
        return self if self.n_samples <= count else self.subset(np.arange(count))

    def subset(self, keep: Array, weights: Array | None = None) -> Self:
        """Return the rows at positions ``keep``, optionally with new weights."""
        weights = self.weights[keep] if weights is None else weights
        groups = None if self.groups is None else self.groups[keep]
        return replace(
            self,
            index=frozen(self.index[keep]),
            y=frozen(self.y[keep]),
            weights=frozen(weights / weights.mean()),
            # Within a single group, only rows can be held out.
            groups=None if groups is None or groups.min() == groups.max() else frozen(groups),
            rows=frozen(self.rows[keep]),
            _memo=Memo(),
        )


def _has_gaps(columns: Store) -> bool:
    return any(np.isnan(columns[at].min()) for at in slabs(*columns.shape))


def _under(data: Data, rule: str) -> Data:
    eta = data.eta[data.layout.source] if data.layout and data.eta is not None else data.eta
    return replace(data, **data.prepared[rule], eta=eta, _memo=Memo())
