"""What the leading features do: the direction of each, and the pairs that interact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rase_core.arrays import Array
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_core.protocols.storable import Storable
from rase_plugins._evidence.directions import directions
from rase_plugins._evidence.interactions import interactions
from rase_plugins._evidence.pilot import pilot_model

N_DESCRIBED = 200
_MOST_ROWS = 5000
_N_PRODUCTS = 30
_MOST_TERMS = 30


@dataclass(eq=False)
class Effects(Storable):
    """The ``directions`` of some ``features``; and ``pairs`` with their strengths and p-values."""

    features: Array
    directions: list[str | None]
    pairs: Array
    strengths: Array
    p_values: Array

    @property
    def found(self) -> Effects:
        """These effects, as `PendingEffects.found` gives them."""
        return self

    def check(self) -> None:
        """Refuse fields of different lengths."""
        self.require_indices("features", range(2**31), len(self.directions))
        count = len(self.require_indices("pairs", range(2**31), None, 2))
        self.require_array("strengths", count)
        self.require_array("p_values", count)

    def direction_of_each(self, twin: Array) -> Array:
        """Return a direction, or None, for every column. A copy has that of its first."""
        known = np.full(len(twin) + 1, None)
        known[self.features] = self.directions
        return known[twin]


class PendingEffects:
    """The leading columns, kept until someone asks what they do, which takes as long as a fast fit.

    A copy, a pickle or a saved model gets the `Effects` instead, and so holds none of these rows.
    ``plain`` is the outcome's usual linear model.
    """

    def __init__(
        self, data: Data, leaders: Array, winners: Sequence[Array], plain: Learner | None
    ) -> None:
        rows, self._features = data.first(_MOST_ROWS), np.sort(leaders)
        self._data = rows.narrowed(self._features)
        self._twin, self._n_rivals = data.twin, len(data.distinct_features)
        self._winners, self._plain = winners, plain

    @cached_property
    def found(self) -> Effects:
        """The effects."""
        features, every = self._features, np.arange(len(self._features))
        position = np.full(len(self._twin) + 1, -1)
        position[features] = every
        winners = [position[self._twin[winner]] for winner in self._winners]
        model = pilot_model(self._data, every, winners, self._plain, _N_PRODUCTS, _MOST_TERMS)
        pairs, strengths, p_values = interactions(model, self._plain, self._n_rivals)
        return Effects(features, directions(model, pairs), features[pairs], strengths, p_values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Effects, tuple(vars(self.found).values())
