"""How features become a learner's columns, where some are categorical or are covariates.

A categorical feature becomes an indicator of each level but its commonest. The covariates join
every subspace, and what they explain linearly is taken out of every other column. That changes no
linear model, and keeps a learner such as kNN from finding a covariate again in the features.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.batch import Batch
from rase_core.protocols.column_rules import ColumnMap, moments
from rase_core.protocols.storable import Storable
from rase_core.protocols.store import Store, slabs

_FILLINGS = 5  # of the gaps, by the fit so far; a median would leave the covariates in


@dataclass(frozen=True, eq=False)
class Layout(Storable):
    """Column c comes from feature ``source[c]``, and indicates ``level[c]`` unless that is -1.

    Each feature's first column is at its own position. The columns ``covariates`` are filled and
    clipped to ``limits``, and multiplied by ``units``. Every other loses ``slopes`` times their
    distance from ``center``.
    """

    n_features: int
    source: Array
    level: Array
    covariates: Array
    limits: Array
    units: Array
    center: Array
    slopes: Array

    def check(self) -> None:
        """Refuse fields that do not match the columns."""
        count = len(self.require_indices("source", range(self.n_features), None))
        self.require_indices("level", range(-1, 2**31), count)
        n_covariates = len(self.require_indices("covariates", range(count), None))
        self.require_array("limits", 3, n_covariates)
        self.require_array("units", n_covariates)
        self.require_array("center", n_covariates)
        self.require_array("slopes", count, n_covariates)

    @classmethod
    def learn(cls, columns: Store, n_levels: Mapping[int, int], covariates: Array) -> Layout:
        """Learn from feature-major training columns, in which levels are coded from 0."""
        n_features = len(columns)
        extra = [(j, code) for j, count in n_levels.items() for code in range(2, count)]
        sources, codes = np.array(extra, int).reshape(-1, 2).T
        source, level = np.append(np.arange(n_features), sources), np.full(n_features, -1)
        level[list(n_levels)] = 1
        none = np.zeros(0, int), np.zeros((3, 0)), np.zeros(0), np.zeros(0)
        plain = cls(n_features, source, np.append(level, codes), *none, np.zeros((len(source), 0)))
        at = np.flatnonzero(np.isin(source, covariates))
        return plain._adjusting(plain.encode(columns), at) if len(at) else plain

    def encode(self, columns: Store) -> Array:
        """Return the learner's columns for some feature-major rows."""
        encoded = columns[self.source].astype(float, copy=False)
        codes = encoded[at := np.flatnonzero(self.level >= 0)]
        encoded[at] = np.where(np.isnan(codes), np.nan, codes == self.level[at, None])
        if len(self.covariates):
            known = self._known(encoded)
            for part in slabs(*encoded.shape):
                encoded[part] -= self.slopes[part] @ (known - self.center[:, None])
            encoded[self.covariates] = known
        return encoded

    def expand(self, batch: Batch) -> Batch:
        """Return subspaces of features as subspaces of columns. They may be empty."""
        row_of, later, is_covariate = self._tables
        features = np.where(is_covariate[batch.features], -1, batch.features)
        parts = [
            features,
            later[row_of[features]].reshape(len(batch), -1),
            np.broadcast_to(self.covariates, (len(batch), len(self.covariates))),
        ]
        return replace(Batch.of(np.hstack(parts), len(self.source)), setting=batch.setting)

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        """Each feature's row in a table of its later columns, that table, and the covariates."""
        extra = np.arange(self.n_features, len(self.source))
        features, rows = np.unique(self.source[extra], return_inverse=True)
        later = np.full((len(features) + 1, max(self.level.max() - 1, 0)), -1, np.int32)
        later[rows, self.level[extra] - 2] = extra
        row_of = np.full(self.n_features + 1, -1)
        row_of[features] = np.arange(len(features))
        return row_of, later, np.isin(np.arange(len(row_of)), self.source[self.covariates])

    def _known(self, encoded: Array) -> Array:
        (fill, low, high), given = self.limits[:, :, None], encoded[self.covariates]
        return np.where(np.isnan(given), fill, given).clip(low, high) * self.units[:, None]

    def _adjusting(self, encoded: Array, at: Array) -> Layout:
        rule = ColumnMap.learn(encoded, "clip")
        limits = np.array([rule.fill[at], rule.low[at], rule.high[at]])
        layout = replace(self, covariates=at, limits=limits, units=np.ones(len(at)))
        center, scale = moments(known := layout._known(encoded))
        standard = (known - center[:, None]) / scale[:, None]
        inverse = np.linalg.pinv(standard, 1e-8)
        slopes, spreads = np.empty((len(encoded), len(at))), np.empty(len(encoded))
        for part in slabs(*encoded.shape):
            values = encoded[part].clip(rule.low[part, None], rule.high[part, None])
            is_gap, fitted = np.isnan(values), rule.fill[part, None]
            for _ in range(_FILLINGS if is_gap.any() else 1):
                values = np.where(is_gap, fitted, values)
                mean = values.mean(axis=1, keepdims=True)
                slopes[part] = (values - mean) @ inverse
                fitted = mean + slopes[part] @ standard
            spreads[part] = moments(values - fitted)[1]
        # A covariate counts as much as a typical feature in a distance, whatever its own units.
        others = np.delete(spreads, at)
        unit = np.median(others) if len(others) else 1.0
        return replace(
            layout, units=unit / scale, center=center * unit / scale, slopes=slopes / unit
        )
