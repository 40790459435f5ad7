"""Searches blocks on the Dask cluster that ``joblib.parallel_config`` names.

joblib's own Dask backend would send X again in every round, to a single worker, and the fit
would not outlive that worker.
"""

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from distributed import get_worker

from rase_core.engine.block import Block, Found, search_block
from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_core.protocols.distribution import Context

# The large parts of the data, which all its row subsets share.
_SHARED = (
    "columns",
    "center",
    "scale",
    "twin",
    "stored_at",
    "given",
    "feature_names",
    "validation",
    "layout",
    "prepared",
    "_store_memo",
)
_TASKS_PER_THREAD = 8  # enough to even out the load, and few enough to hide Dask's overhead
_MOST_RESENDS = 3


@dataclass(frozen=True)
class _Round:
    """What a worker needs once a round: the recipe, and each lineage's contexts less X."""

    recipe: Recipe
    contexts: list[list[Context]]


class Cluster:
    """One fit's use of a cluster. The workers hold its data for as long as this object lives."""

    def __init__(self, client: Any, submit_options: dict[str, Any], is_used: bool) -> None:
        self._client = client
        self._submit = partial(client.submit, **submit_options | {"pure": False})
        # A fit that is itself a task, as in a grid search, has its share of the cluster already.
        self._is_used = is_used and not _is_in_task()
        self._data: Any = None

    def search(self, recipe: Recipe, blocks: Sequence[Sequence[Block]]) -> Generator[Found]:
        """Yield the result of each lineage's blocks, in order."""
        if not self._is_used:
            yield from (search_block(recipe, block) for own in blocks for block in own)
            return
        data = blocks[0][0].contexts[0].data
        this_round = _Round(recipe, [_without_shared(own[0].contexts) for own in blocks])
        left = [(at, b._replace(contexts=())) for at, own in enumerate(blocks) for b in own]
        for resends in range(_MOST_RESENDS + 1):
            futures = []
            try:
                futures = self._start(data, this_round, left)
                for future in futures:
                    found = future.result()
                    left = left[len(found) :]
                    yield from found
                return
            except CancelledError:
                # Dask reruns a dead worker's tasks, but cancels them if the last copy of X is gone.
                if resends == _MOST_RESENDS:
                    raise
                self._data = None
            finally:
                for future in futures:
                    future.release()

    def _start(self, data: Data, this_round: _Round, blocks: list[tuple[int, Block]]) -> list[Any]:
        if self._data is None:
            (self._data,) = self._client.scatter([data], broadcast=True, hash=False)
        # Dask would take apart tuples and dataclasses that it met as arguments.
        sent_round = self._submit(partial(_hold, this_round))
        n_tasks = _TASKS_PER_THREAD * max(sum(self._client.nthreads().values()), 1)
        step = -(-len(blocks) // n_tasks)
        return [
            self._submit(partial(_search_blocks, blocks[at : at + step]), self._data, sent_round)
            for at in range(0, len(blocks), step)
        ]


def _is_in_task() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


def _without_shared(contexts: Sequence[Context]) -> list[Context]:
    blanks: dict[str, Any] = dict.fromkeys(_SHARED)
    rows = replace(contexts[0].data, **blanks)
    return [replace(context, data=rows) for context in contexts]


def _hold(this_round: _Round) -> _Round:
    return this_round


def _search_blocks(blocks: list[tuple[int, Block]], data: Data, this_round: _Round) -> list[Found]:
    shared = {name: getattr(data, name) for name in _SHARED}
    found = []
    for lineage, block in blocks:
        rows = replace(this_round.contexts[lineage][0].data, **shared)
        contexts = [replace(context, data=rows) for context in this_round.contexts[lineage]]
        found.append(search_block(this_round.recipe, block._replace(contexts=contexts)))
    return found
