"""Turns any ``random_state`` into a NumPy generator."""

import numpy as np

type Seed = int | np.random.Generator | np.random.RandomState | None


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator, which a legacy RandomState only seeds."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)
