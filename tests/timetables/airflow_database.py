"""Plays a timeline on Airflow's own parser and database, and prints each DAG's next run. See test_history.py."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import time_machine
from airflow import settings
from airflow.cli.cli_parser import get_parser
from airflow.models import DagModel
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import select, update

HEADER = """
import pendulum
from airflow.sdk import DAG, BaseOperator
from airflow_business_calendar import CalendarTimetable, simple_rule

def payday(*closed, hour=9):
    return CalendarTimetable("NONE", hour=hour, rules=[simple_rule(day=25, shift="prev")], exclude_dates=closed)

def dag(dag_id, schedule):
    with DAG(dag_id, schedule=schedule, start_date=pendulum.datetime(2026, 1, 1), is_paused_upon_creation=False):
        BaseOperator(task_id="pay")
"""


def airflow(words):
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)


def deploy(schedules):
    for dag_id, schedule in schedules.items():
        Path(settings.DAGS_FOLDER, f"{dag_id}.py").write_text(f"{HEADER}dag({dag_id!r}, {schedule})\n")
    airflow(["dags", "reserialize"])


def run(dag_ids):
    """Make each DAG's run of today, as the scheduler does."""
    with create_session() as session:
        for dag_id in dag_ids:
            row = session.get(DagModel, dag_id)
            assert row.next_dagrun.date() == datetime.now(UTC).date()
            dag = SerializedDagModel.get_dag(dag_id, session=session)
            facts = {
                "run_type": DagRunType.SCHEDULED,
                "run_after": row.next_dagrun_create_after,
                "data_interval": row.next_dagrun_data_interval,
            }
            dag.create_dagrun(
                **facts,
                run_id=dag.timetable.generate_run_id(**facts),
                logical_date=row.next_dagrun,
                triggered_by=DagRunTriggeredByType.TIMETABLE,
                state=DagRunState.SUCCESS,
                session=session,
            )


def pause(states):
    with create_session() as session:
        for dag_id, is_paused in states.items():
            session.execute(update(DagModel).where(DagModel.dag_id == dag_id).values(is_paused=is_paused))


if __name__ == "__main__":
    steps = {step.__name__: step for step in (airflow, deploy, run, pause)}
    for at, step, argument in json.loads(sys.argv[1]):
        with time_machine.travel(f"2026-{at}+00:00"):
            steps[step](argument)
    with create_session() as session:
        rows = session.execute(select(DagModel.dag_id, DagModel.next_dagrun))
        print(json.dumps({dag_id: f"{at:%m-%d}" for dag_id, at in rows}))
