import pytest

from airflow_business_calendar.alerts import records


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(records, "sleep", taken.append)
    return taken
