"""Criteria, and the metrics that they apply to predictions."""
