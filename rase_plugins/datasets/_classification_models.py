"""The classification models M1 to M4 of Tian and Feng (JMLR, 2021)."""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded

from rase_core.arrays import Array
from rase_plugins._random import Seed
from rase_plugins.datasets._simulation import Simulation, checked_generator, draw_autoregressive

# The upper triangle of what class 1 adds to the precision matrix in M3, by zero-based position.
_QDA_PRECISION_CHANGE = {
    (9, 9): -0.3758,
    (9, 29): 0.0616,
    (9, 49): 0.2037,
    (29, 29): -0.5482,
    (29, 49): 0.0286,
    (49, 49): -0.4614,
}


def make_sparse_lda(
    n_samples: int = 200, *, n_features: int = 400, random_state: Seed = None
) -> Simulation:
    """Draw model M1: two Gaussian classes that differ along three features.

    ``x | y ~ N(y * 0.556 * Sigma b, Sigma)``, with ``Sigma = AR(0.5)`` and
    ``b = (3, 1.5, 0, 0, 2, 0, ...)``.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=400
        The number of columns, at least 5.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0, 1 and 4.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=5)
    return _draw_lda(rng, n_samples, n_features, 0.556 * np.array([3, 1.5, 0, 0, 2]))


def make_decaying_lda(
    n_samples: int = 200, *, n_features: int = 400, random_state: Seed = None
) -> Simulation:
    """Draw model M1': two Gaussian classes with fifty signals of fading strength.

    ``x | y ~ N(y * 0.556 * Sigma b, Sigma)``, with ``Sigma = AR(0.5)`` and ``b_j = 0.9 ** j`` up
    to j = 50, then 0.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=400
        The number of columns, at least 50.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 49.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=50)
    return _draw_lda(rng, n_samples, n_features, 0.556 * 0.9 ** np.arange(1, 51))


def make_gamma_classes(
    n_samples: int = 200, *, n_features: int = 400, random_state: Seed = None
) -> Simulation:
    """Draw model M2: two classes of independent gamma features.

    ``x_j | y ~ Gamma(shape, scale)``. In features 1 to 5, class 0 has shapes (2, 1.5, 1.5, 2, 2)
    and scales (1.5, 3, 1, 1, 1), and class 1 has shapes (2.5, 1.5, 1.5, 1, 1) and scales
    (2, 1, 3, 1, 1). The rest have shape 1 and scale 3.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=400
        The number of columns, at least 5.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 4.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=5)
    shapes = np.array([[2, 1.5, 1.5, 2, 2], [2.5, 1.5, 1.5, 1, 1]])
    scales = np.array([[1.5, 3, 1, 1, 1], [2, 1, 3, 1, 1]])
    y = rng.integers(2, size=n_samples)
    X = rng.exponential(3, (n_samples, n_features))
    X[:, :5] = rng.gamma(shapes[y], scales[y])
    return Simulation(X, y, np.arange(5))


def make_sparse_qda(
    n_samples: int = 200, *, n_features: int = 200, random_state: Seed = None
) -> Simulation:
    """Draw model M3: two Gaussian classes that differ in mean and in covariance.

    ``x | 0 ~ N(inv(P1) (0.6, 0.8, 0, ...), inv(P0))`` and ``x | 1 ~ N(0, inv(P1))``. P0 has 1 on
    the diagonal and 0.3 beside it. P1 differs from it among features 10, 30 and 50, as in Fan
    et al. (2015).

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=200
        The number of columns, at least 50.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0, 1, 9, 29 and 49.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=50)
    factors = [_precision_factor(n_features, change) for change in ({}, _QDA_PRECISION_CHANGE)]
    y = rng.integers(2, size=n_samples)
    X = rng.standard_normal((n_samples, n_features))
    for label, factor in enumerate(factors):
        # With precision U'U, the solution of U x = z has the covariance that is wanted.
        X[y == label] = solve_banded((0, len(factor) - 1), factor, X[y == label].T).T
    X[y == 0] += cho_solve_banded((factors[1], False), np.pad([0.6, 0.8], (0, n_features - 2)))
    return Simulation(X, y, np.array([0, 1, 9, 29, 49]))


def make_gaussian_clusters(
    n_samples: int = 200, *, n_features: int = 200, random_state: Seed = None
) -> Simulation:
    """Draw model M4: each class is five tight clusters in five features.

    ``x = centre + N(0, 0.25 I)``. Each call draws ten centres, N(0, I) in features 1 to 5 and zero
    elsewhere, and gives five to each class.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=200
        The number of columns, at least 5.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 4.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=5)
    return _draw_clusters(rng, n_samples, n_features, n_signals=5, variance=0.25)


def make_diffuse_clusters(
    n_samples: int = 200, *, n_features: int = 200, random_state: Seed = None
) -> Simulation:
    """Draw model M4': each class is five wide clusters in thirty features.

    ``x = centre + N(0, 2 I)``. Each call draws ten centres, N(0, I) in features 1 to 30 and zero
    elsewhere, and gives five to each class.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=200
        The number of columns, at least 30.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 29.
    """
    rng = checked_generator(n_samples, n_features, random_state, min_features=30)
    return _draw_clusters(rng, n_samples, n_features, n_signals=30, variance=2)


def _draw_lda(
    rng: np.random.Generator, n_samples: int, n_features: int, direction: Array
) -> Simulation:
    signals = np.flatnonzero(direction)
    shift = sum(direction[j] * 0.5 ** np.abs(np.arange(n_features) - j) for j in signals)
    y = rng.integers(2, size=n_samples)
    X = draw_autoregressive(rng, n_samples, n_features, 0.5)
    X[y == 1] += shift
    return Simulation(X, y, signals)


def _draw_clusters(
    rng: np.random.Generator, n_samples: int, n_features: int, n_signals: int, variance: float
) -> Simulation:
    centres = rng.standard_normal((10, n_signals))
    cluster = rng.integers(10, size=n_samples)
    X = rng.normal(0, np.sqrt(variance), (n_samples, n_features))
    X[:, :n_signals] += centres[cluster]
    return Simulation(X, cluster // 5, np.arange(n_signals))


def _precision_factor(n_features: int, change: dict[tuple[int, int], float]) -> Array:
    """Return the upper Cholesky factor of an M3 precision matrix, in LAPACK's band storage."""
    bandwidth = max((j - i for i, j in change), default=1)
    bands = np.zeros((bandwidth + 1, n_features))
    bands[-1], bands[-2] = 1, 0.3
    for (i, j), value in change.items():
        bands[bandwidth + i - j, j] += value
    return cholesky_banded(bands)
