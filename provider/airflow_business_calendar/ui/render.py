"""Fills the templates. A page shares Airflow's origin, so all text is escaped and only our own script may run."""

from __future__ import annotations

import secrets
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from airflow_business_calendar import wording
from airflow_business_calendar.clock import DAY, get_zone
from airflow_business_calendar.feeds.wording import describe_partitions
from airflow_business_calendar.tools.gate_heat_map import Cell
from airflow_business_calendar.tools.gate_history import GateTask, State
from airflow_business_calendar.tools.plans.overview import MOST_RUNS_COUNTED, last_of_month
from airflow_business_calendar.ui import root_path
from airflow_business_calendar.wording import MONTH_NAMES, dated

# Each state has a sign of its own, so that none is told by colour alone.
_SIGNS: dict[State, str] = {
    "could not check": "?",
    "missing": "✕",
    "late": "!",
    "waiting": "…",
    "accepted": "~",
    "complete": "✓",
}
_MINUTE = timedelta(minutes=1)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; base-uri 'none'"
    page = _templates.get_template(template).render(values, nonce=nonce)
    # JSON can hold half of a surrogate pair, which has no UTF-8 form.
    content = page.encode(errors="replace")
    return HTMLResponse(content, status, headers={"Content-Security-Policy": policy, "Cache-Control": "no-store"})


def _dag_url(dag_id: str) -> str:
    return f"{root_path()}/dags/{quote(dag_id, safe='')}"


def _tab_url(dag_id: str) -> str:
    return f"{_dag_url(dag_id)}/plugin/business-calendar"


def _log_url(task: GateTask) -> str:
    url = f"{_dag_url(task.dag_id)}/runs/{quote(task.run_id, safe='')}/tasks/{quote(task.task_id, safe='')}"
    return f"{url}/mapped/{task.map_index}" if task.map_index >= 0 else url


def _distance(instant: datetime, now: datetime) -> str:
    """``3 h 5 min ago`` or ``in 2 days``."""
    duration = abs(now - instant)
    if duration < _MINUTE:
        return "just now"
    text = wording.counted(duration.days, "day") if duration >= 2 * DAY else wording.span(duration - duration % _MINUTE)
    return f"{text} ago" if instant < now else f"in {text}"


def _moment(instant: datetime, timezone: str) -> str:
    return wording.moment(instant.replace(second=0), get_zone(timezone))


def _clock(instant: datetime, timezone: str) -> str:
    return wording.clock(instant, get_zone(timezone))


def _local_date(instant: datetime, timezone: str) -> date:
    return instant.astimezone(get_zone(timezone)).date()


def _describe_cell(cell: Cell, timezone: str) -> str:
    report = cell.outcome.report
    if cell.outcome.error is not None:
        return f"{cell.state}: {cell.outcome.error}"
    if cell.absent and report:
        return f"{cell.state}: {describe_partitions(cell.absent, report.every, timezone)} ({cell.absent[0].reason})"
    return cell.state


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


_templates = Environment(
    loader=PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    cached=cache,
    SIGNS=_SIGNS,
    MONTH_NAMES=MONTH_NAMES,
    MOST_RUNS_COUNTED=MOST_RUNS_COUNTED,
    DAY=DAY,
    last_of_month=last_of_month,
)
_templates.filters.update(
    clock=_clock,
    counted=wording.counted,
    dated=dated,
    describe_cell=_describe_cell,
    distance=_distance,
    local_date=_local_date,
    log_url=_log_url,
    moment=_moment,
    sentence=_sentence,
    tab_url=_tab_url,
)
