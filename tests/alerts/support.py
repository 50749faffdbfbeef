"""Reports made by hand, and an alerter on a dictionary and a list."""

from datetime import UTC, date, datetime, timedelta

from airflow_business_calendar.alerts import Alerter, Gate, Ledger, Post
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.partitions import CompletenessReport, PartitionCheckError
from demo import slack_server

SOURCE = "s3://exports/%Y-%m-%d/%H/"
GATE = Gate("etl", "gate", "run_1", -1, "https://airflow.example.com")
FRIDAY, SATURDAY, SUNDAY, MONDAY = (date(2026, 3, day) for day in (6, 7, 8, 9))


def report(first=FRIDAY, days=1, *, missing=(), pending=(), timezone="UTC", **fields):
    """A report at its deadline. ``missing`` and ``pending`` count hours from the window's start."""
    window = fields.pop("window", None) or Window.of_days(first, first + timedelta(days - 1), timezone)
    hours = [window.start + n * HOUR for n in range((window.end - window.start) // HOUR)]
    absent = {*missing, *pending}
    defaults = {
        "source": SOURCE,
        "checked_at": window.end + HOUR,
        "deadline": window.end + HOUR,
        "due_after": HOUR,
        "expected": tuple(hours),
        "present": tuple(hour for n, hour in enumerate(hours) if n not in absent),
        "pending": tuple(hours[n] for n in pending),
        "missing": tuple(hours[n] for n in missing),
    }
    return CompletenessReport(window=window, **defaults | fields)


def closed_day(day=FRIDAY):
    return report(day, expected=(), present=())


def check_error(day=FRIDAY, reason="access denied", source=SOURCE):
    return PartitionCheckError(source, day and Window.of_days(day, day), reason)


def at(day, hour):
    return datetime(day.year, day.month, day.day, hour, tzinfo=UTC)


def as_shown(message):
    return slack_server.Message("#data", "", *message)


class DictStore(dict):
    set = dict.__setitem__

    def delete(self, key):
        self.pop(key, None)


class ListChannel(list):
    def post(self, message, reply_to=None):
        self.append(slack_server.Message("C1", str(len(self)), *message, reply_to and reply_to.ts))
        return Post("C1", self[-1].ts)

    def edit(self, post, message):
        self[int(post.ts)].text, self[int(post.ts)].blocks = message


def alerter(store, channel):
    return Alerter(gate=GATE, ledger=Ledger(store, GATE, SOURCE, "bot slack data"), channel=channel)
