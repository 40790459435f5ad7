"""The two procedures that turn the bisection's nominees into a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.bisection import Split, bisect
from rase_plugins._terms.confirmation import FinalTest, Verdict
from rase_plugins._terms.least_squares import ALIASED, MIN_DF, Fit
from rase_plugins._terms.products import slabs
from rase_plugins._terms.projections import GramProjector, ProjectionTest, RowProjector
from rase_plugins._terms.stepwise import Stepwise


class Pass(NamedTuple):
    """The state after one sweep over the candidates, which are known by their positions."""

    verdict: Verdict
    n_nominees: int
    trace: list[tuple[int, Split]]  # each with its block


@dataclass(frozen=True)
class Search:
    """A choice among the candidates of ``final``, beside the base terms that ``test.fit`` holds."""

    final: FinalTest
    test: ProjectionTest
    progress: Callable[[int, int], None]

    def passes(self, block_size: int | None) -> Iterator[Pass]:
        """Yield at least one pass. Without a block size, the procedure is the published one."""
        if not len(self.final.candidates) or self.test.fit.df < MIN_DF:
            return iter([Pass(self.final.judge([]), 0, [])])
        return self._as_published() if block_size is None else self._in_blocks(block_size)

    def _as_published(self) -> Iterator[Pass]:
        """Bisect the whole list once, and drop the nominees that fail one joint fit."""
        final, base = self.final, self.test.fit
        projector = RowProjector(final.factors, final.candidates, base, final.whitening)
        nominees, trace = bisect(projector, len(final.candidates), self.test, retest_alone=False)
        self.progress(1, 1)
        _, independent = base.extend(final.values(nominees))
        kept = np.array(nominees, int)[independent[: base.df - 1]]
        kept = kept[final.judge(kept.tolist()).pvalues < final.level]
        verdict = final.judge(sorted(kept.tolist()))
        yield Pass(verdict, len(nominees), [(0, split) for split in trace])

    def _in_blocks(self, block_size: int) -> Iterator[Pass]:
        """Bisect small blocks and move the best nominees into the model, until it stays put.

        Curves can hide a product, and can also pass for one. So if y needs any, the search is
        made without them and then beside them.
        """
        blocks = _Blocks(self.final, block_size, self.test.rng, self.progress)
        for outcome in self._until_settled(blocks, self.test.fit, []):
            yield outcome
        curved = self.final.beside_curves(outcome.verdict.selected)
        if curved.df < self.test.fit.df:
            yield from self._until_settled(blocks, curved, outcome.verdict.selected)

    def _until_settled(self, blocks: _Blocks, fixed: Fit, selected: list[int]) -> Iterator[Pass]:
        stepwise = Stepwise(self.final.values, fixed, self.final.level, len(self.final.candidates))
        seen: list[list[int]] = []
        while selected not in seen:
            fit, _ = fixed.extend(self.final.values(selected))
            if fit.df < MIN_DF:
                return
            nominees, trace = blocks.nominate(replace(self.test, fit=fit))
            seen.append(selected)
            selected = stepwise.revise(selected, nominees)
            yield Pass(self.final.confirm(selected), len(nominees), trace)


class _Blocks:
    """The candidates in random blocks, with their inner products beside the base terms."""

    def __init__(
        self,
        final: FinalTest,
        size: int,
        rng: np.random.Generator,
        progress: Callable[[int, int], None],
    ) -> None:
        total = len(final.candidates)
        # Shuffled, since neighbours in the list share a column. Padding is -1.
        self._members = np.full((-(-total // size), size), -1)
        self._members.flat[:total] = rng.permutation(total)
        self._grams = np.empty((*self._members.shape, size))
        self._squares = np.empty(self._members.shape)
        self._final, self._progress, self._n_sweeps = final, progress, 0

    def nominate(self, test: ProjectionTest) -> tuple[list[int], list[tuple[int, Split]]]:
        """Bisect every block beside a fit that extends the base."""
        n_blocks, size = self._members.shape
        nominees: list[int] = []
        trace = []
        for at in slabs(n_blocks, size * max(size, len(test.fit.residual))):
            for block, projector in enumerate(self._projectors(at, test.fit), at.start):
                members = self._members[block][self._members[block] >= 0]
                found, splits = bisect(projector, len(members), test, retest_alone=True)
                nominees += members[found].tolist()
                if len(splits) > 1 or n_blocks == 1:
                    trace += [
                        (block, s._replace(left=members[s.left], right=members[s.right]))
                        for s in splits
                    ]
            self._progress(self._n_sweeps * n_blocks + at.stop, (self._n_sweeps + 1) * n_blocks)
        self._n_sweeps += 1
        return sorted(nominees), trace

    def _projectors(self, at: slice, fit: Fit) -> Iterator[GramProjector]:
        """Give what the fit leaves of each term length one, or zero if it is aliased."""
        values, base = self._final.values(self._members[at]), self._final.base_fit.basis
        if not self._n_sweeps:
            # The base terms are most of the work, so they are taken out once for all sweeps.
            self._grams[at] = _gram(values)
            self._squares[at] = np.einsum("bii->bi", self._grams[at])
            self._grams[at] -= _gram(_along(values, base))
        grams = self._grams[at] - _gram(_along(values, fit.basis[len(base) :]))
        left = np.einsum("bii->bi", grams)
        scale = np.where(left > ALIASED * self._squares[at], left, np.inf) ** -0.5
        grams = grams * scale[:, :, None] * scale[:, None, :]
        return map(GramProjector, grams, values @ fit.residual * scale, strict=True)


def _gram(values: Array) -> Array:
    return values @ values.swapaxes(1, 2)


def _along(values: Array, basis: Array) -> Array:
    """Return the blocks' coordinates in a basis, by one large product instead of many small."""
    flat = values.reshape(-1, values.shape[-1]) @ basis.T
    return flat.reshape(*values.shape[:2], len(basis))
