"""A DAG whose stored timetable has what 0.2.0 added: a bank calendar and a rule with a step."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, roll, simple_rule

with DAG("payday", schedule=CalendarTimetable("USNY", rules=[roll(simple_rule(day=25), "previous")], hour=9)):
    EmptyOperator(task_id="pay")
