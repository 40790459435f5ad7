"""Registering plugins, and finding them by name."""
