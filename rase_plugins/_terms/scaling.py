"""Removes the units from columns, and finds those that add nothing."""

from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.inference import Estimates
from rase_plugins._terms.products import Term, pack_list

_SAME_COLUMN = 1e-6  # root mean square difference between scaled columns


class Scaled(NamedTuple):
    """Columns without their units: ``values = (X - offset) / scale``."""

    values: Array
    offset: Array
    scale: Array


def standardize(X: Array, center: bool = True) -> Scaled:
    """Give each column mean square 1.

    Centred, a column that is constant but for rounding becomes zero.
    """
    # A power of two divides exactly, and keeps sums and squares in range.
    magnitude = np.ldexp(1.0, np.frexp(np.abs(X).max(axis=0))[1] - 1)
    scaled = X / magnitude
    offset = np.zeros(X.shape[1])
    if center:
        constant = np.ptp(scaled, axis=0) <= 4 * np.finfo(float).eps
        offset = scaled.mean(axis=0)
        offset += (scaled - offset).mean(axis=0)
        scaled -= offset
        scaled[:, constant] = 0
    spread = np.sqrt(np.mean(scaled**2, axis=0))
    flat = spread == 0
    spread[flat] = 1
    return Scaled(scaled / spread, offset * magnitude, np.where(flat, 1, spread * magnitude))


def in_units(estimates: Estimates, terms: list[Term], X: Scaled, y: Scaled) -> Estimates:
    """Return the estimates of an intercept and terms in the units of the data."""
    with np.errstate(all="ignore"):
        units = y.scale / np.append(X.scale, 1)[pack_list([(), *terms])].prod(axis=1)
    if not (np.isfinite(units) & (units > 0)).all():
        raise ValueError("The coefficients do not fit in float64 in these units. Rescale X.")
    coef = estimates.coef * units
    coef[0] += y.offset[0]
    return estimates._replace(
        coef=coef,
        standard_errors=estimates.standard_errors * units,
        residual_sd=float(estimates.residual_sd * y.scale[0]),
    )


def distinct_columns(scaled: Array) -> list[int]:
    """Return the columns that vary and are not an earlier column again, up to sign."""
    varying = np.flatnonzero(np.ptp(scaled, axis=0) > 0)
    probe = np.random.default_rng(0).standard_normal(len(scaled))
    # Copies have nearly the same key, so only neighbours in its order need comparing.
    keys = np.abs(probe @ scaled)[varying] / np.linalg.norm(probe) / np.sqrt(len(scaled))
    order = np.argsort(keys)
    runs = np.split(varying[order], np.flatnonzero(np.diff(keys[order]) > _SAME_COLUMN) + 1)
    distinct = []
    for run in map(np.sort, runs):
        while len(run):
            distinct.append(int(run[0]))
            first, run = run[0], run[1:]
            cosines = scaled[:, first] @ scaled[:, run] / len(scaled)
            run = run[2 * (1 - np.abs(cosines)) > _SAME_COLUMN**2]
    return sorted(distinct)
