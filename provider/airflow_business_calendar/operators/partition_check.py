"""Checks a window once, without waiting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow_business_calendar.operators.partition_base import BasePartitionOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class PartitionCheckOperator(BasePartitionOperator):
    """Returns the completeness report of a day or a long range, as plain JSON. A gap does not fail it.

    It takes the arguments of :class:`BasePartitionOperator`, and raises ``PartitionCheckError`` if it cannot check.

    >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/")
    >>> audit = PartitionCheckOperator(task_id="audit", feed=logs, start="2026-03-01T00:00Z", end="2026-04-01T00:00Z")
    """

    def execute(self, context: Context) -> dict[str, Any]:
        report = self.check(context)
        self.log.info("%s", report)
        return report.to_json()
