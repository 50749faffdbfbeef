"""An SFTP store, from a real triggerer that has to ask Airflow for the connection."""

import json
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec

import pytest

from tests.stores.stand_ins import Sftp

pytestmark = pytest.mark.e2e

HOUR = timedelta(hours=1)
GATES = ("positions", "trades")

# Without its extra the DAG file would not import, and no test of this folder could run.
DAG_FILES = ["stores.py"] if find_spec("asyncssh") else []


def test_deferred_gates_on_sftp_outlast_an_outage_and_pass_when_their_files_come(stage):
    api, end = stage.api, datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    hours = [end - 2 * HOUR, end - HOUR]
    with Sftp() as sftp:

        def deliver(hour):
            for name in GATES:
                sftp.put("out", f"{name}_{hour:%Y%m%dT%H}.csv")

        def wait_for_logins(count):
            goal = sftp.proxy.connections + count
            api.wait_for("the triggerer to poll", lambda: sftp.proxy.connections >= goal or has_ended())

        def has_ended():
            return set(api.task_states(run).values()) != {"deferred"}

        deliver(hours[0])
        fields = json.loads(sftp.connection)
        api.request(
            "POST", "connections", json=fields | {"connection_id": "vendor", "extra": json.dumps(fields["extra"])}
        )
        api.unpause("gates_on_sftp")
        run = api.trigger("gates_on_sftp", conf={"start": hours[0].isoformat(), "end": end.isoformat()})
        assert [api.wait_for_task(run, name, "deferred") for name in GATES] == ["deferred", "deferred"]
        wait_for_logins(4)
        sftp.drop_connections()  # After each failure, the connection is read again.
        wait_for_logins(6)
        assert not has_ended()
        deliver(hours[1])
        sftp.restore()
        assert api.wait_for_run(run)["state"] == "success"
    for name in GATES:
        assert api.xcom(run, name, "completeness")["present"] == [hour.isoformat() for hour in hours]
