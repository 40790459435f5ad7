"""The screening examples Ex1 to Ex6 of Tian and Feng (JASA, 2021)."""

import numpy as np

from rase_plugins._random import Seed
from rase_plugins.datasets._simulation import Simulation, checked_generator, draw_autoregressive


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
    rng = checked_generator(n_samples, n_features, random_state, min_features=4)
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
    rng = checked_generator(n_samples, n_features, random_state, min_features=5)
    X = draw_autoregressive(rng, n_samples, n_features, 0.5)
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
    rng = checked_generator(n_samples, n_features, random_state, min_features=22)
    sizes = np.abs(rng.standard_normal(2)) + 4 * np.log(n_samples) / np.sqrt(n_samples)
    b1, b2 = sizes * rng.choice([-1, 1], 2, p=[0.4, 0.6])
    X = draw_autoregressive(rng, n_samples, n_features, 0.8)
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
    rng = checked_generator(n_samples, n_features, random_state, min_features=4)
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
    rng = checked_generator(n_samples, n_features, random_state, min_features=2)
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
    rng = checked_generator(n_samples, n_features, random_state, min_features=5)
    X = rng.standard_normal((n_samples, n_features))
    u = rng.uniform(-np.sqrt(3), np.sqrt(3), (n_samples, 4))
    logits = 5 / np.sqrt(3) * (np.roll(u, 1, axis=1) - u)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # a draw from the softmax
    X[:, :4] = u + np.sqrt(2) * X[:, 4:5] * [-1, 1, -1, 1]
    X[:, 4:] *= np.sqrt(3)
    return Simulation(X, y, np.arange(5))
