"""A first, greedy model, which settles how alike grouped rows are and which products to weigh."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.association import best_pairs
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins._evidence.model import Model
from rase_plugins._evidence.own_scale import discount_products
from rase_plugins._evidence.pool import Pool
from rase_plugins._evidence.priors import SHAPES, G, prior_of
from rase_plugins._evidence.working import WorkingRows

_N_LEADERS = 8  # of a winner's features; all the triples of a large one would be too many
_N_RIVALS = {2: 10, 3: 4}
_MOST_PRODUCTS = 2 * 10**11  # every pair at 500 x 20,000, which takes a few seconds
_N_BANDS = 5
_CLOSE = 0.7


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
    the single features leave, and the same with close neighbours in the place of their features.
    ``plain`` is the outcome's usual linear model.
    """
    pool = Pool(data, WorkingRows.of(data), features)
    model = forward(pool, most_terms)
    rows = pool.rows.allowing_for(pool.functions([pool.term(at) for at in model.terms]))
    if rows.likeness > pool.rows.likeness:
        model = forward(pool := Pool(data, rows, features), most_terms)
    pool.variances = _variances(model)
    left = model.residuals().T / np.sqrt(data.n_samples)
    nominated = [
        *_won_together(winners, features, 2, n_products),
        *_won_together(winners, features, 3, n_products),
        *(
            best_pairs(data.under("normal"), features, n_products, left, _MOST_PRODUCTS)
            if left.size
            else ()
        ),
        *combinations(model.features[: n_products // 4], 2),
    ]
    singles = model.terms

    def offer(products: Iterable[Sequence[int]]) -> Model:
        start = len(pool.vectors)
        pool.add_products(products)
        if plain and "regression" not in plain.tasks:  # or it is least squares again
            discount_products(pool, singles, start, plain)
        return forward(pool, most_terms)

    return offer(_with_neighbours(offer(nominated)))


def forward(pool: Pool, most_terms: int) -> Model:
    """Add the likeliest term for as long as it is more likely in than out."""
    model, prior = Model(pool, most_terms), prior_of(pool, G[2], SHAPES / SHAPES.sum())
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


def _with_neighbours(model: Model) -> Iterable[tuple[int, ...]]:
    pool = model.pool

    def neighbours(feature: int, count: int) -> Array:
        correlations = pool.correlations(feature)
        closest = np.argsort(-correlations, kind="stable")[:count]
        return pool.features[closest[correlations[closest] > _CLOSE]]

    for term in map(pool.term, model.terms):
        if len(term) > 1:
            options = product(*(neighbours(j, _N_RIVALS[len(term)]) for j, _ in term))
            yield from (members for members in options if len(set(members)) == len(term))
