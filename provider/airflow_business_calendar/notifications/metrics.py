"""A gate's figures for Airflow's metrics."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from airflow_business_calendar import version_compat
from airflow_business_calendar.feeds import CompletenessReport

_MAX_NAME_PART = 90

log = logging.getLogger(__name__)


def send_metrics(context: Mapping[str, Any], report: CompletenessReport, *, waited: bool) -> None:
    """Send how many partitions are missing, and how late the data is. It never raises.

    :param waited: Whether the task has polled before. If not, complete data is not known to have been late.
    """
    try:
        ti = context["ti"]
        # Plain StatsD drops tags, so the gate is in the name too.
        gate = ".".join(re.sub(r"[^A-Za-z0-9_-]", "_", part)[:_MAX_NAME_PART] for part in (ti.dag_id, ti.task_id))
        if ti.map_index is not None and ti.map_index >= 0:
            gate += f"_{ti.map_index}"
        tags = {"dag_id": ti.dag_id, "task_id": ti.task_id} | ({"feed": report.feed} if report.feed else {})
        stats = version_compat.Stats
        stats.gauge(f"business_calendar.missing_partitions.{gate}", report.count("missing"), tags=tags)
        stats.gauge(f"business_calendar.seconds_late.{gate}", _lateness(report, waited).total_seconds(), tags=tags)
    except Exception as error:
        log.warning("Could not send the gate's metrics: %r", error)


def _lateness(report: CompletenessReport, waited: bool) -> timedelta:
    if report.has_gap:
        return report.checked_at - min(it.due_at for it in report.partitions if it.state == "missing")
    return max(report.checked_at - report.deadline, timedelta(0)) if waited else timedelta(0)
