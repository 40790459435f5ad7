"""Observers of fits: MLflow tracking and the progress bar."""
