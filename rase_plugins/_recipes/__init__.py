"""From an estimator's parameters to the engine's recipe."""
