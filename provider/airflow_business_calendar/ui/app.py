"""The routes. Airflow leaves a plugin's routes open to everyone, so the app as a whole asks for a user."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from airflow_business_calendar.airflow_internals.database import (
    MOST_REPORTS,
    Database,
    GetUserDep,
    ReportRow,
    create_session,
    requires_access_dag,
)
from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, as_date, local_date, start_of_day
from airflow_business_calendar.sensors.completeness import WAITING_XCOM_KEY, XCOM_KEY, PartitionCompletenessSensor
from airflow_business_calendar.timetables.calendar import CalendarTimetable
from airflow_business_calendar.tools.feed_health import RECENT_DAYS, health_of_feeds
from airflow_business_calendar.tools.gate_heat_map import DAYS_SHOWN, heat_maps
from airflow_business_calendar.tools.gate_history import GateTask, StoredReport, read_history
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans.overview import (
    coming_stops,
    explain_day,
    last_of_month,
    month_overview,
    next_runs,
)
from airflow_business_calendar.tools.plans.plan import CalendarPlan, Plan
from airflow_business_calendar.ui.render import render

YEARS = range(1900, 3000)

_REPORT_KEYS = (XCOM_KEY, WAITING_XCOM_KEY)
_NEXT_RUNS = 8
_LONGEST_SILENCE = timedelta(days=100)  # after which a gate that reports nothing is taken to be gone
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: "Log in to Airflow, and open this page again.",
    HTTPStatus.FORBIDDEN: "Airflow does not let you read this. Log in again, or ask an administrator for access.",
}


class StoredDag(NamedTuple):
    is_paused: bool
    has_gate: bool
    plan: Plan | None
    error: str | None
    """Why there is no plan."""


def build_app() -> FastAPI:
    # With a dag_id in the path, this asks about that DAG. Without, it asks whether the user may list DAGs at all.
    app = FastAPI(dependencies=[Depends(requires_access_dag("GET"))], openapi_url=None)
    app.add_exception_handler(HTTPException, _error_page)
    app.get("/feeds")(feeds_page)
    app.get("/dags/{dag_id}")(dag_page)
    return app


def feeds_page(user: GetUserDep) -> HTMLResponse:
    now = datetime.now(UTC)
    with create_session() as session:
        database = Database(session, user, _REPORT_KEYS)
        dag_ids = database.readable_dag_ids()
        with_reports = database.with_readable_reports(dag_ids)
        reports = database.reports(with_reports, now - RECENT_DAYS * DAY)
        is_cut_short = len(reports) == MOST_REPORTS
        quiet_dags = set(with_reports) - {report.dag_id for report in reports}  # such as the monthly ones
        reports += database.last_reports(quiet_dags, now - _LONGEST_SILENCE)
        schedules = {dag_id: each.schedule for dag_id, each in database.timetables(dag_ids, CalendarTimetable).items()}
    history = read_history(_gate_reports(reports), skim=True)
    return render(
        "feeds.html",
        now=now,
        feeds=health_of_feeds(history.outcomes, now),
        unreadable=history.unreadable,
        stops=coming_stops(schedules, now),
        is_cut_short=is_cut_short,
        hidden_dags=len(dag_ids) - len(with_reports),
    )


def dag_page(dag_id: str, user: GetUserDep, month: str | None = None, day: str | None = None) -> HTMLResponse:
    now = datetime.now(UTC)
    chosen_day = _parse_day(day, day, "day", "YYYY-MM-DD, such as 2026-09-22") if day else None
    chosen_month = _parse_day(f"{month}-01", month, "month", "YYYY-MM, such as 2026-09") if month else None
    with create_session() as session:
        database = Database(session, user, _REPORT_KEYS)
        dag = _stored_dag(database, dag_id, now)
        if dag is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"Airflow has no DAG {dag_id!r}. Choose one from its list.")
        today = local_date(now, dag.plan.zone if dag.plan else UTC)
        first_of_month = chosen_month or (chosen_day or today).replace(day=1)
        last_day = min(today, last_of_month(first_of_month))
        may_read_reports = bool(database.with_readable_reports([dag_id]))
        # A gate may begin to wait a little before its day does.
        since = start_of_day(last_day - (DAYS_SHOWN + 2) * DAY, UTC)
        reports = database.reports([dag_id], since) if may_read_reports else []

    if not (dag.has_gate or dag.error or reports or isinstance(dag.plan, CalendarPlan)):
        return render("empty.html", dag_id=dag_id)
    history = read_history(_gate_reports(reports), skim=False)
    schedule, schedule_error = None, dag.error
    try:
        schedule = dag.plan and _schedule(dag_id, dag.plan, first_of_month, chosen_day, now)
    except ValueError as error:
        schedule_error = str(error)
    return render(
        "dag.html",
        now=now,
        dag_id=dag_id,
        dag=dag,
        today=today,
        month=first_of_month,
        chosen_day=chosen_day,
        schedule=schedule,
        schedule_error=schedule_error,
        may_read_reports=may_read_reports,
        last_day=last_day,
        maps=heat_maps(history.outcomes, last_day, now),
        unreadable=history.unreadable,
        is_cut_short=len(reports) == MOST_REPORTS,
    )


def _stored_dag(database: Database, dag_id: str, now: datetime) -> StoredDag | None:
    stored, is_paused, has_gate = database.stored_dag(dag_id), database.is_paused(dag_id), False
    if stored is None:
        return None
    try:
        dag = stored.dag
        has_gate = any(task.task_type == PartitionCompletenessSensor.__name__ for task in dag.tasks)
        return StoredDag(is_paused, has_gate, plan_of(dag, now), None)
    except Exception as error:  # Anybody's timetable is built here, and the gates' reports can still be shown.
        return StoredDag(is_paused, has_gate, None, str(error))


def _gate_reports(rows: Iterable[ReportRow]) -> list[StoredReport]:
    tasks = ((GateTask(row.dag_id, row.task_id, row.run_id, row.map_index, row.state), row) for row in rows)
    return [StoredReport(task, row.stored_at, row.text) for task, row in tasks]


def _schedule(dag_id: str, plan: Plan, month: date, day: date | None, now: datetime) -> dict[str, Any]:
    explanation = why_unknown = None
    try:
        explanation = day and explain_day(plan, day)
    except CalendarRangeError as error:
        why_unknown = str(error)
    return {
        "days": month_overview(plan, month),
        "next_runs": next_runs(plan, now, _NEXT_RUNS),
        "stops": coming_stops({dag_id: plan.schedule} if isinstance(plan, CalendarPlan) else {}, now),
        "explanation": explanation,
        "why_unknown": why_unknown,
    }


def _parse_day(text: str, given: str, name: str, form: str) -> date:
    try:
        day = as_date(text, name)
    except ValueError:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"{given!r} is not a {name}. Write it as {form}.") from None
    if day.year not in YEARS:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The year {day.year} is outside {YEARS[0]} to {YEARS[-1]}.")
    return day


def _error_page(_request: Request, error: Any) -> HTMLResponse:
    status = HTTPStatus(error.status_code)
    return render("error.html", status, title=status.phrase, message=_ADVICE.get(status, error.detail))
