"""The README's first DAG produces the message that the README shows."""

import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import time_machine

from airflow_business_calendar import MissingHoursError
from demo.s3_server import S3Server
from tests.contexts import context_of
from tests.test_docs import ROOT, samples


@pytest.mark.slow
def test_the_readme_shows_its_dags_message(slack, monkeypatch):
    readme, dag_file = ROOT / "README.md", {}
    exec(samples(readme)[0], dag_file)
    gate = dag_file["gate"]
    ti = SimpleNamespace(dag_id=gate.dag_id, task_id=gate.task_id, run_id="r", map_index=-1, xcom_push=lambda *_: None)
    with S3Server() as s3, time_machine.travel("2026-03-11T03:00Z"):
        monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", s3.connection)
        s3.create_bucket("exports")
        for hour in set(range(24)) - {13, 14}:
            s3.put("exports", f"2026-03-10/{hour:02}/part-0", last_modified=datetime(2026, 3, 10, hour, 59, tzinfo=UTC))
        with pytest.raises(MissingHoursError):
            gate.execute(context_of(dag_file["schedule"], "2026-03-11T02:00") | {"ti": ti})

    [shown] = re.findall(r"^```text\n(.*?)^```", readme.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    [message] = slack.messages
    assert message.plain().startswith(shown)
