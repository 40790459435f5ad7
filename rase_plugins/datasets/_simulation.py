"""What every simulation model returns, and the draws that several of them share."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.utils import check_scalar

from rase_core.arrays import Array
from rase_plugins._random import Seed, as_generator


class Simulation(NamedTuple):
    """A sample from a simulation model.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        Integer classes from 0, a real response, or records of an event and a time.
    signals : ndarray of int
        The zero-based, sorted columns that the model makes relevant to y.
    """

    X: Array
    y: Array
    signals: Array


def checked_generator(
    n_samples: int, n_features: int, random_state: Seed, min_features: int
) -> np.random.Generator:
    """Refuse a shape that cannot hold the signals, and return the seed's generator."""
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=min_features)
    return as_generator(random_state)


def draw_autoregressive(
    rng: np.random.Generator, n_samples: int, n_features: int, correlation: float
) -> Array:
    """Return standard normal rows whose covariance is ``correlation ** abs(i - j)``."""
    innovations = rng.standard_normal((n_samples, n_features))
    innovations[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], innovations, axis=1)
