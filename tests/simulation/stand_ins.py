"""What lies around the real gate and notifier: Airflow's Variables, Slack's server, the store and the clock."""

import sys
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from types import SimpleNamespace
from unittest.mock import patch

from airflow.sdk.execution_time import comms, task_runner

from airflow_business_calendar import Feed, MissingHoursSlackNotifier, PartitionCheckError, PartitionCompletenessSensor
from airflow_business_calendar.alerts import DeliveryError, alerter, shared_record
from airflow_business_calendar.alerts.incident import Incident
from airflow_business_calendar.alerts.wording import AlertEvent, Style
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.feeds.files import Files
from airflow_business_calendar.feeds.pattern import KeyPattern
from airflow_business_calendar.hooks.store import StoreHook
from airflow_business_calendar.notifications.slack import SlackChannel, _Answer
from airflow_business_calendar.operators import partition_check, run_history
from tests.notifications.support import Supervisor


class Variables(Supervisor):
    def __init__(self, world):
        super().__init__()
        self.world = world

    def send(self, msg):
        if not isinstance(msg, comms.GetPreviousDagRun) and self.world.is_faulty("variables"):
            raise ConnectionError
        return super().send(msg)


@dataclass
class Post:
    at: datetime
    event: AlertEvent
    incident: Incident
    pings: bool
    is_reply: bool
    text: str
    """Its first line, as its latest edit left it."""
    status: str
    """All of it."""


class Slack:
    def __init__(self, world):
        self.world, self.posts, self.shown = world, [], []
        self._word = alerter.event_for

    def note(self, incident, *arguments):
        """Keeps the event that is on its way, and what it is about."""
        self._incident, self._event = incident, self._word(incident, *arguments)
        return self._event

    def answer(self, method, body):
        if self.world.is_faulty("slack"):
            return _Answer(403, {}, {})
        incident, status = self._incident, self._event.status.plain()
        self.shown.append((incident, status))
        if method == "chat.update":
            post = self.posts[int(body["ts"])]
            post.text, post.status = body["text"], status
        else:
            pings, is_reply = "<!here>" in body["text"], "thread_ts" in body
            self.posts.append(Post(self.world.now, self._event, incident, pings, is_reply, body["text"], status))
            self.world.read(incident, status)
        if self.world.happens("lost answer"):
            return _Answer(504, {}, {})
        return _Answer(200, {}, {"ok": True, "channel": "C1", "ts": str(len(self.posts) - 1)})


class Log:
    """Alerts log an error and go on. Here, only the faults that the world makes may be passed over."""

    def info(self, *_):
        pass

    def warning(self, *_):
        error = sys.exc_info()[1]
        if error and not isinstance(error, ConnectionError | PartitionCheckError | DeliveryError):
            raise error

    error = exception = warning


# Pure functions that took two fifths of the time. Each runs once for the same arguments, which most histories share.
_PURE = [
    (owner, name, lru_cache(maxsize=2000)(getattr(owner, name)))
    for owner, name in [
        (CompletenessReport, "to_json"),
        (Files, "label"),
        (Files, "path"),
        (KeyPattern, "label_of_data"),
        (partition_check, "unchecked_report"),
    ]
]
_replace, _replaced = Feed.replace, {}


def _replace_once(feed, **changes):
    key = feed, repr(changes)
    return _replaced.get(key) or _replaced.setdefault(key, _replace(feed, **changes))


@contextmanager
def stand_ins(world):
    with (
        ExitStack() as patches,
        no_real_time(),
        patch.object(task_runner, "SUPERVISOR_COMMS", world.airflow, create=True),
        patch.object(run_history, "AirflowGateRuns", lambda gate, context: world.dags[gate.dag_id]),
        patch.object(Feed, "replace", _replace_once),
        patch.object(MissingHoursSlackNotifier, "_style", Style),
        patch.object(StoreHook, "files", world.source.files),
        patch.object(SlackChannel, "_call", world.slack.answer),
        patch.multiple(alerter, event_for=world.slack.note, log=Log()),
        patch.object(PartitionCompletenessSensor, "log", Log()),
        patch.object(MissingHoursSlackNotifier, "log", Log()),
    ):
        for cached in _PURE:
            patches.enter_context(patch.object(*cached))
        yield


@contextmanager
def no_real_time():
    """Pauses take no time and deliveries no thread. Races have tests of their own."""
    clock = SimpleNamespace(seconds=0)

    def sleep(seconds):
        clock.seconds += seconds

    def at_once(call):
        answer = Future()
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)
        return answer

    with (
        patch.multiple(shared_record, sleep=sleep, monotonic=lambda: clock.seconds),
        patch.object(alerter, "in_background", at_once),
    ):
        yield
