"""The two procedures that turn the bisection's nominees into a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.bisection import Split, bisect
from rase_plugins._terms.least_squares import ALIASED, Fit, critical_square, explained
from rase_plugins._terms.products import evaluate, slabs
from rase_plugins._terms.projections import GramProjector, ProjectionTest, RowProjector

MIN_DF = 3  # a test of two halves takes two degrees of freedom, and its variance needs one


class Pass(NamedTuple):
    """The state after one sweep over the candidates, which are known by their positions."""

    selected: list[int]
    n_nominees: int
    trace: list[tuple[int, Split]]  # each with its block


@dataclass(frozen=True)
class Search:
    """A choice among packed candidates, beside the base terms that ``test.fit`` holds."""

    factors: Array
    candidates: Array
    test: ProjectionTest
    final_level: float
    progress: Callable[[int, int], None]

    def as_published(self) -> Iterator[Pass]:
        """Bisect the whole list once, and drop the nominees that fail one joint fit."""
        base, total = self.test.fit, len(self.candidates)
        projector = RowProjector(self.factors, self.candidates, base)
        nominees, trace = bisect(projector, total, self.test, retest_alone=False)
        self.progress(1, 1)
        _, independent = base.extend(self._values(nominees))
        kept = np.array(nominees, int)[independent[: base.df - 1]]
        if len(kept):
            kept = kept[base.estimate(self._values(kept)).pvalues < self.final_level]
        yield Pass(sorted(kept.tolist()), len(nominees), [(0, split) for split in trace])

    def in_blocks(self, block_size: int) -> Iterator[Pass]:
        """Bisect small blocks and move the best nominees into the model, until it stays put."""
        total = len(self.candidates)
        n_blocks = -(-total // block_size)
        # Shuffled, since neighbours in the list share a column. Padding is -1.
        blocks = np.full((n_blocks, block_size), -1)
        blocks.flat[:total] = self.test.rng.permutation(total)
        # The base terms are most of the work, so they are taken out once for all passes.
        base_grams = np.empty((n_blocks, block_size, block_size))
        squares = np.empty(blocks.shape)
        selected: list[int] = []
        seen: list[list[int]] = []
        while selected not in seen:
            fit, _ = self.test.fit.extend(self._values(selected))
            if fit.df < MIN_DF:
                return
            test = replace(self.test, fit=fit)
            nominees: list[int] = []
            trace = []
            for at in slabs(n_blocks, block_size * max(block_size, self.factors.shape[1])):
                values = self._values(blocks[at])
                if not seen:
                    base_grams[at] = _gram(values)
                    squares[at] = np.einsum("bii->bi", base_grams[at])
                    base_grams[at] -= _gram(_along(values, fit.basis))
                grams = base_grams[at] - _gram(
                    _along(values, fit.basis[len(self.test.fit.basis) :])
                )
                projectors = _unit_projectors(grams, values @ fit.residual, squares[at])
                for block, projector in enumerate(projectors, at.start):
                    members = blocks[block][blocks[block] >= 0]
                    found, splits = bisect(projector, len(members), test, retest_alone=True)
                    nominees += members[found].tolist()
                    if len(splits) > 1 or n_blocks == 1:
                        trace += [
                            (block, s._replace(left=members[s.left], right=members[s.right]))
                            for s in splits
                        ]
                self.progress(len(seen) * n_blocks + at.stop, (len(seen) + 1) * n_blocks)
            seen.append(selected)
            nominees.sort()
            selected = self._prune(self._swap(selected + self._admit(fit, nominees), nominees))
            yield Pass(selected, len(nominees), trace)

    def aliases(self, selected: list[int]) -> dict[int, list[int]]:
        """Return, for selected terms, the other candidates that these rows cannot tell apart."""
        if not selected:
            return {}
        base = self.test.fit
        chosen = base.unexplained(self._values(selected))
        chosen /= np.linalg.norm(chosen, axis=1, keepdims=True)
        # An alias has no part outside the model, which one random direction is enough to show.
        fit, _ = base.extend(chosen)
        probe = fit.unexplained(self.test.rng.standard_normal(len(base.residual)))
        probe /= np.linalg.norm(probe)
        found: dict[int, list[int]] = {}
        for at in slabs(len(self.candidates), len(probe)):
            values = evaluate(self.factors, self.candidates[at])
            floor = ALIASED * np.einsum("ij,ij->i", values, values)
            suspects = np.flatnonzero((values @ probe) ** 2 < floor)
            rest, floor = base.unexplained(values[suspects]), floor[suspects, None]
            squares = np.einsum("ij,ij->i", rest, rest)[:, None]
            same = (squares > floor) & (squares - (rest @ chosen.T) ** 2 < floor)
            for suspect, term in zip(*np.nonzero(same), strict=True):
                if (other := int(at.start + suspects[suspect])) != selected[term]:
                    found.setdefault(selected[term], []).append(other)
        return found

    def _values(self, positions: Array | list[int]) -> Array:
        return evaluate(self.factors, self.candidates[positions])

    def _best(self, fit: Fit, options: list[int]) -> tuple[int, float]:
        """Return the option that would explain most beside a fit's terms, and how much."""
        gains = np.empty(len(options))
        for at in slabs(len(options), len(fit.residual)):
            values = self._values(options[at])
            rest = fit.unexplained(values)
            floor = ALIASED * np.einsum("ij,ij->i", values, values)
            gains[at] = explained(rest @ fit.residual, np.einsum("ij,ij->i", rest, rest), floor)
        # Of aliased options the first wins, not the one that rounding favours.
        best = np.argmax(gains >= gains.max() * (1 - 1e-6))
        return options[best], gains[best]

    def _admit(self, fit: Fit, nominees: list[int]) -> list[int]:
        """Add the best nominee while it passes the final test.

        Fitted all at once, chance nominees would shrink the residual and pass each other.
        """
        admitted: list[int] = []
        while nominees and fit.df >= MIN_DF:
            best, gain = self._best(fit, nominees)
            variance = max(fit.rss - gain, ALIASED * fit.rss) / (fit.df - 1)
            if gain <= critical_square(self.final_level, fit.df - 1) * variance:
                break
            admitted.append(best)
            fit, _ = fit.extend(self._values([best]))
        return admitted

    def _swap(self, selected: list[int], nominees: list[int]) -> list[int]:
        """Let nominees replace terms that fit worse, which near copies would otherwise block."""
        for term in list(selected):
            others = [other for other in selected if other != term]
            fit, _ = self.test.fit.extend(self._values(others))
            selected = [*others, self._best(fit, [term, *nominees])[0]]
        return selected

    def _prune(self, selected: list[int]) -> list[int]:
        """Remove the weakest term while it fails the final test."""
        selected = sorted(selected)
        while selected:
            pvalues = self.test.fit.estimate(self._values(selected)).pvalues
            if pvalues.max() < self.final_level:
                break
            del selected[pvalues.argmax()]
        return selected


def _gram(values: Array) -> Array:
    return values @ values.swapaxes(1, 2)


def _along(values: Array, basis: Array) -> Array:
    """Return the blocks' coordinates in a basis, by one large product instead of many small."""
    flat = values.reshape(-1, values.shape[-1]) @ basis.T
    return flat.reshape(*values.shape[:2], len(basis))


def _unit_projectors(grams: Array, crosses: Array, squares: Array) -> Iterator[GramProjector]:
    """Give what the model leaves of each term length one, or zero if it is aliased."""
    left = np.einsum("bii->bi", grams)
    scale = np.where(left > ALIASED * squares, left, np.inf) ** -0.5
    return map(GramProjector, grams * scale[:, :, None] * scale[:, None, :], crosses * scale)
