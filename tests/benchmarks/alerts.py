"""What alerts cost in Variables, through the real notifier, and how that grows with an outage."""

import os
from types import SimpleNamespace
from unittest.mock import patch

from airflow.sdk.execution_time import task_runner

from airflow_business_calendar.clock import HOUR, Window
from demo.slack_server import SlackServer
from tests.alerts.support import FRIDAY, TASK, DictStore, ListChannel, at, notify, report
from tests.benchmarks.measure import Row, best_seconds
from tests.notifications.support import Supervisor, bot, tell
from tests.simulation.stand_ins import no_real_time

# Both end on a daily reminder, which renews the copy of the record.
SHORT_OUTAGE_HOURS, LONG_OUTAGE_HOURS = 49, 193


def variable_calls():
    supervisor, calls = Supervisor(), []

    def send(request):
        calls.append(type(request).__name__)
        return supervisor.send(request)

    def count(found):
        calls.clear()
        tell(bot(), found, try_number=1)
        return [call for call in calls if "Variable" in call]

    with (
        SlackServer() as slack,
        patch.dict(os.environ, AIRFLOW_CONN_SLACK=slack.bot_connection),
        patch.object(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), create=True),
    ):
        import airflow.providers.slack.hooks.slack  # noqa: F401  (each second of a delivery takes two more calls)

        healthy, alert = count(report()), count(report(missing=[1]))
    reads = sum(call.startswith("Get") for call in healthy)
    yield Row("Variables that a healthy scheduled run reads", reads, 3, "", reach=1, note="against 3")
    yield Row("Variables that it writes", len(healthy) - reads, 0, "", reach=0)
    yield Row("Variable calls of an alert", len(alert), 15, "", reach=1, note="against 15")


def growth_with_an_outage():
    def hour(number):
        window = Window(at(FRIDAY, 0) + number * HOUR, at(FRIDAY, 1) + number * HOUR)
        return report(window=window, missing=[0]), TASK._replace(run_id=f"scheduled__{window.end.isoformat()}")

    variables, after = DictStore(), {}
    with no_real_time():
        for number in range(LONG_OUTAGE_HOURS):
            notify(variables, ListChannel(), *hour(number))
            after[number + 1] = dict(variables)
        lengths = LONG_OUTAGE_HOURS, SHORT_OUTAGE_HOURS
        seconds = best_seconds(*(lambda n=n: notify(DictStore(after[n]), ListChannel(), *hour(n)) for n in lengths))
    sizes = [sum(map(len, after[hours].values())) / 1000 for hours in lengths]
    outage, reach = f"{LONG_OUTAGE_HOURS} hours into an hourly DAG's outage", LONG_OUTAGE_HOURS / SHORT_OUTAGE_HOURS
    note = f"against {SHORT_OUTAGE_HOURS} hours"
    yield Row(f"one check's alert, {outage}", *(each * 1000 for each in seconds), "ms", reach=reach, note=note)
    yield Row(f"what is stored, {outage}", *sizes, "kB", reach=reach, note=note)


BENCHMARKS = [variable_calls, growth_with_an_outage]
