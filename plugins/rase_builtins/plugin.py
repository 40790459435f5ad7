"""The hook implementations that name the bundled objects."""
