"""Two pages in Airflow's UI. The plugin imports this module in every component, so it stays light."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from airflow_business_calendar.version_compat import conf

PREFIX = "/business-calendar"


def root_path() -> str:
    """The path under which Airflow is served, such as ``/airflow``. It is usually empty."""
    return str(urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/"))


def external_views() -> list[dict[str, str]]:
    pages = root_path() + PREFIX
    return [
        {
            "name": "Business calendar",
            "href": f"{pages}/dags/{{DAG_ID}}",
            "destination": "dag",
            "url_route": "business-calendar",
        },
        {"name": "Feeds", "href": f"{pages}/feeds", "destination": "nav", "url_route": "business-calendar-feeds"},
    ]


class LazyApp:
    """An ASGI app that is built on its first request, so that only the API server pays for importing it."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._app is None:
            self._app = self._build()
        await self._app(scope, receive, send)
