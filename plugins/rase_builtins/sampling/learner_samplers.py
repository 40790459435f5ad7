"""How Super RaSE shares the candidates among its learners."""

from rase_core.arrays import Array


def adaptive(prior: Array, zeta: Array | None) -> Array:
    """Draw learners by zeta, the shares of the last round's winners, and at first by the prior."""
    return prior if zeta is None else zeta


def fixed(prior: Array, zeta: Array | None) -> Array:
    """Draw learners by the prior in every round."""
    return prior
