"""The bundled subspace distributions and learner samplers."""

from rase_builtins.sampling.evolving import Evolving
from rase_builtins.sampling.hierarchical import Hierarchical
from rase_builtins.sampling.learner_samplers import adaptive, fixed

__all__ = ["Evolving", "Hierarchical", "adaptive", "fixed"]
