"""Experiments that break the assumptions of a plain t-test, each without any interaction."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np


class Scenario(NamedTuple):
    """``draw(rng)`` gives X, y and perhaps groups. Power is measured with ``effect * x0 * x1``."""

    draw: Callable
    effect: float


def uniform(rng, n_rows=200, n_columns=10):
    return rng.uniform(-1, 1, (n_rows, n_columns))


def correlated(rng, rho=0.5, n_rows=200):
    common, own = rng.normal(size=(n_rows, 1)), rng.normal(size=(n_rows, 10))
    return rho**0.5 * common + (1 - rho) ** 0.5 * own


def lognormal(rng, n_rows=200):
    return rng.lognormal(size=(n_rows, 20))


def single_rows(columns, mean=lambda X: X[:, 0], noise=lambda rng, X: rng.normal(size=len(X))):
    def draw(rng):
        X = columns(rng)
        return X, mean(X) + noise(rng, X)

    return draw


def replicated(runs, counts, shared_sd, own_sd):
    def draw(rng):
        X = runs(rng)
        run = np.arange(len(X)).repeat(rng.choice(counts, len(X)))
        noise = rng.normal(0, shared_sd, len(X))[run] + rng.normal(0, own_sd, len(run))
        return X[run], X[run, 0] + noise

    return draw


def factorial(n_factors, levels=(-1.0, 1.0)):
    return lambda rng: np.array(list(product(levels, repeat=n_factors)))


def grouped(n_groups, size, within, slope_sd=0.0):
    """``within`` is the share of each column that varies inside a group."""

    def draw(rng):
        group = np.arange(n_groups).repeat(size)
        X = (1 - within) * uniform(rng, n_groups)[group] + within * uniform(rng, len(group))
        slopes = rng.normal(1, slope_sd, n_groups)[group]
        noise = rng.normal(size=n_groups)[group] + rng.normal(0, 0.5, len(group))
        return X, slopes * X[:, 0] + noise, group

    return draw


def _skewed(rng, X):
    return rng.lognormal(size=len(X))


def _growing(rng, X):
    return X[:, 0] * rng.normal(size=len(X))


_forty = partial(uniform, n_rows=40)
_normal = partial(correlated, rho=0)
_whole_plots = np.arange(10) % 2 == 0

SCENARIOS = {
    "clean, uniform": Scenario(single_rows(uniform), 0.9),
    "clean, normal": Scenario(single_rows(_normal), 0.3),
    "clean, 40 rows": Scenario(single_rows(_forty), 3),
    "40 runs in triplicate, shared sd 1, own 0.2": Scenario(replicated(_forty, [3], 1, 0.2), 3),
    "40 runs in triplicate, shared sd 0.5, own 1": Scenario(replicated(_forty, [3], 0.5, 1), 3),
    "40 runs in triplicate, independent": Scenario(replicated(_forty, [3], 0, 1), 1.5),
    "40 runs, 1 to 8 times, shared sd 1, own 1": Scenario(replicated(_forty, [1, 2, 8], 1, 1), 4),
    "2^5 in triplicate, shared sd 1, own 0.2": Scenario(replicated(factorial(5), [3], 1, 0.2), 1),
    "2^4 in triplicate, shared sd 1, own 0.2": Scenario(replicated(factorial(4), [3], 1, 0.2), 1.5),
    "2^4 in triplicate, shared sd 1, own 1": Scenario(replicated(factorial(4), [3], 1, 1), 1.5),
    "2^3 in triplicate, shared sd 1, own 0.2": Scenario(replicated(factorial(3), [3], 1, 0.2), 3),
    "2^4 in triplicate, independent": Scenario(replicated(factorial(4), [3], 0, 1), 0.7),
    "2^3 in triplicate, independent": Scenario(replicated(factorial(3), [3], 0, 1), 1),
    "2^2 five times, independent": Scenario(replicated(factorial(2), [5], 0, 1), 1),
    "3^3 twice, independent": Scenario(replicated(factorial(3, (-1.0, 0, 1)), [2], 0, 1), 1),
    "groups: 40 runs, 3 nearly equal rows": Scenario(grouped(40, 3, 0.05), 4),
    "groups: 4 blocks of 30": Scenario(grouped(4, 30, 1.0), 0.8),
    "groups: 12 whole plots of 10": Scenario(grouped(12, 10, 1.0 * ~_whole_plots), 1),
    "groups: 40 subjects with own slopes": Scenario(grouped(40, 6, 1.0 * _whole_plots, 1), 3),
    "square, correlation 0.5": Scenario(single_rows(correlated, lambda X: X[:, 0] ** 2), 0.6),
    "weak square, correlation 0.8": Scenario(
        single_rows(partial(correlated, rho=0.8), lambda X: 0.2 * X[:, 0] ** 2), 1.2
    ),
    "ten weak squares, correlation 0.5": Scenario(
        single_rows(correlated, lambda X: 0.1 * np.sum(X**2, axis=1)), 0.6
    ),
    "exp, abs and cos, correlation 0.7": Scenario(
        single_rows(
            partial(correlated, rho=0.7),
            lambda X: np.exp(X[:, 0]) + 2 * np.abs(X[:, 2]) + 2 * np.cos(2 * X[:, 3]),
        ),
        1.2,
    ),
    "logarithm of correlated lognormal columns": Scenario(
        single_rows(lambda rng: np.exp(correlated(rng)), lambda X: 2 * np.log(X[:, 0])), 0.7
    ),
    "lognormal columns and noise": Scenario(single_rows(lognormal, noise=_skewed), 1),
    "lognormal columns and noise, 60 rows": Scenario(
        single_rows(partial(lognormal, n_rows=60), noise=_skewed), 3
    ),
    "Student columns (3 df) and noise (2 df)": Scenario(
        single_rows(
            lambda rng: rng.standard_t(3, (200, 10)), noise=lambda rng, X: rng.standard_t(2, len(X))
        ),
        1,
    ),
    "noise proportional to a normal column": Scenario(single_rows(_normal, noise=_growing), 0.7),
    "noise proportional to a lognormal column": Scenario(single_rows(lognormal, noise=_growing), 2),
    "skewed noise that grows with a column": Scenario(
        single_rows(_normal, noise=lambda rng, X: np.exp(X[:, 0] / 2) * (_skewed(rng, X) - 1.65)),
        1.5,
    ),
}
