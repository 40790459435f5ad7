"""A simulated cohort with a time to an event."""

import numpy as np

from rase_plugins._random import Seed
from rase_plugins.datasets._screening_examples import make_hidden_linear_signal
from rase_plugins.datasets._simulation import Simulation, checked_generator


def make_hidden_hazard(
    n_samples: int = 200,
    *,
    n_features: int = 2000,
    strength: float = 5.0,
    random_state: Seed = None,
) -> Simulation:
    """Draw a Cox model whose log hazard is uncorrelated with one of its signals.

    The hazard is ``exp(strength (x1 + x2 + x3 - 3 sqrt(0.5) x4))``, with the features of Ex1.
    Censoring is exponential with mean 4, which censors a quarter to two fifths of the rows.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=2000
        The number of columns, at least 4.
    strength : float, default=5.0
        The size of the coefficients, which by default are those of Ex1.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 3. y has the fields ``event`` and ``time``.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=4)
    X, _, signals = make_hidden_linear_signal(n_samples, n_features=n_features, random_state=rng)
    times = rng.exponential(np.exp(-strength * X[:, :4] @ [1, 1, 1, -3 * np.sqrt(0.5)]))
    ends = rng.exponential(4, n_samples)
    y = np.empty(n_samples, [("event", bool), ("time", float)])
    y["event"], y["time"] = times <= ends, np.minimum(times, ends)
    return Simulation(X, y, signals)
