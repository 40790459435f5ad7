"""Kernel ridge with some free columns, at the penalty with the least held-out squared error."""

from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array, earlier_equals

PENALTIES = np.logspace(-6, 1, 15)  # relative to the trace of the centred kernel
_LARGEST_BLOCK = 64  # a larger group is left out in pieces, which keeps the cost linear in n
_RANK_TOLERANCE = 1e-10


class Ridge(NamedTuple):
    """f(x) = k(x, landmarks) @ dual + free(x) @ slopes + intercept, and each row's held-out f."""

    dual: Array
    intercept: Array
    held_out: Array
    penalty: float
    slopes: Array


def fit_ridge(
    kernel: Array,
    targets: Array,
    weights: Array,
    groups: Array | None,
    free: Array | None = None,
    penalties: Array = PENALTIES,
) -> Ridge:
    """Fit targets of shape (n, outputs), given the kernel of the n rows with the first m of them.

    With m < n this is Nystroem's approximation. The intercept and the standardised columns ``free``
    have no penalty.
    """
    root, ones = np.sqrt(weights)[:, None], np.ones((len(weights), 1))
    design = root * (ones if free is None else np.hstack([ones, free]))
    known, lengths, turn = np.linalg.svd(design, full_matrices=False)
    rank = np.count_nonzero(lengths > _RANK_TOLERANCE**0.5 * lengths[0])
    known = known[:, :rank]
    to_slopes = (turn[:rank].T / lengths[:rank]) @ known.T
    spectrum, basis, to_dual = _decomposed(kernel, known, root)
    centred = _beyond(known, root * targets)
    along = basis.T @ centred
    penalties = penalties * max(spectrum.sum(), _RANK_TOLERANCE)
    kept = spectrum / (spectrum + penalties[:, None])
    residuals = centred - basis @ (kept[:, :, None] * along)
    errors = _left_out(residuals, basis, kept, known, groups)
    # Rounding lets the largest of equally good penalties win, whatever the units are.
    losses = np.einsum("lik,lik->l", errors, errors) / max((centred**2).sum(), np.finfo(float).tiny)
    best = len(losses) - 1 - losses[::-1].round(12).argmin()
    dual = to_dual @ (along / (spectrum + penalties[best])[:, None])
    slopes = to_slopes @ (root * (targets - kernel @ dual))
    return Ridge(dual, slopes[0], targets - errors[best] / root, penalties[best], slopes[1:])


def _beyond(known: Array, values: Array) -> Array:
    return values - known @ (known.T @ values)


def _decomposed(kernel: Array, known: Array, root: Array) -> tuple[Array, ...]:
    """Return the eigenvalues and vectors of the kernel beyond ``known``, and their duals."""
    n_rows, n_landmarks = kernel.shape
    left = _beyond(known, root * kernel)
    if n_rows == n_landmarks:
        spectrum, basis = _positive_part(_beyond(known, root * left.T))
        return spectrum, basis, root * basis
    values, vectors = _positive_part(kernel[:n_landmarks])
    whitening = vectors / np.sqrt(values)
    features = left @ whitening
    spectrum, turn = _positive_part(features.T @ features)
    return spectrum, features @ (turn / np.sqrt(spectrum)), whitening @ (turn * np.sqrt(spectrum))


def _positive_part(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    is_kept = values > _RANK_TOLERANCE * max(values.sum(), 1)
    return values[is_kept], vectors[:, is_kept]


def _left_out(
    residuals: Array, basis: Array, kept: Array, known: Array, groups: Array | None
) -> Array:
    """Return (I - H_gg)^-1 e_g for each penalty and each group g, where H is the hat matrix."""
    if groups is None:
        remaining = 1 - (known**2).sum(axis=1) - kept @ (basis**2).T
        return residuals / np.maximum(remaining, _RANK_TOLERANCE)[:, :, None]
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(earlier_equals(groups[order]) % _LARGEST_BLOCK == 0)
    sizes, errors = np.diff(starts, append=len(order)), np.empty_like(residuals)
    basis = np.hstack([basis, known])
    kept = np.hstack([kept, np.ones((len(kept), known.shape[1]))])
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        block = basis[rows]
        for own, residual, error in zip(kept, residuals, errors, strict=True):
            hat = (block * own) @ block.transpose(0, 2, 1)
            error[rows] = np.linalg.solve(
                (1 + _RANK_TOLERANCE) * np.eye(size) - hat, residual[rows]
            )
    return errors
