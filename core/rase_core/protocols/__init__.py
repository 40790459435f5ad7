"""What plugins are given, and what they give back."""
