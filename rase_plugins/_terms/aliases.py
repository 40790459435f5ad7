"""Finds the candidates that the rows cannot tell from a selected term."""

import numpy as np

from rase_plugins._terms.confirmation import FinalTest
from rase_plugins._terms.least_squares import ALIASED
from rase_plugins._terms.products import Term, slabs, unpack


def find_aliases(final: FinalTest, selected: list[int]) -> dict[Term, list[Term]]:
    """Return the aliases of each selected candidate that has any."""
    if not selected:
        return {}
    base = final.base_fit
    chosen = base.unexplained(final.values(selected))
    chosen /= np.linalg.norm(chosen, axis=1, keepdims=True)
    # An alias has no part outside the model, which one random direction is enough to show.
    fit, _ = base.extend(chosen)
    probe = fit.unexplained(np.random.default_rng(0).standard_normal(len(base.residual)))
    probe /= np.linalg.norm(probe)
    found: dict[Term, list[Term]] = {}
    for at in slabs(len(final.candidates), len(probe)):
        values = final.values(np.arange(at.start, at.stop))
        floor = ALIASED * np.einsum("ij,ij->i", values, values)
        suspects = np.flatnonzero((values @ probe) ** 2 < floor)
        rest, floor = base.unexplained(values[suspects]), floor[suspects, None]
        squares = np.einsum("ij,ij->i", rest, rest)[:, None]
        same = (squares > floor) & (squares - (rest @ chosen.T) ** 2 < floor)
        for suspect, position in zip(*np.nonzero(same), strict=True):
            pair = [selected[position], at.start + suspects[suspect]]
            term, other = unpack(final.candidates[pair])
            if other != term:
                found.setdefault(term, []).append(other)
    return found
