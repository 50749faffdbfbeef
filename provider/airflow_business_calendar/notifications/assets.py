"""What a gate's asset events tell the DAGs that they start."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from airflow.sdk import Asset

from airflow_business_calendar.airflow_internals.names import AssetRef
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.stored.report import window_to_json
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS


def check_partition_keys(partition_keys: object, outlets: Iterable[object] | None) -> None:
    if not isinstance(partition_keys, bool):
        raise ValueError(f"partition_keys is {partition_keys!r}. Give True or False: the keys are the complete days.")
    if partition_keys and not AIRFLOW_V_3_3_PLUS:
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


def _may_be_loaded(day: CompletenessReport, report: CompletenessReport) -> bool:
    return bool(day.expected) and (day.complete or (report.accepted and not day.partial))


def _assets(outlets: Iterable[object] | None) -> list[object]:
    # An alias has no event of its own, and a lineage entity is no asset at all.
    return [outlet for outlet in outlets or () if isinstance(outlet, Asset | AssetRef)]
