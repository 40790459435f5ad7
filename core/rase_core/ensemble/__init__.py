"""From the winners to one prediction."""
