"""The pages' routes and templates.

Airflow leaves a plugin's routes open to everyone, so the app as a whole asks for a user.
"""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache, partial
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Body, Cookie, Depends, FastAPI, Header, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException

from airflow_business_calendar import clock, wording
from airflow_business_calendar.airflow_internals.database import (
    AirflowDatabase,
    GetUserDep,
    create_session,
    requires_access_dag,
)
from airflow_business_calendar.alerts import decision, read_incidents
from airflow_business_calendar.alerts.wording import way_to_load
from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.feeds.ledger import GateState, TaskRef
from airflow_business_calendar.monitor.watch import MONITOR_DAG_ID, memory_key, read_memory
from airflow_business_calendar.sensors.completeness import PartitionCompletenessSensor
from airflow_business_calendar.stored.incidents import KEY_PREFIX
from airflow_business_calendar.tools import pages
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans import Plan, overview
from airflow_business_calendar.ui import root_path

_YEARS = range(1900, 3000)
_NEXT_RUNS = 8
_MARGIN = 3 * clock.DAY  # how far from its day a run may start
_TO_SEE_GATES = ("XCOM", "TASK_INSTANCE")
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: "Log in to Airflow, and open this page again.",
    HTTPStatus.FORBIDDEN: "Airflow does not let you do this. Log in again, or ask an administrator for access.",
}
_MINUTE = timedelta(minutes=1)
_MONITOR_KEY = memory_key(MONITOR_DAG_ID)

_quote = lru_cache(maxsize=4096)(partial(quote, safe=""))
_root_path = cache(root_path)


# With a dag_id in the path, this asks about that DAG. Without, it asks whether the user may list DAGs at all.
app = FastAPI(dependencies=[Depends(requires_access_dag("GET"))], openapi_url=None)


def _chosen_zone(business_calendar_zone: Annotated[str, Cookie()] = "UTC") -> str:
    """Airflow keeps the user's zone in the browser, so the pages' script passes it on."""
    with suppress(ValueError):
        return clock.zone_name(unquote(business_calendar_zone))
    return "UTC"


Zone = Annotated[str, Depends(_chosen_zone)]


@app.get("/feeds")
def feeds_page(user: GetUserDep, zone: Zone) -> HTMLResponse:
    now = datetime.now(UTC)
    with create_session() as session:
        database = AirflowDatabase(session, user)
        dags = _dags(database, database.allowed_dags("GET"))
        with_gates = {dag_id: dags[dag_id] for dag_id in database.with_readable(dags, *_TO_SEE_GATES)}
        feeds = _feeds(database, with_gates, now, now - pages.RECENT, now + clock.DAY)
        editable = database.allowed_dags("PUT")
    hidden = len(dags) - len(with_gates)
    return render("feeds.html", now=now, zone=zone, dags=dags, hidden_dags=hidden, editable=editable, **feeds)


@app.post("/mutes/{key}", status_code=HTTPStatus.NO_CONTENT, response_model=None)
def set_mute(
    key: str,
    user: GetUserDep,
    zone: Zone,
    until: Annotated[str, Body()] = "",
    reason: Annotated[str, Body()] = "",
    x_requested_with: Annotated[str, Header()] = "",
) -> None:
    """Mute a feed or, without ``until``, end its mute."""
    # A browser sends this header only for a script of Airflow's own origin, so no other site can forge the request.
    if x_requested_with != "business-calendar":
        raise HTTPException(HTTPStatus.FORBIDDEN)
    now = datetime.now(UTC)
    with create_session() as session:
        database = AirflowDatabase(session, user)
        # The feed's DAGs include those that this user cannot see.
        feeds = _feeds(database, _dags(database), now, now - pages.RECENT, now + clock.DAY)["feeds"]
        dag_ids = {dag_id for feed in feeds if decision.mute_key(feed.ledger.feed) == key for dag_id in feed.dags}
        if not dag_ids or not dag_ids <= database.allowed_dags("PUT"):
            raise HTTPException(HTTPStatus.FORBIDDEN)
        mute = decision.Mute(now, "", user.get_name(), now)
        try:
            if until:
                given = datetime.fromisoformat(until)
                ends_at = clock.to_instant(given, given.tzinfo or clock.get_zone(zone))
                mute = decision.new_mute(ends_at, reason, mute.set_by, now)
        except (ValueError, OverflowError) as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from None
        database.set_variable(key, mute.to_text(), "Set on the Feeds page.")


@app.get("/dags/{dag_id}")
def dag_page(dag_id: str, user: GetUserDep, zone: Zone, month: str = "", day: str = "") -> HTMLResponse:
    now = datetime.now(UTC)
    chosen_day = _parse_day(day, day, "day", "YYYY-MM-DD, such as 2026-09-22") if day else None
    chosen_month = _parse_day(f"{month}-01", month, "month", "YYYY-MM, such as 2026-09") if month else None
    with create_session() as session:
        database = AirflowDatabase(session, user)
        dags, stored = _dags(database, database.allowed_dags("GET")), database.stored_dag(dag_id)
        if stored is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"Airflow has no DAG {dag_id!r}. Choose one from its list.")
        dag = dags.setdefault(dag_id, pages.DagInfo(is_broken=True))
        page: dict[str, Any] = {"plan": None, "has_gate": False, "error": None, "schedule": None}
        try:
            built = stored.dag
            page["has_gate"] = any(task.task_type == PartitionCompletenessSensor.__name__ for task in built.tasks)
            page["plan"] = plan_of(built, now)
        except Exception as error:  # Anybody's timetable is built here, and the gates' reports can still be shown.
            page["error"] = str(error)
        plan = page["plan"]
        today = clock.local_date(now, plan.zone if plan else UTC)
        first = chosen_month or (chosen_day or today).replace(day=1)
        since = clock.start_of_day(first, UTC) - _MARGIN
        until = clock.start_of_day(clock.last_of_month(first), UTC) + _MARGIN
        runs = database.runs(dag_id, since, until) if database.with_readable([dag_id], "RUN") else None
        readable = database.with_readable(dags, *_TO_SEE_GATES)
        sharing = database.sharing_a_source(dag_id, readable) if dag_id in readable else []
        # The heat map of this month reaches back into the last.
        page |= _feeds(
            database, {each: dags[each] for each in sharing}, now, min(since, now - pages.RECENT - _MARGIN), until
        )
    try:
        page["schedule"] = plan and _schedule(plan, first, chosen_day, runs, now)
    except ValueError as error:
        page["error"] = str(error)
    page["feeds"] = [feed for feed in page["feeds"] if dag_id in feed.dags]
    page["latest_runs"] = pages.latest_runs(page["feeds"], (task for task in page["tasks"] if task.dag_id == dag_id))
    page["left_out"]["unreadable"] = [task for task in page["left_out"]["unreadable"] if task.dag_id == dag_id]
    page |= {"dag_id": dag_id, "dag": dag, "may_see_gates": dag_id in readable, "may_see_runs": runs is not None}
    return render("dag.html", now=now, zone=zone, today=today, month=first, chosen_day=chosen_day, **page)


def _dags(database: AirflowDatabase, only: Collection[str] | None = None) -> dict[str, pages.DagInfo]:
    return {dag_id: pages.DagInfo(*row) for dag_id, row in database.dags().items() if only is None or dag_id in only}


def _feeds(
    database: AirflowDatabase, dags: dict[str, pages.DagInfo], now: datetime, since: datetime, until: datetime
) -> Any:
    """What both pages show of the feeds of ``dags``."""
    rows, is_cut_short = database.gate_tasks(dags, since, until)
    tasks = list(map(pages.GateTask._make, rows))
    variables = database.variables(KEY_PREFIX, decision.MUTE_PREFIX, _MONITOR_KEY)
    may_see_monitor = bool(database.with_readable([MONITOR_DAG_ID], "XCOM"))
    incidents, monitor, damage = [], None, []
    try:
        incidents = [incident.ledger_for_pages for incident in read_incidents(variables)]
    except ValueError as error:
        damage.append(str(error))
    try:
        if may_see_monitor and _MONITOR_KEY in variables:
            monitor = read_memory(variables[_MONITOR_KEY])
    except ValueError as error:
        damage.append(str(error))
    feeds, unreadable = pages.health_of_feeds(tasks, dags, now, incidents, monitor.watched if monitor else ())
    mutes = {
        key: decision.Mute.from_text(text) for key, text in variables.items() if key.startswith(decision.MUTE_PREFIX)
    }
    return {
        "feeds": feeds,
        "tasks": tasks,
        "mutes": {key: mute for key, mute in mutes.items() if mute and now < mute.until},
        "monitor": monitor,
        "may_see_monitor": may_see_monitor,
        "left_out": {"unreadable": unreadable, "damage": damage, "is_cut_short": is_cut_short},
    }


def _schedule(plan: Plan, month: date, day: date | None, runs: list[Any] | None, now: datetime) -> dict[str, Any]:
    def explain(day: date) -> Any:
        try:
            return overview.explain_day(plan, day)
        except CalendarRangeError as error:
            return str(error)

    days, ran = overview.month_overview(plan, month), defaultdict(list)
    # The last run of the month before may start in this one.
    earlier = overview.month_overview(plan, (month - clock.DAY).replace(day=1))
    day_of = {run.run_at: each.date for each in (*earlier, *days) for run in each.runs}
    for run in runs or ():
        ran[day_of.get(run.run_after) or clock.local_date(run.run_after, plan.zone)].append(run)
    return {
        "days": days,
        "ran": ran,
        "next_runs": overview.next_runs(plan, now, _NEXT_RUNS),
        "why": day and explain(day),
        "why_blank": None if any(each.runs for each in days) else explain(month),
    }


def _parse_day(text: str, given: str, name: str, form: str) -> date:
    try:
        day = clock.as_date(text, name)
    except ValueError:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"{given!r} is not a {name}. Write it as {form}.") from None
    if day.year not in _YEARS:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The year {day.year} is outside {_YEARS[0]} to {_YEARS[-1]}.")
    return day


@app.exception_handler(HTTPException)
def _error_page(_request: Request, error: Any) -> HTMLResponse:
    status = HTTPStatus(error.status_code)
    return render("error.html", status, title=status.phrase, message=_ADVICE.get(status, error.detail))


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A page shares Airflow's origin, so all text is escaped and only our own script may run."""
    nonce = secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
    )
    page = _templates.get_template(template).render(values, nonce=nonce)
    # JSON can hold half of a surrogate pair, which has no UTF-8 form.
    content = page.encode(errors="replace")
    return HTMLResponse(content, status, headers={"Content-Security-Policy": policy, "Cache-Control": "no-store"})


def _dag_url(dag_id: str, run_id: str | None = None) -> str:
    return f"{_root_path()}/dags/{_quote(dag_id)}" + (f"/runs/{_quote(run_id)}" if run_id else "")


def _log_url(task: TaskRef, state: GateState | None = None) -> str:
    if state is GateState.NEVER_RAN:
        return f"{_dag_url(task.dag_id)}/runs"
    url = f"{_dag_url(task.dag_id, task.run_id)}/tasks/{_quote(task.task_id)}"
    return f"{url}/mapped/{task.map_index}" if task.map_index >= 0 else url


def _distance(instant: datetime, now: datetime) -> str:
    """``3 h 5 min ago`` or ``in 2 days``."""
    text = wording.describe_duration(abs(now - instant))
    return "just now" if abs(now - instant) < _MINUTE else f"{text} ago" if instant < now else f"in {text}"


_templates = Environment(
    loader=PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(cached=cache, clock=clock, wording=wording, overview=overview, muting=decision)
_templates.globals.update(way_to_load=way_to_load)
_templates.filters.update(
    counted=wording.counted,
    dag_url=_dag_url,
    dated=wording.dated,
    distance=_distance,
    local=lambda instant, zone: instant.astimezone(clock.get_zone(zone)),
    log_url=_log_url,
    moment=lambda instant, zone: wording.moment(instant.replace(second=0), clock.get_zone(zone)),
    sentence=lambda text: text[:1].upper() + text[1:],
)
