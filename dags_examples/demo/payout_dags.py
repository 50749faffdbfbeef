"""Two DAGs with no gate and no notifier, which the monitor's scenario leaves paused."""

from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, WorkingDaySensor

for dag_id, calendar_id in {"payouts_china": "CN", "payouts_world": "ALL"}.items():
    with DAG(dag_id, schedule=CalendarTimetable("ALL", cron="0 * * * *")):
        WorkingDaySensor(task_id="banks_open", calendar_id=calendar_id, if_closed="skip")
