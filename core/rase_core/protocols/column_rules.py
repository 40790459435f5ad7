"""How each column is prepared for a learner, by a rule learnt from the training rows.

=========  ==========================================================================
"raw"      As given.
"filled"   A gap becomes the column's median.
"clip"     Also, wild values and values far outside the training range are pulled in.
"normal"   Also, a skewed or heavy-tailed column becomes the normal scores of its ranks.
=========  ==========================================================================

No rule changes a well-behaved training column, and none looks at the outcome.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from rase_core.arrays import Array, frozen
from rase_core.protocols.storable import Storable
from rase_core.protocols.store import SparseColumns, Store, block_of, slabs

ROBUST_RULES = ("clip", "normal")
# In units of the ninth decile of the distances from the median: ten deviations of a Gaussian.
_WILD = 6
_MARGIN = 0.2  # of the training range, within which a linear trend is still followed
_MOST_MISFIT = 0.1  # 1 - r^2 with the normal scores; an exponential column has 0.18
_N_KNOTS = 64


@dataclass(frozen=True, eq=False)
class ColumnMap(Storable):
    """A rule, learnt for the columns ``used``: fill, clip to ``low``..``high``, and interpolate.

    ``bent`` are the positions in ``used`` of the columns that go from ``knots`` to ``scores``.
    """

    rule: str
    used: Array
    fill: Array
    low: Array
    high: Array
    bent: Array
    knots: Array
    scores: Array

    def check(self) -> None:
        """Refuse fields that do not match the columns in use."""
        n_used = len(self.require_indices("used", range(2**31), None))
        for field in ("fill", "low", "high"):
            self.require_array(field, n_used)
        n_bent = len(self.require_indices("bent", range(n_used), None))
        self.require_array("scores", *self.require_array("knots", n_bent, None).shape)

    @classmethod
    def learn(cls, columns: Store, rule: str) -> ColumnMap:
        """Learn the rule for all the feature-major training columns."""
        parts = [_learn(columns[at], rule) for at in slabs(*columns.shape)]
        fill, low, high, is_bent, knots, scores = map(np.concatenate, zip(*parts, strict=True))
        every, bent = np.arange(len(columns)), np.flatnonzero(is_bent)
        return cls(rule, every, fill, low, high, bent, knots, scores)

    def only_clipping(self) -> ColumnMap:
        """Return the rule "clip", which is the first half of "normal"."""
        none = {name: getattr(self, name)[:0] for name in ("bent", "knots", "scores")}
        return replace(self, rule="clip", **none)

    def take(self, positions: Array) -> ColumnMap:
        """Return the rule for the columns at some increasing positions in ``used``."""
        is_kept = np.isin(self.bent, positions, kind="table")
        bent = np.searchsorted(positions, self.bent[is_kept])
        plain = (values[positions] for values in (self.used, self.fill, self.low, self.high))
        return ColumnMap(self.rule, *plain, bent, self.knots[is_kept], self.scores[is_kept])  # type: ignore[call-arg]

    def apply(self, columns: Store, index: Array) -> Array | None:
        """Return some rows of columns as the learner sees them, or None if nothing changes."""

        def given(at: slice) -> Array:
            return block_of(columns, self.used[at], index)

        if self._leaves_alone(given, len(index)):
            return None
        prepared = np.zeros((len(columns), len(index)))  # untouched pages take no memory
        for at in slabs(len(self.used), len(index)):
            prepared[self.used[at]] = self._overwrite(given(at), at)
        return prepared

    def apply_to_store(self, columns: Store) -> Store | None:
        """Do as `apply` does for all the rows and columns. A sparse store stays sparse."""
        if isinstance(columns, SparseColumns):
            return SparseColumns.of(columns.cells, lambda at: self._overwrite(columns[at], at))
        if self._leaves_alone(columns.__getitem__, columns.shape[1]):
            return None
        prepared = columns.copy()
        for at in slabs(*columns.shape):
            self._overwrite(prepared[at], at)
        return frozen(prepared)

    def _leaves_alone(self, values_at: Callable[[slice], Array], n_rows: int) -> bool:
        return not len(self.bent) and all(
            _is_within(values_at(at), self.low[at], self.high[at])
            for at in slabs(len(self.used), n_rows)
        )

    def _overwrite(self, values: Array, at: slice) -> Array:
        """Apply the rule to the values of the columns ``used[at]``, and return them."""
        np.copyto(values, self.fill[at, None], where=np.isnan(values))
        values.clip(self.low[at, None], self.high[at, None], values)
        own = slice(*np.searchsorted(self.bent, [at.start, at.stop]))
        bent = (self.bent[own] - at.start).tolist()
        for row, knots, scores in zip(bent, self.knots[own], self.scores[own], strict=True):
            values[row] = np.interp(values[row], knots, scores)
        return values


def tamed(columns: Array) -> Array:
    """Return feature-major columns under the rule "normal", learnt from themselves."""
    changed = ColumnMap.learn(columns, "normal").apply(columns, np.arange(columns.shape[1]))
    return columns if changed is None else changed


def moments(columns: Store) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation (1 if constant), ignoring gaps."""
    center, scale = np.empty((2, len(columns)))
    for at in slabs(*columns.shape):
        block = columns[at]
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        missing = np.isnan(block)
        count = np.maximum(block.shape[1] - missing.sum(axis=1), 1)
        # Moments of the values mapped to [0, 1] neither overflow nor cancel.
        span = np.where(high > low, high - low, 1.0)
        unit = (block - low[:, None]) / span[:, None]
        unit[missing] = 0
        mean = unit.sum(axis=1) / count
        variance = np.einsum("ij,ij->i", unit, unit) / count - mean**2
        center[at] = np.nan_to_num(low + span * mean)
        scale[at] = np.where(high > low, span * np.sqrt(np.abs(variance)), 1.0)
    return center, scale


def standardised(columns: Array) -> Array:
    """Return feature-major columns with mean 0 and standard deviation 1."""
    center, scale = moments(columns)
    return (columns - center[:, None]) / scale[:, None]


def _is_within(values: Array, low: Array, high: Array) -> bool:
    return bool(((values >= low[:, None]) & (values <= high[:, None])).all())


def _learn(given: Array, rule: str) -> tuple[Array, ...]:
    """Return fill, low, high, is_bent, knots and scores."""
    each, is_gap, ordered = np.arange(len(given)), np.isnan(given), np.sort(given, axis=1)
    count = np.maximum(given.shape[1] - is_gap.sum(axis=1), 1)
    fill = np.nan_to_num(ordered[each, (count - 1) // 2] / 2 + ordered[each, count // 2] / 2)
    straight = np.zeros(len(given), bool), np.empty((0, _N_KNOTS)), np.empty((0, _N_KNOTS))
    if rule == "filled":
        return fill, np.full(len(fill), -np.inf), np.full(len(fill), np.inf), *straight
    if is_gap.any():
        ordered = np.sort(np.where(is_gap, fill[:, None], given), axis=1)
    low, high = _tame_range(ordered, fill)
    bends = _bends(ordered.clip(low[:, None], high[:, None])) if rule == "normal" else straight
    return fill, low - _MARGIN * (high - low), high + _MARGIN * (high - low), *bends


def _tame_range(ordered: Array, median: Array) -> tuple[Array, Array]:
    """Return the least and the greatest value that is not wild."""
    each, n_rows = np.arange(len(ordered)), ordered.shape[1]
    offsets = ordered - median[:, None]
    distances = np.sort(np.abs(offsets), axis=1)
    # Cells at the median are left out, or every nonzero count of a sparse column would be wild.
    n_apart = np.count_nonzero(distances, axis=1)
    reach = _WILD * distances[each, n_rows - 1 - (n_apart + 8) // 10, None]
    n_below, n_above = (offsets < -reach).sum(axis=1), (offsets > reach).sum(axis=1)
    return ordered[each, n_below], ordered[each, n_rows - 1 - n_above]


def _bends(ordered: Array) -> tuple[Array, Array, Array]:
    """Return which columns are far from normal in their tails, and their knots and scores."""
    n_rows = ordered.shape[1]
    center, scale = moments(ordered)
    z = (ordered - center[:, None]) / scale[:, None]
    squares = z * z
    # Light tails do no harm, and two humps are often the very signal.
    is_bent = np.einsum("ij,ij->i", squares, squares) > 3 * n_rows
    scores = _normal_scores(ordered[is_bent])
    fit = np.einsum("ij,ij->i", z[is_bent], scores) ** 2 / (n_rows**2 * scores.var(axis=1))
    is_far = 1 - fit > max(_MOST_MISFIT, 4 / n_rows)  # few rows misfit by chance
    is_bent[is_bent] = is_far
    outermost = ndtri(0.5 / n_rows)
    at = (ndtr(np.linspace(outermost, -outermost, _N_KNOTS)) * n_rows).astype(int)
    in_units = center[is_bent, None] + scale[is_bent, None] * scores[is_far][:, at]
    return is_bent, ordered[is_bent][:, at], in_units


def _normal_scores(ordered: Array) -> Array:
    """Return the normal quantile of each value's rank. Tied values share their middle rank."""
    n_rows = ordered.shape[1]
    quantiles = ndtri(np.arange(2 * n_rows) / (2 * n_rows))
    scores = np.tile(quantiles[1::2], (len(ordered), 1))
    rises = ordered[:, 1:] > ordered[:, :-1]
    has_ties = ~rises.all(axis=1)
    is_new = np.column_stack([np.ones(has_ties.sum(), bool), rises[has_ties]])
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=is_new.size)
    tied = quantiles[2 * (starts % n_rows) + lengths].repeat(lengths)
    scores[has_ties] = tied.reshape(-1, n_rows)
    return scores
