"""Measures of a design, and of the ideal mixed one."""

from collections.abc import Iterable
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from sklearn.utils import check_array

from rase_core.arrays import Array
from rase_plugins._terms import products
from rase_plugins.designs._planning import check_mixture

type _Terms = Iterable[Iterable[int]] | None


def information_matrix(
    design: ArrayLike,
    *,
    terms: _Terms = None,
    weights: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
) -> Array:
    """Return the extended information matrix ``M = diag(E[v v'], E|wL|^2, E|wR|^2)``.

    Parameters
    ----------
    design : array-like of shape (n_runs, d)
        The runs.
    terms : list of tuple of int, default=None
        The candidates w, as tuples of factor indices. By default, all pairwise products.
    weights : array-like of shape (n_runs,), default=None
        The relative weight of each run. By default they are equal.
    bounds : array-like of shape (2,) or (d, 2), default=None
        The factors' low and high settings, which are coded to -1 and 1.

    Returns
    -------
    ndarray of shape (r + 2, r + 2)
    """
    runs = _code(design, bounds, "design")
    return block_diag(*_information(runs, _split_terms(terms, runs.shape[1]), weights))


def variance_function(
    design: ArrayLike,
    points: ArrayLike,
    *,
    terms: _Terms = None,
    weights: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
) -> Array:
    """Return ``v' inv(E[v v']) v + |wL|^2 / E|wL|^2 + |wR|^2 / E|wR|^2`` at each point.

    Its maximum over the cube is r + 2 for a D-optimal design, and larger for any other.

    Parameters
    ----------
    design : array-like of shape (n_runs, d)
        The runs.
    points : array-like of shape (n_points, d)
        Where to evaluate, in the units of the design.
    terms, weights, bounds
        As in `information_matrix`.

    Returns
    -------
    ndarray of shape (n_points,)
    """
    runs = _code(design, bounds, "design")
    if (width := check_array(points, input_name="points").shape[1]) != runs.shape[1]:
        raise ValueError(f"points has {width} columns, but the design has {runs.shape[1]}.")
    coded = _code(points, bounds, "points")
    sides = _split_terms(terms, runs.shape[1])
    linear, *norms = _information(runs, sides, weights)
    if _is_singular(linear, norms):
        raise ValueError(
            "The design's information matrix is singular: it has too few distinct runs, "
            "or a factor is constant or follows from the others."
        )
    v = _linear_terms(coded)
    variance = np.einsum("ij,ji->i", v, np.linalg.solve(linear, v.T))
    return variance + sum(_squared_norms(coded, s) / n for s, n in zip(sides, norms, strict=True))


def d_efficiency(
    design: ArrayLike,
    *,
    terms: _Terms = None,
    weights: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
) -> float:
    """Return ``(det M / (KL KR)) ** (1 / (r + 2))``, where KL and KR count the halves' terms.

    Parameters
    ----------
    design : array-like of shape (n_runs, d)
        The runs.
    terms, weights, bounds
        As in `information_matrix`.

    Returns
    -------
    float
        1 for a D-optimal design, 0 for a singular one.
    """
    runs = _code(design, bounds, "design")
    sides = _split_terms(terms, runs.shape[1])
    linear, *norms = _information(runs, sides, weights)
    if _is_singular(linear, norms):
        return 0.0
    ratios = [norm / len(side) for norm, side in zip(norms, sides, strict=True)]
    return _geometric_mean(np.append(np.linalg.eigvalsh(linear), ratios))


def mixed_design_efficiency(n_factors: int, uniform_share: float, *, terms: _Terms = None) -> float:
    """Return the D-efficiency of the ideal mixed design, in closed form.

    ``[(1 - gamma (1 - mL)) (1 - gamma (1 - mR)) (1 - 2 gamma / 3) ** d] ** (1 / (r + 2))``,
    where m is the mean square of a half's terms under the uniform design: 1/9 for products of
    two factors, 1/81 for products of four.

    Parameters
    ----------
    n_factors : int
        The number of factors (d).
    uniform_share : float
        The weight of the uniform design (gamma).
    terms : list of tuple of int, default=None
        As in `information_matrix`.

    Returns
    -------
    float
    """
    check_mixture(n_factors, uniform_share)
    mean_squares = [1, *[1 / 3] * n_factors]
    for side in _split_terms(terms, n_factors):
        # The mean of x ** (2 k) over [-1, 1] is 1 / (2 k + 1).
        powers = [[term.count(j) for j in set(term)] for term in products.unpack(side)]
        mean_squares.append(sum(1 / prod(2 * k + 1 for k in ks) for ks in powers) / len(side))
    return _geometric_mean([1 - uniform_share * (1 - m) for m in mean_squares])


def _code(values: ArrayLike, bounds: ArrayLike | None, name: str) -> Array:
    coded = check_array(values, dtype=np.float64, input_name=name)
    if bounds is not None:
        limits = np.asarray(bounds, dtype=np.float64)
        if limits.shape not in ((2,), (coded.shape[1], 2)):
            raise ValueError("bounds must be one (low, high) pair, or one for each factor.")
        low, high = limits.T
        if not (np.isfinite(limits).all() and (low < high).all()):
            raise ValueError("bounds must be finite, with each low below its high.")
        coded = 2 * (coded - low) / (high - low) - 1
    outside = np.flatnonzero((np.abs(coded) > 1 + 1e-6).any(axis=0))
    if len(outside):
        region = "[-1, 1]; give its range in bounds" if bounds is None else "its bounds"
        raise ValueError(f"Factor {outside[0]} of {name} goes outside {region}.")
    return coded


def _split_terms(terms: _Terms, n_factors: int) -> list[Array]:
    if terms is None:
        packed = np.transpose(np.triu_indices(n_factors, 1))
    else:
        packed = products.pack_list(products.check_terms(terms, "terms", n_factors, None))
    return [side for side in products.halves(packed) if len(side)]


def _information(runs: Array, sides: list[Array], weights: ArrayLike | None) -> list[Array]:
    """Return the diagonal blocks of M."""
    shares = np.ones(len(runs)) if weights is None else np.asarray(weights, dtype=np.float64)
    if shares.shape != (len(runs),) or (shares < 0).any() or not 0 < shares.sum() < np.inf:
        raise ValueError(
            "weights must hold a finite number for each run: none negative, not all 0."
        )
    shares = shares / shares.sum()
    v = _linear_terms(runs)
    return [(v.T * shares) @ v, *(shares @ _squared_norms(runs, side) for side in sides)]


def _linear_terms(runs: Array) -> Array:
    return np.column_stack([np.ones(len(runs)), runs])


def _squared_norms(runs: Array, side: Array) -> Array:
    squares = products.as_factors(runs**2)
    total = np.zeros(len(runs))
    for at in products.slabs(len(side), len(runs)):
        total += products.evaluate(squares, side[at]).sum(axis=0)
    return total


def _is_singular(linear: Array, norms: list[Array]) -> bool:
    return bool(np.linalg.matrix_rank(linear, hermitian=True) < len(linear)) or not all(norms)


def _geometric_mean(values: ArrayLike) -> float:
    return float(np.exp(np.mean(np.log(values))))
