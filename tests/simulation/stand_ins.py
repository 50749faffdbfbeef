"""Airflow's Variables, and Slack's server behind the real channel, each of which can fail."""

from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from unittest.mock import patch

from airflow_business_calendar.alerts import AlertEvent, Incident, alerter, shared_record
from airflow_business_calendar.notifications.slack_channels import BotChannel, _Answer


class Variables(dict):
    def __init__(self, world):
        self.world = world

    def get(self, key):
        self._fail_if_faulty()
        return super().get(key)

    def set(self, key, value):
        self._fail_if_faulty()
        self[key] = value

    def delete(self, key):
        self._fail_if_faulty()
        self.pop(key, None)

    def _fail_if_faulty(self):
        if self.world.is_faulty("variables"):
            raise ConnectionError


@dataclass
class Post:
    at: datetime
    event: AlertEvent
    incident: Incident
    pings: bool
    is_reply: bool
    text: str
    """As its latest edit left it."""


class Slack(BotChannel):
    incident = None
    """What the event on its way is about."""

    def __init__(self, world):
        super().__init__("slack", "#data", "<!here>")
        self.world, self.posts, self.shown = world, [], []

    def deliver(self, event, recipient):
        self.event = event
        return super().deliver(event, recipient)

    def _call(self, method, body):
        if self.world.is_faulty("slack"):
            return _Answer(403, {}, {})
        self.shown.append((Slack.incident, self.event.status.plain()))
        if method == "chat.update":
            self.posts[int(body["ts"])].text = body["text"]
        else:
            pings, is_reply = "<!here>" in body["text"], "thread_ts" in body
            self.posts.append(Post(self.world.now, self.event, Slack.incident, pings, is_reply, body["text"]))
            self.world.read(Slack.incident, self.event.status.plain())
        if self.world.happens("lost answer"):
            return _Answer(504, {}, {})
        return _Answer(200, {}, {"ok": True, "channel": "C1", "ts": str(len(self.posts) - 1)})


@contextmanager
def no_real_time():
    """Pauses take no time and deliveries no thread. Races have tests of their own."""
    seconds, event_for = [0], alerter.event_for

    def sleep(duration):
        seconds[0] += duration

    def at_once(call):
        answer = Future()
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)
        return answer

    def noting_the_incident(incident, *arguments):
        Slack.incident = incident
        return event_for(incident, *arguments)

    with (
        patch.multiple(shared_record, sleep=sleep, monotonic=lambda: seconds[0]),
        patch.multiple(alerter, in_background=at_once, event_for=noting_the_incident),
    ):
        yield
