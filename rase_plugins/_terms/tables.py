"""The tables that describe a term selection, as plain columns."""

from collections.abc import Sequence
from typing import Any

from rase_core.arrays import Array
from rase_plugins._terms.bisection import Split
from rase_plugins._terms.least_squares import Estimates
from rase_plugins._terms.products import Term, name_term, unpack

_MAX_LISTED = 20

TRACE_COLUMNS = ("pass", "block", "left", "right", "left_rate", "right_rate", "outcome")


def terms_table(
    base: list[Term], selected: list[Term], estimates: Estimates, names: Sequence[str]
) -> dict[str, list[Any]]:
    """Return a row for the intercept and one for each term."""
    return {
        "term": ["intercept", *(name_term(term, names) for term in base + selected)],
        "role": ["base"] * (1 + len(base)) + ["selected"] * len(selected),
        "coefficient": estimates.coef.tolist(),
        "standard_error": estimates.standard_errors.tolist(),
        "p_value": estimates.pvalues.tolist(),
    }


def trace_table(
    iteration: int, trace: list[tuple[int, Split]], candidates: Array, names: Sequence[str]
) -> dict[str, list[Any]]:
    """Return a row for each test of a pass."""

    def describe(group: Array) -> str:
        if len(group) > _MAX_LISTED:
            return f"{describe(group[:1])}, ..., {describe(group[-1:])} ({len(group)} terms)"
        return ", ".join(name_term(term, names) for term in unpack(candidates[group]))

    rows = [
        (
            iteration,
            block,
            describe(s.left),
            describe(s.right),
            s.left_rate,
            s.right_rate,
            s.outcome,
        )
        for block, s in trace
    ]
    return {column: [row[at] for row in rows] for at, column in enumerate(TRACE_COLUMNS)}
