"""Subspace distributions and learner samplers."""
