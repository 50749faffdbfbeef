"""Checks a window once, without waiting."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.operators.partition_base import BasePartitionOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class PartitionCheckOperator(BasePartitionOperator):
    """Returns the completeness report of a day or a long range, as plain JSON. A gap does not fail it.

    It takes the arguments of :class:`BasePartitionOperator`, and raises ``PartitionCheckError`` if it cannot check.
    """

    def execute(self, context: Context) -> dict[str, Any]:
        report = self._check_once(context, datetime.now(UTC))
        self.log.info("%s", report)
        return report.to_json()
