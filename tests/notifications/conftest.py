"""The real hooks, slack_sdk, Variable and XCom, between the Slack stand-in and a stand-in for Airflow's supervisor."""

import pytest
from airflow.sdk.execution_time import task_runner

from airflow_business_calendar.alerts import records
from airflow_business_calendar.notifications import slack_channels
from demo.slack_server import SlackServer
from tests.notifications.support import Supervisor


@pytest.fixture(scope="package")
def server():
    with SlackServer() as server:
        yield server


@pytest.fixture(autouse=True)
def slack(server, monkeypatch):
    server.reset()
    monkeypatch.setenv("AIRFLOW_CONN_SLACK", server.bot_connection)
    monkeypatch.setenv("AIRFLOW_CONN_HOOK", server.webhook_connection)
    return server


@pytest.fixture(autouse=True)
def airflow(monkeypatch):
    supervisor = Supervisor()
    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", supervisor, raising=False)
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example.com")
    return supervisor


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds waited before each retry, on a clock that only waiting moves."""
    taken = []
    monkeypatch.setattr(slack_channels, "sleep", taken.append)
    monkeypatch.setattr(slack_channels, "monotonic", lambda: sum(taken))
    monkeypatch.setattr(records, "sleep", lambda _: None)
    return taken
