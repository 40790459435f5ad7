"""The bisection of Skubalska-Rafajłowicz and Rafajłowicz (2012), up to its final cleaning."""

from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.products import halves
from rase_plugins._terms.projections import ProjectionTest, Projector


class Split(NamedTuple):
    """One test: of two halves, or of a whole list, which is then ``left``."""

    left: Array
    right: Array
    left_rate: float
    right_rate: float | None
    outcome: str


def bisect(
    projector: Projector, n_terms: int, test: ProjectionTest, *, retest_alone: bool
) -> tuple[list[int], list[Split]]:
    """Return the terms that survive repeated halving, and the tests that were made.

    With ``retest_alone``, two halves that both fail are tested one at a time, since
    correlated halves hide each other.
    """
    prospective = np.arange(n_terms)
    nothing = waiting = prospective[:0]
    (rate,) = test.alone(test.draw(projector, prospective))
    passed = rate >= test.min_rate
    trace = [Split(prospective, nothing, float(rate), None, "split" if passed else "drop")]
    nominees: list[int] = []
    while passed and len(prospective):
        sides = halves(prospective)
        rates = _test_halves(projector, sides, test, retest_alone)
        best = int(rates[-1] > rates[0])
        if len(rates) == 2 and rates[1 - best] >= test.min_rate:
            waiting = np.concatenate([waiting, sides[1 - best]])
        side = ("left", "right")[best]
        if rates[best] < test.min_rate:
            outcome, prospective, waiting = "drop", waiting, nothing
        elif len(sides[best]) > 1:
            outcome, prospective = f"split {side}", sides[best]
        else:
            nominees.append(int(sides[best][0]))
            outcome, prospective, waiting = f"nominate {side}", waiting, nothing
        trace.append(Split(*sides, rates[0], rates[1] if len(rates) == 2 else None, outcome))
    return nominees, trace


def _test_halves(
    projector: Projector, sides: tuple[Array, Array], test: ProjectionTest, retest_alone: bool
) -> list[float]:
    if not len(sides[1]):
        return test.alone(test.draw(projector, sides[0])).tolist()
    moments = test.draw(projector, *sides)
    rates = test.together(moments)
    if retest_alone and rates.max() < test.min_rate:
        rates = test.alone(moments)
    return rates.tolist()
