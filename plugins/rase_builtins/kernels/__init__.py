"""What the compiled learners and criteria are built from."""
