"""Base learners, each beside its kernel."""
