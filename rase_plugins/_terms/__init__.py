"""The parts of random-projection term selection."""
