"""Loads the days that a gate held back, once their data is there."""
