"""The simulation models of the RaSE papers, each returned with its true signals.

M1 to M4 are the classification models of Tian and Feng (JMLR, 2021), and Ex1 to Ex6 the screening
examples of Tian and Feng (JASA, 2021). Formulas count features from 1, as the papers do;
``signals`` counts from 0. AR(r) is the covariance ``r ** abs(i - j)``. Classes are equally likely.

Rows are independent, and some models draw their own parameters, so draw training and test rows in
one call and split them. Time and memory are linear in the number of features.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded
from scipy.signal import lfilter
from sklearn.utils import check_scalar

from rase_core.arrays import Array
from rase_plugins._random import Seed, as_generator

__all__ = [
    "Simulation",
    "make_decaying_lda",
    "make_diffuse_clusters",
    "make_gamma_classes",
    "make_gaussian_clusters",
    "make_gaussian_xor",
    "make_hidden_linear_signal",
    "make_hidden_multinomial",
    "make_interactions",
    "make_nonlinear_interactions",
    "make_shifted_heavy_tails",
    "make_sparse_lda",
    "make_sparse_qda",
]

# The upper triangle of what class 1 adds to the precision matrix in M3, by zero-based position.
_QDA_PRECISION_CHANGE = {
    (9, 9): -0.3758,
    (9, 29): 0.0616,
    (9, 49): 0.2037,
    (29, 29): -0.5482,
    (29, 49): 0.0286,
    (49, 49): -0.4614,
}


class Simulation(NamedTuple):
    """A sample from a simulation model.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        Integer classes from 0, or a real response.
    signals : ndarray of int
        The zero-based, sorted columns that the model makes relevant to y.
    """

    X: Array
    y: Array
    signals: Array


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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=5)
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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=50)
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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=5)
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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=50)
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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=5)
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
    rng = _checked_generator(n_samples, n_features, random_state, min_features=30)
    return _draw_clusters(rng, n_samples, n_features, n_signals=30, variance=2)


def make_hidden_linear_signal(
    n_samples: int = 100, *, n_features: int = 1000, random_state: Seed = None
) -> Simulation:
    """Draw example Ex1: a linear response that is uncorrelated with one of its signals.

    ``y = 5 (x1 + x2 + x3) - 15 sqrt(0.5) x4 + N(0, 1)``. Features are standard normal with
    correlation 0.5, or sqrt(0.5) with x4, which makes x4 uncorrelated with y.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=1000
        The number of columns, at least 4.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 3.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=4)
    X = rng.standard_normal((n_samples, n_features))
    common = X[:, 3].copy()
    X += common[:, None]
    X *= np.sqrt(0.5)
    X[:, 3] = common
    y = X[:, :4] @ [5, 5, 5, -15 * np.sqrt(0.5)] + rng.standard_normal(n_samples)
    return Simulation(X, y, np.arange(4))


def make_shifted_heavy_tails(
    n_samples: int = 200,
    *,
    n_features: int = 2000,
    shift_noise: bool = True,
    random_state: Seed = None,
) -> Simulation:
    """Draw example Ex2: a response with heavy-tailed noise, seen through shifted features.

    ``y = 0.5 (u1 + ... + u5 + t)`` and ``x = u + z``, where ``u ~ N(0, AR(0.5))``, t is Student's
    with two degrees of freedom, and z is 3 or -3 for the whole row.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=2000
        The number of columns, at least 5.
    shift_noise : bool, default=True
        The paper's text shifts every column. False shifts only the signals, as RaSEn does.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 4.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=5)
    X = _draw_autoregressive(rng, n_samples, n_features, 0.5)
    y = 0.5 * (X[:, :5].sum(axis=1) + rng.standard_t(2, n_samples))
    X[:, : None if shift_noise else 5] += rng.choice([-3, 3], (n_samples, 1))
    return Simulation(X, y, np.arange(5))


def make_interactions(
    n_samples: int = 200, *, n_features: int = 2000, random_state: Seed = None
) -> Simulation:
    """Draw example Ex3: a response made of two interactions among correlated features.

    ``y = 2 b1 x1 x2 + 3 b2 [x12 < 0] x22 + N(0, 1)``, with ``x ~ N(0, AR(0.8))``. Each call draws
    each b as ``abs(N(0, 1)) + 4 log(n) / sqrt(n)``, negated with probability 0.4, where n is
    ``n_samples``.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=2000
        The number of columns, at least 22.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0, 1, 11 and 21.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=22)
    sizes = np.abs(rng.standard_normal(2)) + 4 * np.log(n_samples) / np.sqrt(n_samples)
    b1, b2 = sizes * rng.choice([-1, 1], 2, p=[0.4, 0.6])
    X = _draw_autoregressive(rng, n_samples, n_features, 0.8)
    mean = 2 * b1 * X[:, 0] * X[:, 1] + 3 * b2 * (X[:, 11] < 0) * X[:, 21]
    return Simulation(X, mean + rng.standard_normal(n_samples), np.array([0, 1, 11, 21]))


def make_nonlinear_interactions(
    n_samples: int = 300, *, n_features: int = 1000, random_state: Seed = None
) -> Simulation:
    """Draw example Ex4: a response with nonlinear interactions of up to four features.

    ``y = 3 sqrt|x1| + 2 sqrt|x1| x2^2 + 4 sin(x1) sin(x2) sin(x3)^2
    + 12 sin(x1) |x2| sin(x3) x4^2 + N(0, 0.25)``, with ``x ~ N(0, I)``.

    Parameters
    ----------
    n_samples : int, default=300
        The number of rows.
    n_features : int, default=1000
        The number of columns, at least 4.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 3.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=4)
    X = rng.standard_normal((n_samples, n_features))
    x1, x2, x3, x4 = X[:, :4].T
    mean = (
        np.sqrt(np.abs(x1)) * (3 + 2 * x2**2)
        + 4 * np.sin(x1) * np.sin(x2) * np.sin(x3) ** 2
        + 12 * np.sin(x1) * np.abs(x2) * np.sin(x3) * x4**2
    )
    return Simulation(X, mean + 0.5 * rng.standard_normal(n_samples), np.arange(4))


def make_gaussian_xor(
    n_samples: int = 200, *, n_features: int = 2000, random_state: Seed = None
) -> Simulation:
    """Draw example Ex5: two classes that no single feature tells apart.

    ``x | 0 ~ N(s (2, 2, 0, ...), I)`` and ``x | 1 ~ N(s (2, -2, 0, ...), I)``, where s is 1 or -1.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=2000
        The number of columns, at least 2.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 and 1.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=2)
    y = rng.integers(2, size=n_samples)
    X = rng.standard_normal((n_samples, n_features))
    X[:, :2] += np.array([[2, 2], [2, -2]])[y] * rng.choice([-1, 1], (n_samples, 1))
    return Simulation(X, y, np.arange(2))


def make_hidden_multinomial(
    n_samples: int = 200, *, n_features: int = 2000, random_state: Seed = None
) -> Simulation:
    """Draw example Ex6: four classes, with one signal that is independent of the class.

    The logits are ``5 / sqrt(3) * (u4 - u1, u1 - u2, u2 - u3, u3 - u4)``, with u1 to u4 uniform on
    ``[-sqrt(3), sqrt(3)]`` and the other u standard normal. x1 and x3 are ``u - sqrt(2) u5``, x2
    and x4 are ``u + sqrt(2) u5``, and the rest are ``sqrt(3) u``.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=2000
        The number of columns, at least 5.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    Simulation
        ``(X, y, signals)``, with signals 0 to 4.
    """
    rng = _checked_generator(n_samples, n_features, random_state, min_features=5)
    X = rng.standard_normal((n_samples, n_features))
    u = rng.uniform(-np.sqrt(3), np.sqrt(3), (n_samples, 4))
    logits = 5 / np.sqrt(3) * (np.roll(u, 1, axis=1) - u)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # a draw from the softmax
    X[:, :4] = u + np.sqrt(2) * X[:, 4:5] * [-1, 1, -1, 1]
    X[:, 4:] *= np.sqrt(3)
    return Simulation(X, y, np.arange(5))


def _checked_generator(
    n_samples: int, n_features: int, random_state: Seed, min_features: int
) -> np.random.Generator:
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=min_features)
    return as_generator(random_state)


def _draw_autoregressive(
    rng: np.random.Generator, n_samples: int, n_features: int, correlation: float
) -> Array:
    innovations = rng.standard_normal((n_samples, n_features))
    innovations[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], innovations, axis=1)


def _draw_lda(
    rng: np.random.Generator, n_samples: int, n_features: int, direction: Array
) -> Simulation:
    signals = np.flatnonzero(direction)
    shift = sum(direction[j] * 0.5 ** np.abs(np.arange(n_features) - j) for j in signals)
    y = rng.integers(2, size=n_samples)
    X = _draw_autoregressive(rng, n_samples, n_features, 0.5)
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
