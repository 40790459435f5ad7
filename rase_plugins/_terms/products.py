"""Terms, which are products of columns: listing, checking, naming and evaluating them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, combinations_with_replacement, groupby, islice
from math import comb
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.naming import column_positions

type Term = tuple[int, ...]

SLAB = 2**19  # values evaluated at a time, so that memory does not grow with rows x terms


def count_products(n_columns: int, degree: int, interaction_only: bool) -> int:
    """Count the products of 1 to ``degree`` columns without listing them."""
    if interaction_only:
        return sum(comb(n_columns, size) for size in range(1, degree + 1))
    return comb(n_columns + degree, degree) - 1


def list_products(columns: Sequence[int], degree: int, interaction_only: bool) -> Iterator[Term]:
    """Yield the products of 1 to ``degree`` columns, the shortest first."""
    choose = combinations if interaction_only else combinations_with_replacement
    return chain.from_iterable(choose(columns, size) for size in range(1, degree + 1))


def check_terms(terms: Any, parameter: str, n_columns: int, names: Array | None) -> list[Term]:
    """Turn a user's terms into sorted tuples of indices, each once."""

    def members(items: Any) -> list[Any]:
        if isinstance(items, str) or not isinstance(items, Iterable):
            raise ValueError(
                f"{parameter} must be a list of tuples of columns, such as [(0, 1), (2,)]; "
                f"found {items!r}."
            )
        return list(items)

    listed = [members(term) for term in members(terms)]
    columns = list(chain.from_iterable(listed))
    if names is None and (unknown := [j for j in columns if j not in range(n_columns)]):
        raise ValueError(
            f"{parameter} refers to {unknown[0]!r}, which is not an index from 0 to "
            f"{n_columns - 1}."
        )
    # All at once, since the integers among them are either all names or all positions.
    positions = iter(column_positions(columns, names, n_columns, parameter).tolist())
    checked = dict.fromkeys(tuple(sorted(islice(positions, len(term)))) for term in listed)
    if () in checked:
        raise ValueError(f"{parameter} holds an empty term. The intercept is always in the model.")
    return list(checked)


def pack(terms: Iterable[Term], degree: int) -> Array:
    """Return a row of column indices for each term, padded with -1."""
    padded = chain.from_iterable(term + (-1,) * (degree - len(term)) for term in terms)
    return np.fromiter(padded, np.int32).reshape(-1, degree)


def pack_list(terms: Sequence[Term]) -> Array:
    """Pack terms to the width of the longest."""
    return pack(terms, max([1, *map(len, terms)]))


def unpack(packed: Array) -> list[Term]:
    """Undo `pack`."""
    return [tuple(j for j in row if j >= 0) for row in packed.tolist()]


def as_factors(X: Array) -> Array:
    """Return the columns of X as rows, and a last row of ones for the padding to refer to."""
    factors = np.ones((X.shape[1] + 1, len(X)))
    factors[:-1] = X.T
    return factors


def evaluate(factors: Array, packed: Array) -> Array:
    """Return the values of packed terms, with the rows of the data on the last axis."""
    values = factors[packed[..., 0]]
    for position in range(1, packed.shape[-1]):
        values *= factors[packed[..., position]]
    return values


def slabs(n_items: int, values_per_item: int) -> Iterator[slice]:
    """Cut a range into slices of about `SLAB` values."""
    step = max(1, SLAB // max(1, values_per_item))
    return (slice(start, min(start + step, n_items)) for start in range(0, n_items, step))


def halves(items: Array) -> tuple[Array, Array]:
    """Split in two, the left half taking the odd one."""
    middle = (len(items) + 1) // 2
    return items[:middle], items[middle:]


def name_term(term: Term, names: Sequence[str] | Array) -> str:
    """Name a term as scikit-learn's PolynomialFeatures does: ``a b``, ``a^2``."""
    powers = ((names[j], len(list(repeats))) for j, repeats in groupby(term))
    return " ".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
