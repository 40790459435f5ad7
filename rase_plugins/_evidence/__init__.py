"""What the data say about the features that a search has nominated."""
