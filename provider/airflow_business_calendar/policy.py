"""A cluster policy."""
