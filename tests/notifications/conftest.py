"""The real hooks, slack_sdk, Variable and XCom, between the Slack stand-in and a stand-in for Airflow's supervisor."""

import pytest
from airflow.sdk.execution_time import task_runner

from demo.slack_server import SlackServer
from tests.alerts.support import waits  # noqa: F401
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
