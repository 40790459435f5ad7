"""Checks of what users pass to ``fit`` and ``predict``."""
