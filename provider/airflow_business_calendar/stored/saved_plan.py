"""What ``diff`` reads of the JSON that ``plan`` saves. That also has fields for people, such as a run's local time."""

from __future__ import annotations

from datetime import date
from typing import Any

from msgspec import Struct, field

from airflow_business_calendar.stored.codec import Format, Instant, Json


def _to_version_2(plan: Json) -> Json:
    """Version 1 has no branches, and two flags that both follow from Airflow's release."""
    dags = [dag | {"branch_days": [], "from_airflow_3_2": dag["resumes_from_existing_run"]} for dag in plan["dags"]]
    return plan | {"dags": dags}


SAVED_PLAN = Format("saved plan", upgrades=(_to_version_2,))


class StoredInterval(Struct):
    start: Instant
    end: Instant


class StoredDays(Struct):
    start: date
    end: date


class StoredRun(Struct):
    day: date
    business_date: date
    utc: Instant
    logical_date: Instant
    interval: StoredInterval | None
    window: StoredInterval
    rule: str | None
    period: StoredDays | None
    why_moved: str | None
    assumed: bool = False


class StoredUnknownDays(Struct):
    first: date = field(name="from")
    last: date = field(name="to")
    cause: str


class StoredDagPlan(Struct):
    dag_id: str
    schedule: str
    timezone: str
    caveat: str | None
    start_date: Instant | None
    end_date: Instant | None
    catchup: bool
    depends_on_past: bool
    has_gate: bool
    from_airflow_3_2: bool
    timetable: dict[str, Any] | None
    unknown: list[StoredUnknownDays]
    earlier_unknown: list[StoredUnknownDays]
    earlier_runs: list[StoredRun]
    runs: list[StoredRun]
    branch_days: list[tuple[str, date, StoredDays]]
    crons: tuple[str, ...] = ()


class StoredPlan(Struct):
    first: date = field(name="from")
    last: date = field(name="to")
    libraries: dict[str, str]
    errors: list[dict[str, str]]
    dags: list[StoredDagPlan]
