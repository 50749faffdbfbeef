"""Fills the templates. A page shares Airflow's origin, so all text is escaped and only our own script may run."""

from __future__ import annotations

import secrets
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from airflow_business_calendar import clock, wording
from airflow_business_calendar.alerts import decision
from airflow_business_calendar.feeds.ledger import GateState, TaskRef
from airflow_business_calendar.tools.plans import overview
from airflow_business_calendar.ui import root_path

_MINUTE = timedelta(minutes=1)

_quote = lru_cache(maxsize=4096)(partial(quote, safe=""))
_root_path = cache(root_path)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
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
