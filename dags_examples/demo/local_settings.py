"""The cluster policy of the demo's Airflow. It lets the examples run as they are written, on any date.

It confines each DAG to the days of its scenario, and fits the waits for late files to the time of day, and spreads
the gates that share a feed over the cluster's workers.
"""

import json
import os
from datetime import timedelta

import pendulum

# Each of the cluster's workers has a queue of its own. The local executor has no queues, and runs them all.
QUEUES = {
    "payments_billing": "worker-1",
    "payments_fraud": "worker-2",
    "payments_ledger": "worker-1",
    "payments_tax": "worker-2",
}


def dag_policy(dag):
    if dates := json.loads(os.environ["DEMO_DATES"]).get(dag.dag_id):
        for item in (dag, *dag.tasks):
            item.start_date, item.end_date = map(pendulum.parse, dates)
        dag.catchup = True
    dag.is_paused_upon_creation = True


def task_policy(task):
    if (task.dag_id, task.task_id) == ("business_calendar_monitor", "watch"):
        from airflow_business_calendar.monitor import notices

        task.path = os.environ["DEMO_WATCHED"]
        notices.CALENDAR_WARNING = timedelta(days=3 * 366)  # in place of 30 days, since calendars end with a year
    if task.dag_id in QUEUES:
        task.queue = QUEUES[task.dag_id]
    if (task.dag_id, task.task_id) in (("daily_etl", "wait_for_export"), ("spark_events", "wait_for_events")):
        task.poke_interval = 2
        task.settle = timedelta(seconds=20)  # in place of the default, ten minutes
        # The demo starts long after 02:00. Its run is given as much more time as it is behind.
        task.buffer += timedelta(seconds=float(os.environ["DEMO_SECONDS_BEHIND"]))
