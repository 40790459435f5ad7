"""The tables that describe a term selection, as plain columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.protocols.events import RoundResult
from rase_plugins._terms.bisection import Split
from rase_plugins._terms.confirmation import FinalTest
from rase_plugins._terms.inference import Estimates
from rase_plugins._terms.products import Term, name_term, unpack
from rase_plugins._terms.search import Pass

_MAX_LISTED = 20

_TRACE_COLUMNS = ("pass", "block", "left", "right", "left_rate", "right_rate", "outcome")


def describe_pass(
    number: int, outcome: Pass, estimates: Estimates, final: FinalTest, names: Sequence[str]
) -> RoundResult:
    """Return what observers are told of a pass. ``estimates`` are in the units of the data."""
    selected = unpack(final.candidates[outcome.verdict.selected])
    eta = np.zeros(len(names))
    eta[[j for term in selected for j in term]] = 1
    metrics = {
        "n_selected": float(len(selected)),
        "n_nominees": float(outcome.n_nominees),
        "residual_sd": estimates.residual_sd,
        "n_curved_columns": float(len(outcome.verdict.curved_columns)),
        "robust_errors": float(estimates.errors == "robust"),
    }
    tables = {
        "terms": _terms_table(final.base, selected, estimates, names),
        "trace": _trace_table(number, outcome.trace, final.candidates, names),
    }
    return RoundResult(number, metrics, frozen(eta), tables=tables)


def join_traces(history: list[RoundResult]) -> dict[str, list[Any]]:
    """Return the tests of all passes as one table."""
    return {
        column: [value for past in history for value in past.tables["trace"][column]]
        for column in _TRACE_COLUMNS
    }


def _terms_table(
    base: list[Term], selected: list[Term], estimates: Estimates, names: Sequence[str]
) -> dict[str, list[Any]]:
    """Return a row for the intercept and one for each term."""
    return {
        "term": ["intercept", *(name_term(term, names) for term in base + selected)],
        "role": ["base"] * (1 + len(base)) + ["selected"] * len(selected),
        "coefficient": estimates.coef.tolist(),
        "standard_error": estimates.standard_errors.tolist(),
        "df": estimates.df.tolist(),
        "p_value": estimates.pvalues.tolist(),
    }


def _trace_table(
    number: int, trace: list[tuple[int, Split]], candidates: Array, names: Sequence[str]
) -> dict[str, list[Any]]:
    """Return a row for each test of a pass."""

    def describe(members: Array) -> str:
        if len(members) > _MAX_LISTED:
            return f"{describe(members[:1])}, ..., {describe(members[-1:])} ({len(members)} terms)"
        return ", ".join(name_term(term, names) for term in unpack(candidates[members]))

    rows = [
        (number, block, describe(left), describe(right), *result)
        for block, (left, right, *result) in trace
    ]
    return {column: [row[at] for row in rows] for at, column in enumerate(_TRACE_COLUMNS)}
