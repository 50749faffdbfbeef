"""What a gate publishes besides alerts: its asset events, for the DAGs that they start, and its metrics."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset

from airflow_business_calendar import version_compat
from airflow_business_calendar.airflow_internals.names import AssetRef
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.report import window_to_json
from airflow_business_calendar.validation import as_flag
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS

_MAX_NAME_PART = 90

log = logging.getLogger(__name__)


def check_partition_keys(partition_keys: object, outlets: Iterable[object] | None) -> None:
    if as_flag(partition_keys, "partition_keys") and not AIRFLOW_V_3_3_PLUS:
        raise ValueError("partition_keys=True needs Airflow 3.3. Leave it out, and the event carries the window.")
    if partition_keys and not _assets(outlets):
        raise ValueError("partition_keys=True, but the gate has no asset to key. Add outlets=[Asset(...)].")


def describe_outlets(
    context: Mapping[str, Any], outlets: Iterable[object] | None, report: CompletenessReport, *, partition_keys: bool
) -> None:
    """Put the report's window and result into the event of each outlet. Airflow emits them if the task succeeds."""
    for asset in _assets(outlets):
        event = context["outlet_events"][asset]
        event.extra |= {
            "feed": report.title,
            "window": window_to_json(report.window),
            "complete": report.complete,
            "accepted": report.accepted,
            "missing": report.count("missing"),
        }
        if partition_keys:
            event.add_partitions([day.isoformat() for day, part in report.days.items() if _may_be_loaded(part, report)])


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
        log.warning("Could not send the gate's metrics: %s", safe_text(repr(error)))


def _lateness(report: CompletenessReport, waited: bool) -> timedelta:
    if report.has_gap:
        return report.checked_at - min(it.due_at for it in report.partitions if it.state == "missing")
    return max(report.checked_at - report.deadline, timedelta(0)) if waited else timedelta(0)


def _may_be_loaded(day: CompletenessReport, report: CompletenessReport) -> bool:
    return bool(day.expected) and (day.complete or (report.accepted and not day.partial))


def _assets(outlets: Iterable[object] | None) -> list[object]:
    # An alias has no event of its own, and a lineage entity is no asset at all.
    return [outlet for outlet in outlets or () if isinstance(outlet, Asset | AssetRef)]
