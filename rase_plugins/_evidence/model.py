"""One least-squares model of the outcome, whose terms come from a pool."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from rase_builtins.kernels.simd import DOUBLES
from rase_core.arrays import Array
from rase_plugins._evidence import model_kernel
from rase_plugins._evidence.model_kernel import EMPTY, LEAST_NEW, Fit, Prior
from rase_plugins._evidence.pool import Pool

MOST_TERMS = 200
_CACHED_VALUES = 2**24


class Model:
    """A model that starts with no terms, and has room for one in every three independent rows."""

    def __init__(self, pool: Pool, most_terms: int = MOST_TERMS) -> None:
        (n_outputs, count), n_columns = pool.along.shape, pool.data.n_features
        n_slots, width = int(min(pool.rows.n_independent / 3, most_terms)), count + -count % DOUBLES
        n_cached = min(count, _CACHED_VALUES // count + 1)
        spare, along = np.zeros(width), np.zeros((n_outputs, width))
        spare[:count] = np.einsum("ji,ji->j", pool.vectors, pool.vectors)
        along[:, :count] = pool.along
        self.pool = pool
        self.fit = Fit(
            vectors=pool.vectors,
            members=np.where(pool.members < 0, n_columns, pool.members).T.astype(np.int32, "C"),
            slots=np.full(n_slots, EMPTY),
            overlaps=np.zeros((n_slots, width), np.float32),
            inverse=np.zeros((n_slots, n_slots)),
            slopes=np.zeros((n_outputs, n_slots + 1)),
            unexplained=np.eye(n_outputs),
            spare=spare,
            along=along,
            uses=np.append(np.zeros(n_columns, np.int32), np.int32(1)),
            cache=np.zeros((n_cached, width), np.float32),
            cached=np.full(n_cached, EMPTY),
            loading=np.zeros(width),
            weights=np.zeros(n_slots),
            factor=np.zeros((n_outputs, n_outputs)),
            solved=np.zeros((n_outputs, width)),
            odds=np.zeros(width),
        )

    @property
    def terms(self) -> list[int]:
        """The terms' positions in the pool."""
        return self.fit.slots[self.fit.slots != EMPTY].tolist()

    @property
    def features(self) -> Array:
        """The features that the terms hold."""
        return np.flatnonzero(self.fit.uses[:-1])

    def add(self, term: int) -> bool:
        """Put a term in an empty slot, if there is one and the term adds anything."""
        empty = np.flatnonzero(self.fit.slots == EMPTY)
        if is_added := bool(len(empty) and self.fit.spare[term] > LEAST_NEW):
            model_kernel.add(self.fit, int(empty[0]), int(term))
        return is_added

    def remove(self, term: int) -> int:
        """Take a term out, and return its slot."""
        slot = self.fit.slots.tolist().index(term)
        model_kernel.remove(self.fit, slot)
        return slot

    def replace(self, old: Iterable[int], new: Iterable[int]) -> None:
        """Give the slots of some terms to others, each of which must add something."""
        slots = [self.remove(term) for term in old]
        for slot, term in zip(slots, new, strict=True):
            model_kernel.add(self.fit, slot, term)

    @contextmanager
    def without(self, terms: Iterable[int]) -> Iterator[None]:
        """Take some terms out for a while."""
        slots = {term: self.remove(term) for term in terms}
        yield
        for term, slot in slots.items():
            model_kernel.add(self.fit, slot, term)

    def residuals(self) -> Array:
        """Return what the model leaves of the response."""
        slopes = self.fit.slopes[:, np.flatnonzero(self.fit.slots != EMPTY)]
        return self.pool.rows.response - slopes @ self.pool.vectors[self.terms]

    def log_evidence(self, g: Array | float) -> Array:
        """Return the log marginal likelihood under a g-prior, less that of the empty model."""
        g = np.asarray(g)
        left = np.linalg.eigvalsh(self.fit.unexplained).clip(0)
        misfit = np.log((1 + g[..., None] * left) / (1 + g[..., None])).sum(axis=-1)
        price = len(self.terms) * len(left) * np.log1p(g)
        return -(self.pool.rows.n_independent * misfit + price) / 2

    def gains(self, terms: Array) -> Array:
        """Return twice the log likelihood that each term would add.

        Unlike the kernel's odds, these have no prior to keep ``unexplained`` invertible. It is
        singular once the model predicts a class exactly.
        """
        along, spare = self.fit.along[:, terms], np.maximum(self.fit.spare[terms], LEAST_NEW)
        shares = (np.linalg.pinv(self.fit.unexplained) @ along * along).sum(axis=0) / spare
        return -self.pool.rows.n_independent * np.log1p(-shares.clip(0, 0.999))

    def log_odds(self, prior: Prior) -> Array:
        """Return for each term the log posterior of the model with it, over that without."""
        model_kernel.fill_log_odds(self.fit, prior)
        return self.fit.odds[: len(self.pool.vectors)].copy()
