"""A deferred gate on a table in PostgreSQL."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_business_calendar import Feed, PartitionCompletenessSensor, Table

PAYMENTS = Feed(
    "table_payments",
    Table("shop.payments", "paid_at", where="note LIKE 'ok%'"),
    conn_id="payments_database",
    buffer=timedelta(days=2),
    settle=timedelta(seconds=5),
)

with DAG("deferred_table"):
    PartitionCompletenessSensor(task_id="gate", feed=PAYMENTS, deferrable=True, poke_interval=2)
