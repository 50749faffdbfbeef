"""Airflow triggers."""

from datetime import timedelta

SHORTEST_ABSENCE = timedelta(seconds=20)
"""A task that is queued again before the executor has reported its leaving is failed for a "state mismatch"."""
