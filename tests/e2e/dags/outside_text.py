"""Gates that meet a password or a name that is not UTF-8, and loads that follow several gates."""

from airflow.sdk import DAG, task

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCompletenessSensor, data_window

LEAKS = {
    "uri": "{{ conn.leaky.get_uri() }}/out/%Y%m%d.csv",
    "password": "file:///{{ conn.leaky.password }}/%Y%m%d.csv",
}


def notifying(channel):
    return {"notifier": MissingHoursSlackNotifier(slack_conn_id="slack", channel=channel), "day": "2026-03-01"}


with DAG("leaky_gates"):
    for name, pattern in LEAKS.items():
        PartitionCompletenessSensor(task_id=name, feed=Feed(name, pattern, every="day"), **notifying("#leaks"))
    mapped = Feed("mapped", LEAKS["password"] + ".gz", every="day")
    PartitionCompletenessSensor.partial(task_id="mapped", feed=mapped, **notifying("#leaks")).expand(poke_interval=[1])

with DAG("latin_1"):
    statements = Feed("statements", "file://{{ dag_run.conf.folder }}/%Y%m%d.csv", every="day")
    PartitionCompletenessSensor(task_id="wait", feed=statements, **notifying("#latin-1"))

with DAG("several_gates"):
    daily = Feed("daily", "s3://several-gates/%Y%m%d.csv", every="day")

    @task
    def saturday():
        return ["2026-03-07"]

    @task
    def load(table):
        return [f"{table} {day}" for day in data_window().days]

    @task
    def loaded(tables):
        return list(tables)

    loads = load.expand(table=["sales"])
    [
        PartitionCompletenessSensor.partial(task_id="every_day", feed=daily).expand(day=saturday()),
        PartitionCompletenessSensor(task_id="bank_days", feed=daily.replace(expected_on="FED"), day="2026-03-07"),
    ] >> loads
    loaded(loads)
