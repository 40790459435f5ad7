"""Plans the runs of an experiment."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from rase_core.arrays import Array
from rase_plugins._random import Seed, as_generator
from rase_plugins.designs._corners import choose_corners


def two_level_design(n_runs: int, n_factors: int, *, random_state: Seed = None) -> Array:
    """Return runs on the corners of the cube, with ``mean(v v') = I`` or close to it.

    A multiple of ``2 ** n_factors`` runs gives the full factorial. Most other multiples of four
    give columns of a Hadamard matrix, picked to confound few pairwise products. Both are
    D-optimal. Any other size is the next larger Hadamard design, cut and then improved by
    coordinate exchange.

    Parameters
    ----------
    n_runs : int
        The number of rows, more than ``n_factors``.
    n_factors : int
        The number of columns (d).
    random_state : int, Generator, RandomState or None, default=None
        The seed of the choice of corners and of the order of the runs.

    Returns
    -------
    ndarray of shape (n_runs, n_factors)
        Entries of -1 and 1.
    """
    return mixed_design(n_runs, n_factors, 0, random_state=random_state)


def mixed_design(
    n_runs: int, n_factors: int, uniform_share: float, *, random_state: Seed = None
) -> Array:
    """Return runs from ``(1 - gamma) * two-level + gamma * uniform``.

    The uniform runs, a Latin hypercube, show curvature, which corners cannot.

    Parameters
    ----------
    n_runs : int
        The number of rows, more than ``n_factors``.
    n_factors : int
        The number of columns (d).
    uniform_share : float
        The share of the runs that lie inside the cube (gamma), rounded to whole runs.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the runs and of their order.

    Returns
    -------
    ndarray of shape (n_runs, n_factors)
        Entries in [-1, 1].
    """
    check_mixture(n_factors, uniform_share)
    check_scalar(n_runs, "n_runs", Integral)
    if n_runs <= n_factors:
        raise ValueError(
            f"An intercept and {n_factors} factors take at least {n_factors + 1} runs, "
            f"got n_runs={n_runs}."
        )
    rng = as_generator(random_state)
    n_inside = round(uniform_share * n_runs)
    corners = choose_corners(int(n_runs - n_inside), int(n_factors), rng)
    strata = rng.random((n_inside, n_factors)).argsort(axis=0)
    inside = 2 * (strata + rng.random(strata.shape)) / n_inside - 1
    return rng.permutation(np.vstack([corners, inside]))


def check_mixture(n_factors: int, uniform_share: float) -> None:
    """Refuse a number of factors or a share that no design has."""
    check_scalar(n_factors, "n_factors", Integral, min_val=1)
    if not (isinstance(uniform_share, Real) and 0 <= float(uniform_share) <= 1):
        raise ValueError(f"uniform_share must be a number from 0 to 1, got {uniform_share!r}.")
