"""Moves nominees into a model and out of it, by classical t-tests and F-tests."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.least_squares import MIN_DF, Fit
from rase_plugins._terms.products import slabs

_MOST_AT_ONCE = 6
_JOINT_SHARE = 0.1  # of the overall level, for each number of terms that enter at once


@dataclass(frozen=True)
class Stepwise:
    """Revises a list of candidates, known by their positions, beside the terms of ``fixed``."""

    values: Callable[[list[int]], Array]
    fixed: Fit
    level: float
    n_candidates: int

    def revise(self, selected: list[int], nominees: list[int]) -> list[int]:
        """Admit nominees, swap terms for better ones, and drop those that fail."""
        fit = self._fit(selected)
        while admitted := self._admit(fit, nominees):
            selected = selected + admitted
            fit, _ = fit.extend(self.values(admitted))
        return self._prune(self._swap(selected, nominees))

    def _fit(self, selected: list[int]) -> Fit:
        return self.fixed.extend(self.values(selected))[0]

    def _best(self, fit: Fit, options: list[int]) -> tuple[int, float]:
        """Return the option that would explain most beside a fit's terms, and how much."""
        parts = slabs(len(options), len(fit.residual))
        gains = np.concatenate([fit.gains(self.values(options[at])) for at in parts])
        # Of aliased options the first wins, not the one that rounding favours.
        best = np.argmax(gains >= gains.max() * (1 - 1e-6))
        return options[best], gains[best]

    def _admit(self, fit: Fit, nominees: list[int]) -> list[int]:
        """Return the best nominee if it passes, or else the fewest that pass together.

        In few runs, terms of equal size hide each other. But chance nominees also shrink the
        residual and pass each other, so the level of k terms is divided among all sets of k.
        """
        entering: list[int] = []
        wider = fit
        while nominees and wider.df >= MIN_DF and len(entering) < _MOST_AT_ONCE:
            best, gain = self._best(wider, nominees)
            if gain == 0:
                break
            entering.append(best)
            wider, _ = wider.extend(self.values([best]))
            size, level = len(entering), self.level
            if size > 1:
                level *= _JOINT_SHARE * self.n_candidates / comb(self.n_candidates, size)
            if fit.is_significant(fit.rss - wider.rss, level, size):
                return entering
        return []

    def _swap(self, selected: list[int], nominees: list[int]) -> list[int]:
        """Let nominees replace terms that fit worse, which near copies would otherwise block."""
        for term in list(selected):
            others = [other for other in selected if other != term]
            selected = [*others, self._best(self._fit(others), [term, *nominees])[0]]
        return selected

    def _prune(self, selected: list[int]) -> list[int]:
        """Remove the weakest term while it fails."""
        selected = sorted(selected)
        while selected:
            pvalues = self.fixed.pvalues(self.values(selected))
            if pvalues.max() < self.level:
                break
            del selected[pvalues.argmax()]
        return selected
