"""A folder of DAG files, and their runs as Airflow would tell the monitor's task about them."""

import os
import textwrap
from datetime import UTC, datetime
from types import SimpleNamespace

from airflow_business_calendar import monitor_dag
from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables
from airflow_business_calendar.monitor.watch import MONITOR_DAG_ID, memory_key, read_memory

HEADER = """
from datetime import *
from airflow.sdk import DAG, BaseOperator
from airflow_business_calendar import *

def slack(channel, **options):
    return MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel, mention="@here", **options)
"""


class Deployment:
    """It is also the monitor's ``ti``."""

    def __init__(self, folder):
        self.data, self.bundle_instance = folder / "data", SimpleNamespace(path=folder / "dags")
        self.data.mkdir()
        self.bundle_instance.path.mkdir()
        self.runs = {}

    def write(self, name, code):
        (self.bundle_instance.path / f"{name}.py").write_text(HEADER + textwrap.dedent(code))

    def deliver(self, *names, at=None):
        for name in names:
            (self.data / name).parent.mkdir(exist_ok=True)
            (self.data / name).write_text("data")
            os.utime(self.data / name, (at.timestamp() if at else 0,) * 2)

    def add_run(self, dag_id, logical_date, state="success", report=None, run_id=None):
        run = SimpleNamespace(logical_date=logical_date, state=state, report=report and report.to_json())
        self.runs.setdefault(dag_id, {})[run_id or f"scheduled__{logical_date.isoformat()}"] = run

    def monitor(self, **arguments):
        """One run. Returns the recovery runs that it would start."""
        context = {"ti": self, "dag_run": SimpleNamespace(run_after=datetime.now(UTC), conf={})}
        return monitor_dag(**arguments).get_task("watch").execute(context)

    def get_dr_count(self, dag_id, logical_dates=None):
        return len(self._runs(dag_id, logical_dates))

    def get_task_states(self, dag_id, task_ids, logical_dates=None, run_ids=None):
        runs = self._runs(dag_id, logical_dates).items()
        return {run_id: {task_ids[0]: run.state} for run_id, run in runs if not run_ids or run_id in run_ids}

    def xcom_pull(self, dag_id, task_ids, run_id, key, map_indexes=None):
        return self.runs[dag_id][run_id].report if key == "completeness" else None

    @property
    def memory(self):
        return read_memory(AirflowVariables().get(memory_key(MONITOR_DAG_ID)))

    def _runs(self, dag_id, dates):
        return {run_id: it for run_id, it in self.runs.get(dag_id, {}).items() if not dates or it.logical_date in dates}
