import re
from types import SimpleNamespace

from airflow.sdk.exceptions import ErrorType
from airflow.sdk.execution_time import comms

from airflow_business_calendar import MissingHoursSlackNotifier
from tests.alerts.support import open_incidents


def bot(**options):
    return MissingHoursSlackNotifier(**{"slack_conn_id": "slack", "channel": "#data"} | options)


def webhook(**options):
    return MissingHoursSlackNotifier(slack_webhook_conn_id="hook", **options)


def tell(notifier, *outcomes, run_type="scheduled", backfill_runs=60, **ids):
    """Give the notifier each report or error, as the sensor does."""
    ti = SimpleNamespace(**{"dag_id": "etl", "task_id": "gate", "run_id": "run_1", "map_index": -1} | ids)
    ti.get_task_states = lambda **_: {f"backfill__{number}": {} for number in range(backfill_runs)}
    for outcome in outcomes:
        context = {"ti": ti, "dag_run": SimpleNamespace(run_type=run_type)}
        (notifier.on_check_error if isinstance(outcome, Exception) else notifier.on_report)(context, outcome)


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
            case comms.GetConnection():
                return comms.ErrorResponse(error=ErrorType.CONNECTION_NOT_FOUND)
            case comms.GetXCom(key="completeness"):
                index = -1 if msg.map_index is None else msg.map_index
                return comms.XComResult(key=msg.key, value=self.xcoms.get((msg.task_id, index)))
            case comms.GetXComSequenceSlice(key="completeness"):
                found = [value for (task_id, _), value in self.xcoms.items() if task_id == msg.task_id]
                return comms.XComSequenceSliceResult(root=found)
        return comms.OKResponse(ok=True)
