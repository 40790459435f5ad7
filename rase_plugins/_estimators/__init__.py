"""The estimators that run on the engine."""
