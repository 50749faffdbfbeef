"""Feeds: which partitions are expected, which of them a store holds, and the wait for the rest.

- What is expected: ``feed``, with its ``options``, ``periods`` and ``window``. ``hourly`` makes a feed from the keyword
  form, and ``check`` is the home of ``check_partitions``.
- Which key is whose: ``pattern``, which reads wildcards with ``matching``.
- One ``poll``: it takes an ``inventory`` of the store, and runs the ``presence_checks`` on each ``partition``.
  ``usual_volume`` reads the history, and ``hints`` looks for a mistyped pattern.
- What comes of it: a ``report``, in the ``wording`` of the feed's units, or one of the ``errors``.
- Many polls: the ``wait``.
- What is stored: ``formats`` and ``wait_format``.
"""

from airflow_business_calendar.feeds.check import check_partitions
from airflow_business_calendar.feeds.errors import PartitionCheckError
from airflow_business_calendar.feeds.feed import Feed
from airflow_business_calendar.feeds.hints import doubtful_keys, keys_near, padding_hint
from airflow_business_calendar.feeds.hourly import hourly_feed
from airflow_business_calendar.feeds.inventory import PartitionSurvey, survey
from airflow_business_calendar.feeds.partition import Partition, PartitionStats, PartitionStatus, Reason
from airflow_business_calendar.feeds.poll import check_window
from airflow_business_calendar.feeds.report import CompletenessReport
from airflow_business_calendar.feeds.usual_volume import usual_bytes
from airflow_business_calendar.feeds.window import given_window
from airflow_business_calendar.feeds.wording import describe_partitions, describe_values, hour_ranges

__all__ = [
    "CompletenessReport",
    "Feed",
    "Partition",
    "PartitionCheckError",
    "PartitionStats",
    "PartitionStatus",
    "PartitionSurvey",
    "Reason",
    "check_partitions",
    "check_window",
    "describe_partitions",
    "describe_values",
    "doubtful_keys",
    "given_window",
    "hour_ranges",
    "hourly_feed",
    "keys_near",
    "padding_hint",
    "survey",
    "usual_bytes",
]
