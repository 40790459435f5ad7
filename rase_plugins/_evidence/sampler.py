"""Draws models of the outcome from their posterior, by Gibbs sampling.

A model is a row of slots, each of which is empty or holds a term. A sweep draws each slot anew,
given the others, from all the terms at once. So a term meets every rival for its place.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from rase_core.arrays import Array
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.model_kernel import sweep
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.priors import SHAPES, G, prior_of
from rase_plugins._evidence.shapes import N_SHAPES

_N_SWAPS = 2
_LEAST_RIVAL = 0.5


class Chain:
    """One Markov chain. It starts from the terms ``start``, as far as they fit."""

    def __init__(self, pool: Pool, start: Sequence[int], rng: np.random.Generator) -> None:
        self.pool, self.rng, self.model = pool, rng, Model(pool)
        self._rivals = cache(self._rivals_of)
        for term in start[: len(self.model.fit.slots) // 2]:
            self.model.add(term)

    def draws(self, count: int) -> Iterator[Array]:
        """Yield the model's features after each of so many sweeps."""
        model, rng, n_slots = self.model, self.rng, len(self.model.fit.slots)
        for _ in range(count):
            evidence = model.log_evidence(G) - np.log(G) / 2
            g = G[np.argmax(evidence + rng.gumbel(size=len(G)))]
            terms = np.array(model.terms, int)
            shapes = terms[terms < N_SHAPES * len(self.pool.features)] % N_SHAPES
            shares = rng.dirichlet(SHAPES + np.bincount(shapes, minlength=N_SHAPES))
            prior = prior_of(self.pool, g, shares)
            sweep(model.fit, prior, rng.permutation(n_slots), rng.random(n_slots))
            for _ in range(_N_SWAPS if model.terms else 0):
                self._offer_swap(g)
            yield model.features

    def _offer_swap(self, g: float) -> None:
        """Offer all the terms of one feature to a rival, since one at a time would never pay."""
        uses = self.model.fit.uses
        feature = int(self.rng.choice(self.model.features))
        if uses[feature] < 2:
            return
        rivals, weights = self._rivals(feature)
        if len(rivals) and not uses[rival := self.rng.choice(rivals, p=weights / weights.sum())]:
            self._try_swap(feature, int(rival), g, weights.sum() / self._rivals(rival)[1].sum())

    def _rivals_of(self, feature: int) -> tuple[Array, Array]:
        correlations, features = self.pool.correlations(feature), self.pool.features
        is_rival = (correlations > _LEAST_RIVAL) & (features != feature)
        return features[is_rival], correlations[is_rival] ** 8

    def _try_swap(self, feature: int, rival: int, g: float, proposal_ratio: float) -> None:
        pool, model = self.pool, self.model
        old = [term for term in model.terms if feature in pool.members[:, term]]
        moved = (tuple((rival if j == feature else j, s) for j, s in pool.term(t)) for t in old)
        new = [at for at in map(pool.position, moved) if at is not None]
        if len(new) < len(old):
            return
        odds = np.log(proposal_ratio) + (pool.log_odds[new] - pool.log_odds[old]).sum()
        odds -= model.log_evidence(g)
        with model.without(old):
            added = [term for term in new if model.add(term)]
            odds += model.log_evidence(g) if added == new else -np.inf
            for term in added:
                model.remove(term)
        if odds > -self.rng.exponential():
            model.replace(old, new)
