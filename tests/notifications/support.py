import re
from datetime import timedelta
from types import SimpleNamespace

import time_machine
from airflow.sdk.exceptions import ErrorType
from airflow.sdk.execution_time import comms

from airflow_business_calendar import MissingHoursSlackNotifier
from tests.alerts.support import FRIDAY, at, open_incidents


def bot(**options):
    return MissingHoursSlackNotifier(**{"slack_conn_id": "slack", "channel": "#data", "remind_every": None} | options)


def webhook(**options):
    return MissingHoursSlackNotifier(**{"slack_webhook_conn_id": "hook", "remind_every": None} | options)


def tell(notifier, *outcomes, run_type="scheduled", team=None, now=None, gate=None, **ids):
    """Give the notifier each report or error at the time of its check. Each day has a run of its own."""
    for outcome in outcomes:
        day = outcome.window.days[0] if outcome.window else FRIDAY
        run_id = "run_1" if day == FRIDAY else f"run_{day}"
        ti = SimpleNamespace(**{"dag_id": "etl", "task_id": "gate", "run_id": run_id, "map_index": -1} | ids)
        context = {"ti": ti, "task": gate, "dag_run": SimpleNamespace(run_type=run_type, team_name=team)}
        with time_machine.travel(now or outcome.checked_at or at(day + timedelta(1), 1), tick=False):
            as_a_gate(notifier, context, outcome)


def as_a_gate(notifier, context, outcome):
    """Tell the notifier as the context's task would. False means that a report's news is still unsent."""
    return (notifier.on_check_error if isinstance(outcome, Exception) else notifier.on_report)(context, outcome)


def pings(slack):
    """How many messages pinged someone when they were posted."""
    return sum(bool(message.as_posted().pings()) for message in slack.messages)


def titles(slack):
    return [message.plain().splitlines()[0] for message in slack.messages]


class Supervisor:
    """Answers a task's requests for Variables and XComs. An XCom is kept under its task id and map index."""

    def __init__(self):
        self.variables, self.xcoms = {}, {}
        self.keys_read = []

    @property
    def open_incidents(self):
        return open_incidents(self.variables)

    def send(self, msg):
        if type(msg).__name__ == "GetVariableKeys":  # from Airflow 3.3
            keys = [key for key in self.variables if key.startswith(msg.prefix)]
            return comms.VariableKeysResult(keys=keys, total_entries=len(keys))
        if isinstance(msg, comms.GetVariable):
            self.keys_read.append(msg.key)
        match msg:
            case comms.PutVariable():
                assert re.fullmatch(r"[A-Za-z0-9-]{1,127}", msg.key) or msg.key in self.variables
                self.variables[msg.key] = msg.value
            case comms.DeleteVariable():
                self.variables.pop(msg.key, None)
            case comms.GetVariable() if msg.key in self.variables:
                return comms.VariableResult(key=msg.key, value=self.variables[msg.key])
            case comms.GetVariable():
                return comms.ErrorResponse(error=ErrorType.VARIABLE_NOT_FOUND)
            case comms.GetPreviousDagRun():
                return comms.PreviousDagRunResult(dag_run=None)
            case comms.GetConnection():
                return comms.ErrorResponse(error=ErrorType.CONNECTION_NOT_FOUND)
            case comms.GetXCom(key="completeness"):
                index = -1 if msg.map_index is None else msg.map_index
                return comms.XComResult(key=msg.key, value=self.xcoms.get((msg.task_id, index)))
            case comms.GetXComSequenceSlice(key="completeness"):
                found = [value for (task_id, _), value in self.xcoms.items() if task_id == msg.task_id]
                return comms.XComSequenceSliceResult(root=found)
        return comms.OKResponse(ok=True)
