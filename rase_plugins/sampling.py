"""The bundled subspace distribution and learner samplers."""

from rase_builtins.sampling.hierarchical import Hierarchical
from rase_builtins.sampling.learner_samplers import adaptive, fixed

__all__ = ["Hierarchical", "adaptive", "fixed"]
