"""The search: blocks make a round, and rounds make the loop."""
