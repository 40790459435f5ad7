"""A first, greedy model, which settles how alike grouped rows are and which products to weigh."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from math import isqrt

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.association import best_pairs
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.own_scale import discount_products
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.priors import SHAPES, prior_of
from rase_plugins._evidence.working import WorkingRows

_N_LEADERS = 8  # of a winner's features; all the triples of a large one would be too many
_N_RIVALS = {2: 10, 3: 4}
_MOST_PRODUCTS = 2 * 10**11  # every pair at 500 x 20,000, which takes a few seconds
_N_BANDS = 5
_CLOSE = 0.7
_TYPICAL_G = 64.0


def pilot_model(
    data: Data,
    features: Array,
    winners: Sequence[Array],
    plain: Learner | None,
    n_products: int,
    most_terms: int,
) -> Model:
    """Return a model on a pool that holds the increasing ``features``, and their best products.

    Those are the pairs and triples that won together most often, the pairs that go best with what
    the single features leave, and the pairs of those features. Then come the products that
    entered, with close neighbours in the place of their features.
    ``plain`` is the outcome's usual linear model.
    """
    model = _model_of_singles(data, features, most_terms)
    pool, singles, variances = model.pool, model.terms, _variances(model)

    def offered(products: Iterable[Sequence[int]], otherwise: Model) -> Model:
        if not len(new := pool.add_products(products, variances)):
            return otherwise
        if plain and "regression" not in plain.tasks:  # or it is least squares again
            discount_products(pool, singles, new, plain)
        return _forward(pool, most_terms)

    model = offered(_nominated(model, winners, n_products), model)
    return offered(_with_neighbours(model), model)


def _model_of_singles(data: Data, features: Array, most_terms: int) -> Model:
    """Return a model with no products, on rows that allow for how alike its residuals are."""
    pool = Pool(data, WorkingRows.of(data), features)
    model = _forward(pool, most_terms)
    if data.groups is not None:
        rows = pool.rows.allowing_for(pool.functions(model.terms))
        if rows.likeness > pool.rows.likeness:
            return _forward(Pool(data, rows, features), most_terms)
    return model


def _nominated(model: Model, winners: Sequence[Array], count: int) -> Iterator[Sequence[int]]:
    data, features = model.pool.data, model.pool.features
    for size in (2, 3):
        yield from _won_together(winners, features, size, count)
    left = model.residuals().T / np.sqrt(data.n_samples)
    if left.size:  # a constant outcome has no residuals
        most = isqrt(_MOST_PRODUCTS // left.size)
        yield from best_pairs(data.under("normal"), features, count, left, most)
    yield from combinations(model.features[: count // 4], 2)


def _forward(pool: Pool, most_terms: int) -> Model:
    """Add the likeliest term for as long as it is more likely in than out."""
    model, prior = Model(pool, most_terms), prior_of(pool, _TYPICAL_G, SHAPES / SHAPES.sum())
    while (odds := model.log_odds(prior).round(3)).max() > 0 and model.add(int(odds.argmax())):
        pass
    return model


def _variances(model: Model) -> Array:
    """Return the squared residuals, averaged over rows with like fitted values, with mean 1."""
    left, response = model.residuals(), model.pool.rows.response
    variances = np.zeros(response.shape[1])
    for squares, fitted in zip(left**2, (response - left).round(9), strict=True):
        edges = np.quantile(fitted, np.arange(1, _N_BANDS) / _N_BANDS)
        band = np.searchsorted(edges, fitted)
        variances += np.bincount(band, squares)[band] / np.bincount(band)[band]
    return variances / variances.mean() if variances.any() else variances + 1


def _won_together(
    winners: Sequence[Array], features: Array, size: int, count: int
) -> list[tuple[int, ...]]:
    held, allowed = [winner.tolist() for winner in winners], set(features.tolist())
    wins = Counter(j for winner in held for j in winner if j in allowed)
    often = {j for j, _ in wins.most_common(count // 2)}
    leaders = (sorted(often.intersection(one), key=lambda j: (-wins[j], j)) for one in held)
    together = Counter(c for own in leaders for c in combinations(own[:_N_LEADERS], size))
    return [members for members, _ in together.most_common(count)]


def _with_neighbours(model: Model) -> Iterator[tuple[int, ...]]:
    pool = model.pool

    def neighbours(feature: int, count: int) -> Array:
        correlations = pool.correlations(feature)
        closest = np.argsort(-correlations, kind="stable")[:count]
        return pool.features[closest[correlations[closest] > _CLOSE]]

    for term in map(pool.term, model.terms):
        if len(term) > 1:
            options = product(*(neighbours(j, _N_RIVALS[len(term)]) for j, _ in term))
            yield from (members for members in options if len(set(members)) == len(term))
