"""Lists the base terms and the candidates, and refuses those that cannot be fitted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms import products
from rase_plugins._terms.least_squares import MIN_DF
from rase_plugins._terms.products import Term
from rase_plugins._terms.scaling import distinct_columns

_LEAST_SPREAD = 1e-4


class Terms(NamedTuple):
    """What is always in the model, and what may enter it."""

    base: list[Term]
    candidates: Array  # packed

    @property
    def columns(self) -> list[int]:
        """The columns that any term is made of."""
        used = np.union1d(self.candidates, products.pack_list(self.base))
        return used[used >= 0].tolist()


def list_terms(
    scaled: Array,
    names: Array | None,
    *,
    base_terms: Any,
    terms: Any,
    degree: int,
    interaction_only: bool,
    max_candidates: int,
) -> Terms:
    """Return the terms that the selector's parameters of these names ask for."""
    columns = distinct_columns(scaled)
    base: list[Term] = [(j,) for j in columns]
    if not (isinstance(base_terms, str) and base_terms == "linear"):
        base = products.check_terms(base_terms, "base_terms", scaled.shape[1], names)
    listed: Iterable[Term]
    if terms is None:
        degree = min(degree, len(columns)) if interaction_only else degree
        usable = set(columns)
        count = products.count_products(len(columns), degree, interaction_only) - sum(
            len(term) <= degree
            and usable.issuperset(term)
            and (len(set(term)) == len(term) or not interaction_only)
            for term in base
        )
        listed = products.list_products(columns, degree, interaction_only)
    else:
        listed = products.check_terms(terms, "terms", scaled.shape[1], names)
        degree, count = max(map(len, listed), default=1), len(set(listed).difference(base))
    if count > max_candidates:
        raise ValueError(
            f"There are {count:,} candidate terms, more than max_candidates={max_candidates:,}. "
            "Screen the columns first (RaSEScreener), lower degree, list the candidates in terms, "
            "or raise max_candidates."
        )
    in_base = set(base)
    return Terms(base, products.pack((t for t in listed if t not in in_base), max(degree, 1)))


def check_rows(count: int, terms: Terms, unit: str = "rows") -> None:
    """Refuse too few rows, or runs, to test anything beside the base terms."""
    if count < (needed := 1 + len(terms.base) + MIN_DF):
        raise ValueError(
            f"Testing terms beside an intercept and {len(terms.base)} base terms takes at least "
            f"{needed} {unit}, got n_samples={count}. Screen the columns first (RaSEScreener), "
            "or pass base_terms=[] to make the linear terms candidates too."
        )


def check_spread(scaled: Array, terms: Terms, names: Sequence[str]) -> None:
    """Refuse uncentred terms that would be taken for copies of shorter ones."""
    spread = np.append(np.where(np.ptp(scaled, axis=0) > 0, scaled.std(axis=0), 1), 1)
    for packed in (terms.candidates, products.pack_list(terms.base)):
        lost = packed[spread[packed].prod(axis=1) < _LEAST_SPREAD]
        if len(lost):
            name = products.name_term(products.unpack(lost[:1])[0], names)
            raise ValueError(
                f"The term {name!r} is made of columns that vary too little for their distance "
                "from zero. Use center=True, or shift the columns."
            )
