"""One round: every lineage's contests, cut into blocks and decided side by side."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend

from rase_core.blas import one_blas_thread
from rase_core.engine.block import Block, Found, contests_per_block, search_block
from rase_core.engine.evidence import Evidence
from rase_core.engine.recipe import Recipe
from rase_core.engine.state import Lineage, Winners
from rase_core.errors import name_of
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Context

if TYPE_CHECKING:
    from rase_core.engine.cluster import Cluster

_FEWEST_ROWS_FOR_THREADS = 500  # with fewer, the folds' work is mostly Python's


class Searched(NamedTuple):
    """One lineage's winners in one round, and the candidates that were scored."""

    winners: Winners
    n_scored: int
    evidence: Evidence | None


def blocks_of(
    recipe: Recipe, iteration: int, number: int, lineage: Lineage, data: Data, n_contests: int
) -> list[Block]:
    """Cut one lineage's next round into blocks. ``number`` keys its random streams."""
    contexts = [
        Context(data, contender.max_size, iteration, eta, lineage.winners)
        for contender, eta in zip(recipe.contenders, lineage.eta, strict=True)
    ]
    blocks, first = [], 0
    for chances, count, b2 in recipe.allocation.contests(recipe, lineage, n_contests, iteration):
        step = contests_per_block(recipe, b2)
        for start in range(0, count, step):
            key = iteration, number, first + start
            blocks.append(Block(key, min(step, count - start), b2, chances, contexts))
        first += count
    return blocks


@dataclass(frozen=True)
class Workers:
    """Whatever joblib's settings name: threads, processes or a Dask cluster."""

    recipe: Recipe
    n_jobs: int | None

    def search(
        self, blocks: Sequence[Sequence[Block]], advance: Callable[[int], None]
    ) -> list[Searched]:
        """Search each lineage's blocks. ``advance`` hears of the contests as they are decided."""
        results, searched = self._results(blocks), []
        try:
            for own in blocks:
                winners, n_scored, evidence = [], 0, None
                for block, found in zip(own, islice(results, len(own)), strict=True):
                    winners += found.winners
                    n_scored += found.n_scored
                    evidence = Evidence.total([evidence, found.evidence])
                    advance(block.n_contests)
                searched.append(Searched(self._packed(winners), n_scored, evidence))
        except BaseException as error:
            results.throw(error)  # or the workers would go on for as long as the traceback lives
            raise
        next(results, None)  # lets joblib finish
        return searched

    @contextmanager
    def threads(self, data: Data) -> Iterator[Callable[..., Iterable[Any]]]:
        """Yield a ``map`` for this process's work on the folds, whose models stay here."""
        if not self.recipe.is_batched or data.n_samples < _FEWEST_ROWS_FOR_THREADS:
            yield map
            return
        wanted = effective_n_jobs(Parallel(self.n_jobs, prefer="threads").n_jobs)
        count = min(wanted, cpu_count())  # a cluster's workers are not this machine's
        # It waits, since a fold that ended late would put BLAS back on one thread for good.
        with _on_threads(count, wait=True) as each:
            yield each

    @cached_property
    def _cluster(self) -> Cluster | None:
        backend, _ = get_active_backend()
        if type(backend).__name__ != "DaskDistributedBackend":
            return None
        from rase_core.engine.cluster import Cluster  # Dask is optional

        return Cluster(backend.client, backend.submit_kwargs, is_used=self.n_jobs != 1)

    def _results(self, blocks: Sequence[Sequence[Block]]) -> Generator[Found]:
        if self._cluster:
            yield from self._cluster.search(self.recipe, blocks)
            return
        prefer = "threads" if self.recipe.is_batched else "processes"
        backend, flat = get_active_backend(prefer=prefer)[0], chain.from_iterable(blocks)
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(self.n_jobs, prefer=prefer, return_as=return_as)
        if (
            isinstance(backend, ThreadingBackend)
            and (count := backend.effective_n_jobs(parallel.n_jobs)) > 1
        ):
            # joblib polls its threads every 10 ms, which is as long as a fast round takes.
            with _on_threads(count, wait=False) as each:
                yield from each(partial(search_block, self.recipe), flat)
        else:
            yield from parallel(delayed(search_block)(self.recipe, block) for block in flat)

    def _packed(self, winners: list) -> Winners:
        if not winners:
            names = ", ".join(repr(contender.name) for contender in self.recipe.contenders)
            raise ValueError(
                f"No candidate got a finite score from the criterion "
                f"{name_of(self.recipe.criterion)!r}: every fit of {names} failed, or every "
                "score was NaN. Try a lower max_features, or another learner or criterion."
            )
        learners, subspaces, settings = zip(*winners, strict=True)
        return Winners(np.array(learners), Batch.join(subspaces, settings))


@contextmanager
def _on_threads(count: int, wait: bool) -> Iterator[Callable[..., Iterable[Any]]]:
    """Yield a ``map`` whose threads have the cores to themselves, and start no more on leaving."""
    pool = ThreadPoolExecutor(count)
    try:
        with one_blas_thread():
            yield pool.map if count > 1 else map
    finally:
        pool.shutdown(wait, cancel_futures=True)
