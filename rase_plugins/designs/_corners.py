"""Chooses corners of the cube so that the intercept and the factors are orthogonal, or nearly."""

from itertools import count
from math import isqrt

import numpy as np

from rase_core.arrays import Array

_MAX_TRIES = 400
_TRIES_BUDGET = 2 * 10**8  # multiplications spent on comparing choices of columns


def choose_corners(n_runs: int, n_factors: int, rng: np.random.Generator) -> Array:
    """Return ``n_runs`` rows of -1 and 1, in no particular order."""
    if n_runs % 2**n_factors == 0:
        return 2.0 * (np.arange(n_runs)[:, None] >> np.arange(n_factors) & 1) - 1
    order = next(size for size in count(max(n_runs, n_factors + 1)) if _has_hadamard(size))
    tries = min(_MAX_TRIES, _TRIES_BUDGET // (n_runs**2 * (n_factors + 10)))
    options = (
        _draw_orthogonal(order, n_runs, n_factors, rng, unpaired=attempt % 2 == 0)
        for attempt in range(max(tries, 1))
    )
    design = min(options, key=_aberration) if tries > 1 else next(options)
    # Random signs keep any one corner from being in every design.
    design *= rng.choice([-1, 1], n_factors)
    return design if order == n_runs else _exchange(design)


def _is_prime(number: int) -> bool:
    return number > 1 and all(number % divisor for divisor in range(2, isqrt(number) + 1))


def _has_hadamard(order: int) -> bool:
    if order % 4:
        return order == 2
    if _is_prime(order - 1):
        return True
    if order % 8 == 0:
        return _has_hadamard(order // 2)
    size = order // 2 - 1
    return _is_prime(size) or (isqrt(size) ** 2 == size and _is_prime(isqrt(size)))


def _hadamard_columns(order: int, columns: Array) -> Array:
    """Return columns of a Hadamard matrix, by Paley's two constructions or by doubling."""
    rows = np.arange(order)[:, None]
    if _is_prime(order - 1):
        return _conference_columns(order - 1, columns) + (rows == columns)
    signs = 1 - 2 * (rows & columns & 1)
    if order == 2:
        return signs
    if order % 8 == 4:
        conference = _conference_columns(order // 2 - 1, columns // 2).repeat(2, axis=0)
        return np.where(conference == 0, 1 - 2 * ((rows | columns) & 1), conference * signs)
    return _hadamard_columns(order // 2, columns // 2).repeat(2, axis=0) * signs


def _conference_columns(size: int, columns: Array) -> Array:
    """Border the quadratic character of i - j in the field of a prime, or squared prime, size."""
    prime = size if _is_prime(size) else isqrt(size)
    legendre = np.full(prime, -1)
    legendre[np.arange(prime) ** 2 % prime] = 1
    legendre[0] = 0
    rows = np.arange(size + 1)[:, None]
    low = (rows - columns) % prime
    if prime == size:
        matrix = legendre[low]
    else:
        # An element a + b sqrt(c), with c not a square, has the character of its norm.
        high = (rows // prime - columns // prime) % prime
        matrix = legendre[(low**2 - legendre.argmin() * high**2) % prime]
    matrix[:, columns == 0] = 1 if size % 4 == 1 else -1
    matrix[0] = columns != 0
    return matrix


def _draw_orthogonal(
    order: int, n_runs: int, n_factors: int, rng: np.random.Generator, *, unpaired: bool
) -> Array:
    columns = rng.permutation(order)
    if unpaired:
        # In a doubled matrix, columns 2j and 2j + 1 have the same product for every j.
        firsts = 2 * rng.permutation(order // 2) + rng.integers(2, size=order // 2)
        columns = np.concatenate([firsts, firsts ^ 1])
    matrix = _hadamard_columns(order, columns[: n_factors + 1])[rng.permutation(order)[:n_runs]]
    return (matrix[:, 1:] * matrix[:, :1]).astype(np.float64)


def _aberration(design: Array) -> float:
    """Grow with the squared correlations among the factors and their pairwise products."""
    squares = (1 + design @ design.T) ** 2
    return float(np.vdot(squares, squares))


def _exchange(design: Array) -> Array:
    """Flip single entries for as long as that raises the determinant of V'V."""
    V = np.column_stack([np.ones(len(design)), design])
    ridge = 1e-3 * np.eye(V.shape[1])  # lets a singular start climb
    improved = True
    while improved:
        improved = False
        inverse = np.linalg.inv(V.T @ V + ridge)
        for run in V:
            solved = inverse @ run
            leverage = run @ solved
            shared = leverage - 2 * run * solved
            flipped_leverage = leverage - 4 * run * solved + 4 * inverse.diagonal()
            ratios = (1 + flipped_leverage) * (1 - leverage) + shared**2
            factor = 1 + ratios[1:].argmax()
            if ratios[factor] > 1 + 1e-6:
                old = run.copy()
                run[factor] *= -1
                for sign, row in ((1, run), (-1, old)):
                    solved = inverse @ row
                    inverse -= np.outer(solved, solved) / (sign + row @ solved)
                improved = True
    return V[:, 1:]
