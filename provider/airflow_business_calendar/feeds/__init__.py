"""Feeds: which partitions are expected, which of them a store holds, and the wait for the rest.

- The door: a ``feed`` and its ``options``. ``hourly`` makes one from the keyword form.
- Its inner form, the ``spec``: what is expected, in ``periods`` of a ``window``; a source, which is ``files``, or
  a ``table`` with its ``sql``; and the ``checks`` that each ``partition`` has to pass, one of which needs its
  ``usual_volume``.
- Which key is whose: ``pattern``, which reads wildcards with ``matching``. ``hints`` looks for a wrong pattern.
  A ``manifest`` lists its own files, and ``undated`` ones go by their time.
- One ``poll`` gives a ``report``, in the ``wording`` of the feed's units, or one of the ``errors``.
- Many polls: the ``wait``.
"""

from airflow_business_calendar.feeds.checks import Reason
from airflow_business_calendar.feeds.errors import PartitionCheckError
from airflow_business_calendar.feeds.feed import Feed
from airflow_business_calendar.feeds.hourly import check_partitions, hourly_feed
from airflow_business_calendar.feeds.manifest import Manifest
from airflow_business_calendar.feeds.partition import Partition, PartitionStats, PartitionStatus
from airflow_business_calendar.feeds.poll import check_window
from airflow_business_calendar.feeds.report import CompletenessReport
from airflow_business_calendar.feeds.spec import spec_of
from airflow_business_calendar.feeds.table import Table
from airflow_business_calendar.feeds.window import given_window

__all__ = [
    "CompletenessReport",
    "Feed",
    "Manifest",
    "Partition",
    "PartitionCheckError",
    "PartitionStats",
    "PartitionStatus",
    "Reason",
    "Table",
    "check_partitions",
    "check_window",
    "given_window",
    "hourly_feed",
    "spec_of",
]
