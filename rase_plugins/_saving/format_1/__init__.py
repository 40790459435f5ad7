"""The one migration: it reads a file of format 1, and gives today's objects."""
