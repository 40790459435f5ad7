"""Many subspaces in one array."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.errors import PluginError


@dataclass(frozen=True, eq=False)
class Batch:
    """B subspaces. Iterating yields the column indices of each.

    Attributes
    ----------
    features : ndarray of int32, shape (B, D)
        Increasing column indices, padded with -1.
    sizes : ndarray of int32, shape (B,)
        The number of features in each subspace.
    setting : ndarray of int32, shape (B,)
        For each subspace, a position in the learner's ``grid``.
    """

    features: Array
    sizes: Array
    setting: Array

    def __post_init__(self) -> None:
        for name in ("features", "sizes", "setting"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.int32))

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Array]:
        return (row[:size] for row, size in zip(self.features, self.sizes, strict=True))

    @property
    def width(self) -> int:
        """The number of columns of ``features``, which no subspace exceeds."""
        return self.features.shape[1]

    @property
    def mask(self) -> Array:
        """True where ``features`` holds a feature, and False in the padding."""
        return self.features >= 0

    @classmethod
    def of(cls, subspaces: Any, n_features: int, source: str = "subspaces") -> Batch:
        """Check and pack index lists, or a matrix padded with -1.

        Kernels check no bounds, so every index from outside comes through here.
        """
        features = _as_matrix(subspaces, source)
        if features.min() < -1 or features.max() >= n_features:
            bad = features[(features < -1) | (features >= n_features)][0]
            raise _out_of_range(source, bad, f"0..{n_features - 1}")
        # As unsigned numbers the padding sorts last.
        features = np.sort(features.astype(np.int32, copy=False).view(np.uint32), axis=1)
        flat = features.view(np.int32).ravel()
        used = flat >= 0
        repeated = (flat[1:] == flat[:-1]) & used[1:]
        repeated[features.shape[1] - 1 :: features.shape[1]] = False
        if repeated.any():
            raise PluginError(
                f"The {source} gave a subspace that repeats feature {flat[repeated.argmax()]}. "
                "Draw without replacement."
            )
        sizes = np.einsum("ij->i", used.reshape(features.shape), dtype=np.int32)
        if not sizes.all():
            raise PluginError(f"The {source} gave an empty subspace. Each needs a feature.")
        return cls(features.view(np.int32)[:, : sizes.max()], sizes, np.zeros_like(sizes))

    @classmethod
    def join(cls, subspaces: Sequence[Array], setting: Iterable[int]) -> Batch:
        """Pack subspaces that have been checked already."""
        features = _pad(subspaces)
        return cls(features, (features >= 0).sum(axis=1), np.fromiter(setting, np.int32))

    def take(self, positions: Array | slice) -> Batch:
        """Return the subspaces at ``positions``."""
        return Batch(self.features[positions], self.sizes[positions], self.setting[positions])

    def compact(self) -> tuple[Array, Batch]:
        """Return the columns in use, and the batch as positions among those."""
        position = np.zeros(self.features.max() + 2, np.int32)
        position[self.features] = 1
        used = np.flatnonzero(position[:-1])
        position[used], position[-1] = np.arange(len(used)), -1
        return used, Batch(position[self.features], self.sizes, self.setting)

    def with_settings(self, count: int) -> Batch:
        """Repeat each subspace once for each of ``count`` settings."""
        if count == 1:
            return self
        return Batch(
            self.features.repeat(count, axis=0),
            self.sizes.repeat(count),
            np.tile(np.arange(count), len(self)),
        )


def _out_of_range(source: str, index: int, valid: str) -> PluginError:
    return PluginError(
        f"The {source} gave the feature index {index}, which is out of range. Use {valid}."
    )


def _pad(subspaces: Sequence[Array]) -> Array:
    sizes = np.array([len(subspace) for subspace in subspaces])
    values = np.concatenate(
        [subspace for subspace in subspaces if len(subspace)] or [np.array([-1])]
    )
    features = np.full((len(sizes), max(sizes.max(), 1)), -1, np.result_type(values, np.int32))
    features[np.arange(features.shape[1]) < sizes[:, None]] = values[: sizes.sum()]
    return features


def _as_matrix(subspaces: Any, source: str) -> Array:
    advice = PluginError(
        f"The {source} must give a sequence of subspaces, each a list of integer column indices."
    )
    if isinstance(subspaces, np.ndarray) and subspaces.ndim == 2:
        if subspaces.dtype.kind not in "iu" or not subspaces.size:
            raise advice
        return subspaces
    try:
        rows = [np.asarray(row if isinstance(row, np.ndarray) else list(row)) for row in subspaces]
    except TypeError:
        raise advice from None
    if not rows or any(r.ndim != 1 or (r.size and r.dtype.kind not in "iu") for r in rows):
        raise advice
    features = _pad([row.astype(np.int64, copy=False) for row in rows])
    if (features >= 0).sum() != sum(map(len, rows)):
        lowest = min(row.min() for row in rows if row.size)
        raise _out_of_range(source, lowest, "indices counted from 0")
    return features
