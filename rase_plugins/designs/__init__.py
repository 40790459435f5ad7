"""Experiment designs for random-projection term selection, and measures of any design.

A design has a row for each run and a column for each of d factors, coded to [-1, 1]. The model
holds ``v = (1, x1, ..., xd)``, so r = d + 1. The candidate terms w are split into a left half wL,
which takes the odd one, and a right half wR. An empty half is left out, and with it one of the
r + 2 dimensions in the formulas. After Skubalska-Rafajłowicz and Rafajłowicz (2012).
"""

from rase_plugins.designs._planning import mixed_design, two_level_design
from rase_plugins.designs._rating import (
    d_efficiency,
    information_matrix,
    mixed_design_efficiency,
    variance_function,
)

__all__ = [
    "d_efficiency",
    "information_matrix",
    "mixed_design",
    "mixed_design_efficiency",
    "two_level_design",
    "variance_function",
]
