"""Moved to ``stored.report``."""

from airflow_business_calendar.stored.report import window_from_json, window_to_json

__all__ = ["window_from_json", "window_to_json"]
