"""Checks a window once, without waiting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow_business_calendar.operators.partition_base import BasePartitionOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class PartitionCheckOperator(BasePartitionOperator):
    """Returns the completeness report of a day or a long range, as plain JSON. A gap does not fail it.

    It raises ``PartitionCheckError`` if it cannot check. :class:`BasePartitionOperator` describes its arguments:

    - the source, as ``feed``;
    - or an hourly source in S3, as ``key_pattern``, ``bucket_name``, ``marker_pattern``, ``timezone``,
      ``key_timezone``, ``hour_label``, ``arrival_delay``, ``buffer``, ``settle``, ``min_bytes``, ``optional_hours``,
      ``allow_missing``, ``expected_on``, ``rules`` and ``base_day``, reached with ``aws_conn_id``, ``region_name``,
      ``verify``, ``botocore_config`` and ``requester_pays``;
    - the window, as ``day``, or ``start`` and ``end``. Left out, it follows from the run, as a gate's does.

    >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/")
    >>> audit = PartitionCheckOperator(task_id="audit", feed=logs, start="2026-03-01T00:00Z", end="2026-04-01T00:00Z")
    """

    def execute(self, context: Context) -> dict[str, Any]:
        report = self.check(context)
        self.log.info("%s", report)
        return report.to_json()
