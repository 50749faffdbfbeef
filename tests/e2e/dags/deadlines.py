"""Month-end closes with a deadline. The callback only returns a word, which Airflow records."""

from datetime import timedelta

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, AsyncCallback, DeadlineAlert, Variable

from airflow_business_calendar import CalendarTimetable
from airflow_business_calendar.deadlines import BusinessDeadline

# April's run is in the past, so the deadline of the one that is to be on time is put off.
for dag_id, grace in [("close_late", 0), ("close_on_time", 36_500), ("close_backfilled", 0)]:
    with DAG(
        dag_id,
        schedule=CalendarTimetable("JP", rules=["last_business_day_of_month"], hour=25),
        start_date=pendulum.datetime(2026, 4, 15),
        end_date=pendulum.datetime(2026, 5, 15),
        catchup=dag_id != "close_backfilled",
        deadline=DeadlineAlert(
            reference=BusinessDeadline("09:00", business_days=2),
            interval=timedelta(days=grace),
            callback=AsyncCallback("asyncio.sleep", {"delay": 0, "result": "alerted"}),
        ),
    ):
        if dag_id == "close_on_time":
            PythonSensor(
                task_id="close",
                python_callable=lambda: Variable.get("books_closed", default=False),
                mode="reschedule",
                poke_interval=20,
            )
        else:
            EmptyOperator(task_id="close")
