"""Two pages in Airflow's UI. The plugin imports this module in every component, so it stays light."""

from __future__ import annotations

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
