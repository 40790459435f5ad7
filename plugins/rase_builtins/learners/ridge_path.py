"""Kernel ridge with a free intercept, at the penalty with the least held-out squared error."""

from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array, earlier_equals

PENALTIES = np.logspace(-6, 1, 15)  # relative to the trace of the centred kernel
_LARGEST_BLOCK = 64  # a larger group is left out in pieces, which keeps the cost linear in n
_RANK_TOLERANCE = 1e-10


class Ridge(NamedTuple):
    """f(x) = k(x, landmarks) @ dual + intercept, and each row's prediction from the other rows."""

    dual: Array
    intercept: Array
    held_out: Array
    penalty: float


def fit_ridge(kernel: Array, targets: Array, weights: Array, groups: Array | None) -> Ridge:
    """Fit targets of shape (n, outputs), given the kernel of the n rows with the first m of them.

    With m < n this is Nystroem's approximation.
    """
    root, share = np.sqrt(weights)[:, None], weights / weights.sum()
    mean_kernel, mean = share @ kernel, share @ targets
    spectrum, basis, to_dual = _decomposed(kernel, mean_kernel, share, root)
    centred = root * (targets - mean)
    along = basis.T @ centred
    penalties = PENALTIES * max(spectrum.sum(), _RANK_TOLERANCE)
    kept = spectrum / (spectrum + penalties[:, None])
    residuals = centred - np.tensordot(basis, kept[:, :, None] * along, (1, 1)).swapaxes(0, 1)
    errors = _left_out(residuals, basis, kept, np.sqrt(share), groups)
    # Rounding lets the largest of equally good penalties win, whatever the units are.
    losses = np.einsum("lik,lik->l", errors, errors) / max((centred**2).sum(), np.finfo(float).tiny)
    best = len(losses) - 1 - losses[::-1].round(12).argmin()
    dual = to_dual @ (along / (spectrum + penalties[best])[:, None])
    return Ridge(dual, mean - mean_kernel @ dual, targets - errors[best] / root, penalties[best])


def _decomposed(kernel: Array, mean: Array, share: Array, root: Array) -> tuple[Array, ...]:
    """Return the centred, weighted kernel's eigenvalues and vectors, and the vectors as duals."""
    n_rows, n_landmarks = kernel.shape
    if n_rows == n_landmarks:
        centred = kernel - mean - (mean - share @ mean)[:, None]
        spectrum, basis = _positive_part(root * centred * root.T)
        return spectrum, basis, root * basis
    values, vectors = _positive_part(kernel[:n_landmarks])
    whitening = vectors / np.sqrt(values)
    features = (root * (kernel - mean)) @ whitening
    spectrum, turn = _positive_part(features.T @ features)
    return spectrum, features @ (turn / np.sqrt(spectrum)), whitening @ (turn * np.sqrt(spectrum))


def _positive_part(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    is_kept = values > _RANK_TOLERANCE * max(values.sum(), 1)
    return values[is_kept], vectors[:, is_kept]


def _left_out(
    residuals: Array, basis: Array, kept: Array, constant: Array, groups: Array | None
) -> Array:
    """Return (I - H_gg)^-1 e_g for each penalty and each group g, where H is the hat matrix."""
    if groups is None:
        remaining = 1 - constant**2 - kept @ (basis**2).T
        return residuals / np.maximum(remaining, _RANK_TOLERANCE)[:, :, None]
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(earlier_equals(groups[order]) % _LARGEST_BLOCK == 0)
    sizes, errors = np.diff(starts, append=len(order)), np.empty_like(residuals)
    basis, kept = np.column_stack([basis, constant]), np.column_stack([kept, np.ones(len(kept))])
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        block = basis[rows]
        for own, residual, error in zip(kept, residuals, errors, strict=True):
            hat = (block * own) @ block.transpose(0, 2, 1)
            error[rows] = np.linalg.solve(
                (1 + _RANK_TOLERANCE) * np.eye(size) - hat, residual[rows]
            )
    return errors
