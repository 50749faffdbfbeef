import pytest

from airflow_business_calendar.plugin import BusinessCalendarPlugin
from airflow_business_calendar.ui import external_views
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS


@pytest.mark.slow
def test_the_plugin_has_the_pages_only_where_airflow_can_show_them():
    BusinessCalendarPlugin.validate()
    assert len(BusinessCalendarPlugin.fastapi_apps) == (1 if AIRFLOW_V_3_1_PLUS else 0)
    assert len(getattr(BusinessCalendarPlugin, "external_views", [])) == (2 if AIRFLOW_V_3_1_PLUS else 0)


@pytest.mark.slow
def test_the_addresses_follow_airflows_base_url(monkeypatch):
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://example.com/airflow/")
    assert [view["href"] for view in external_views()] == [
        "/airflow/business-calendar/dags/{DAG_ID}",
        "/airflow/business-calendar/feeds",
    ]
