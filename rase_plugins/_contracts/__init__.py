"""The rules behind `rase_plugins.testing`."""
