"""The terms from which a model of the outcome is made, and each one's prior odds."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.column_rules import standardised
from rase_core.protocols.data import Data
from rase_core.protocols.store import slabs
from rase_plugins._evidence.shapes import N_SHAPES, indicators, shapes_of
from rase_plugins._evidence.working import WorkingRows

type Term = tuple[tuple[int, int], ...]  # the (feature, shape) of each factor, in order
# The shape N_SHAPES + k is the indicator of level k.

# A product's odds once its features are in the model.
_PRODUCT_ODDS = {2: 0.02, 3: 0.002}
_CURVED_FACTOR = 0.25
_LARGEST_PRODUCT = 4.0  # in standard deviations, so that a few rows cannot make a product


class Pool:
    """Every shape of some features, then their levels, then products of some pairs and triples.

    Attributes
    ----------
    vectors : ndarray of shape (terms, n)
        Each term, as `WorkingRows.prepared` gives it.
    members : ndarray of shape (3, terms)
        Each term's features, padded with -1.
    log_odds : ndarray of shape (terms,)
        Each term's prior, apart from that of its features and of a single feature's shape.
    along : ndarray of shape (outputs, terms)
        The terms' products with the response.
    """

    def __init__(self, data: Data, rows: WorkingRows, features: Array) -> None:
        self.data, self.rows, self.features = data, rows, features
        self.vectors = np.empty((N_SHAPES * len(features), data.n_samples), np.float32)
        self.log_odds = np.zeros(len(self.vectors))
        for at in slabs(len(features), N_SHAPES * data.n_samples):
            terms = slice(N_SHAPES * at.start, N_SHAPES * at.stop)
            vectors = rows.prepared(shapes_of(data, features[at]).reshape(-1, data.n_samples))
            self.vectors[terms] = vectors
            self.log_odds[terms] -= rows.heavy_tails(vectors)
        self.members = np.full((3, len(self.vectors)), -1)
        self.members[0] = features.repeat(N_SHAPES)
        self.along = self._along_response()
        self._later: list[Term] = []  # the terms that follow the shapes
        self._position_of: dict[Term, int] = {}
        counts = {j: len(data.levels[j]) for j in set(features.tolist()).intersection(data.levels)}
        levels: dict[Term, float] = {
            ((j, N_SHAPES + k),): 1 / n for j, n in counts.items() if n > 2 for k in range(n)
        }
        self._add(levels, np.ones(data.n_samples))

    def add_products(self, combinations: Iterable[Sequence[int]], variances: Array) -> Array:
        """Add the products of lines, and for pairs of bends too, and return the new positions.

        ``variances`` is the rows' relative noise, with mean 1.
        """
        terms = {
            tuple(zip(sorted(map(int, features)), shapes, strict=True))
            for features in combinations
            for shapes in product(range(2 if len(features) == 2 else 1), repeat=len(features))
        }
        odds = {t: _PRODUCT_ODDS[len(t)] * _CURVED_FACTOR ** sum(s for _, s in t) for t in terms}
        start = len(self.vectors)
        self._add(odds, variances)
        return np.arange(start, len(self.vectors))

    def _add(self, odds: dict[Term, float], variances: Array) -> None:
        if not (new := sorted(odds.keys() - self._position_of.keys())):
            return
        vectors = self.rows.prepared(self._evaluate(new))
        log_odds = np.log([odds[term] for term in new]) - self.rows.heavy_tails(vectors)
        log_odds -= self.rows.uneven_noise(vectors, variances)
        members = [[*(feature for feature, _ in term), -1, -1][:3] for term in new]
        self._later += new
        self._position_of |= {term: at for at, term in enumerate(new, len(self.vectors))}
        self.vectors = np.vstack([self.vectors, vectors], dtype=np.float32)
        self.log_odds = np.append(self.log_odds, log_odds)
        self.members = np.hstack([self.members, np.transpose(members)])
        self.along = self._along_response()

    def _along_response(self) -> Array:
        return (self.rows.response.astype(np.float32) @ self.vectors.T).astype(float)

    def functions(self, positions: Iterable[int]) -> Array:
        """Return some terms' values for each row, before the rows are prepared."""
        return self._evaluate([self.term(at) for at in positions])

    def _evaluate(self, terms: Sequence[Term]) -> Array:
        values = np.ones((len(terms), self.data.n_samples))
        if terms:
            used = np.unique([feature for term in terms for feature, _ in term])
            factors, free = shapes_of(self.data, used), self.rows.free
            # Or a gene that follows the batch could stand in for it in a product.
            factors = standardised(np.vstack(factors - factors @ free.T @ free).round(12))
            shapes = dict(zip(used.tolist(), np.split(factors, len(used)), strict=True))
        for own, term in zip(values, terms, strict=True):
            for feature, shape in term:
                is_level = shape >= N_SHAPES
                options = indicators(self.data, feature) if is_level else shapes[feature]
                own *= options[shape - N_SHAPES * is_level]
            if len(term) > 1:
                own.clip(-_LARGEST_PRODUCT, _LARGEST_PRODUCT, own)
        return values

    def term(self, position: int) -> Term:
        """Return what the term at a position is."""
        if (later := position - N_SHAPES * len(self.features)) >= 0:
            return self._later[later]
        return ((int(self.members[0, position]), position % N_SHAPES),)

    def position(self, term: Term) -> int | None:
        """Return where a term is, if it is in the pool."""
        if len(term) > 1 or term[0][1] >= N_SHAPES:
            return self._position_of.get(tuple(sorted(term)))
        return int(self.lines(term[0][0])) + term[0][1]

    def lines(self, features: Array | int) -> Array:
        """Return the positions of some features' lines."""
        return N_SHAPES * np.searchsorted(self.features, features)

    def correlations(self, feature: int) -> Array:
        """Return the absolute correlation of a feature with each of ``features``."""
        lines = self.vectors[: N_SHAPES * len(self.features) : N_SHAPES]
        return np.abs(lines @ self.vectors[self.lines(feature)]).astype(float)
