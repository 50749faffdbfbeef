"""Feeds: which partitions are expected, which of them a store holds, and the wait for the rest.

- ``feed`` is what a user writes, and the ``keyword_form`` is turned into one.
- ``spec`` is a feed's inner form: the expected partitions of its ``periods``, a source, and the ``checks``.
- ``gate_window`` says which time a run checks.
- ``files`` is one source. It lists ``stores`` and matches keys with ``pattern``, or goes by a ``manifest`` or by the
  times of ``undated`` files. ``table`` is the other source.
- One ``poll`` gives a ``report``, and a ``wait`` repeats polls until it can decide.
- The ``ledger`` folds reports and the ``run_history`` into a feed's gaps and owed runs.
"""

from airflow_business_calendar.feeds.checks import Reason
from airflow_business_calendar.feeds.feed import Feed
from airflow_business_calendar.feeds.keyword_form import check_partitions
from airflow_business_calendar.feeds.manifest import Manifest
from airflow_business_calendar.feeds.partition import Partition, PartitionStatus
from airflow_business_calendar.feeds.poll import check_window
from airflow_business_calendar.feeds.report import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.spec import spec_of
from airflow_business_calendar.feeds.table import Table

__all__ = [
    "CompletenessReport",
    "Feed",
    "Manifest",
    "Partition",
    "PartitionCheckError",
    "PartitionStatus",
    "Reason",
    "Table",
    "check_partitions",
    "check_window",
    "spec_of",
]
