"""Takes what a check found to the incidents, and whatever is then due to a channel."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from threading import Thread
from typing import NamedTuple, Protocol, TypeVar
from uuid import uuid4

from airflow_business_calendar.alerts.decision import (
    PingPolicy,
    after_delivery,
    after_lost_answer,
    decide,
    next_ping_at,
)
from airflow_business_calendar.alerts.events import AlertEvent, Channel, DeliveryError, EventKind, MessageRef
from airflow_business_calendar.alerts.grouping import Observation, add_observation
from airflow_business_calendar.alerts.incident import Incident, Incidents, Told
from airflow_business_calendar.alerts.mute import Mute, mute_key
from airflow_business_calendar.alerts.shared_record import GIVE_UP_AFTER_SECONDS, KeyValueStore, SharedRecord
from airflow_business_calendar.alerts.wording import Style, event_for
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.feeds.ledger import DataState, Finding, GateState, TaskRef, gate_state, merged, without
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.incidents import INCIDENTS, KEY_PREFIX, key_of

# Each of these waits leaves a task time to store what it has sent within ten seconds.
_WAIT_FOR_LOCK_SECONDS = 7.5
_WAIT_FOR_ANSWER_SECONDS = 8
_RETRY_FOR_SECONDS = 9
_BACKOFF_SECONDS = (0.5, 1, 2, 4)
# A task signs again this often while it sends. If the record stands still for much longer, it was killed.
_SIGN_EVERY_SECONDS = 1
_ABANDONED_AFTER_SECONDS = 2.5

_MAX_RECHECKS = 20
_MAX_INCIDENTS = 1000

log = logging.getLogger(__name__)

T = TypeVar("T")


class Lookups(Protocol):
    """What a check can find out beside its own window."""

    def check(self, window: Window) -> CompletenessReport:
        """Check another window of the same feed."""

    def task_states(self, tasks: Collection[TaskRef]) -> Mapping[TaskRef, str | None]:
        """Airflow's states of those tasks that exist."""

    def missed_runs(self, own: Finding, known: Collection[TaskRef]) -> Sequence[Finding]:
        """The gate's earlier runs that are owed and could not say so, apart from the ``known`` ones."""


@dataclass(frozen=True, kw_only=True)
class Alerter:
    """Keeps one channel up to date. It is safe to use from many tasks at once."""

    variables: KeyValueStore
    channel: Channel
    policy: PingPolicy = field(default_factory=PingPolicy)
    style: Style = field(default_factory=Style)
    team: str | None = None

    def notify(
        self,
        seen: Observation,
        now: datetime,
        *,
        lookups: Lookups | None = None,
        inherited: Sequence[Incident] = (),
    ) -> Progress:
        """Open, join, update, remind of or resolve the incidents of the observation's feed.

        :param inherited: Incidents that an earlier release stored.
        """
        record = SharedRecord(self.variables, key_of(self.channel.destination, self.team), INCIDENTS, Incidents())
        turn = _Turn(self, record, self.addressed(seen), now, inherited)
        stored = record.read()
        if lookups:
            incidents = turn.with_news(stored)
            for look_up in (_changed_tasks, _rechecks, _missed_runs):
                try:
                    turn.news += look_up(incidents, turn, lookups)
                except Exception as error:
                    log.warning("Could not look at the feed's other gaps and runs: %s", safe_text(repr(error)))
        return turn.take(stored)

    def addressed(self, seen: Observation) -> Observation:
        names = self.channel.subscribers(failed_check=seen.finding.run.error is not None)
        return replace(seen, audience=dict.fromkeys(names, self.policy.after))


class Progress(NamedTuple):
    is_stored: bool
    next_at: datetime | None
    """When this notifier next has something to send, if nothing changes. It is ``now`` if anything is unsent."""


def read_incidents(variables: Mapping[str, str]) -> list[Incident]:
    """The incidents of every destination among these keys and texts. Raises ``FormatError`` for a damaged record."""
    texts = (text for key, text in variables.items() if key.startswith(KEY_PREFIX))
    return [incident for text in texts for incident in INCIDENTS.load(json.loads(text), Incidents).incidents]


def _changed_tasks(incidents: Sequence[Incident], turn: _Turn, lookups: Lookups) -> Iterator[Observation]:
    """What has become of the runs that are owed or waiting: they may have been cleared, stopped or marked."""
    for incident in incidents:
        if not (turn.is_mine(incident) and (incident.is_open or any(turn.due([incident])))):
            continue
        ledger = incident.ledger
        runs = {run.task: run for run in (*ledger.waiting, *(owed.run for owed in ledger.owed)) if run.task}
        runs = {task: run for task, run in runs.items() if task != turn.seen.finding.run.task}
        for task, task_state in lookups.task_states(runs).items() if runs else ():
            run, state = runs[task], gate_state(task_state, None) or GateState.HELD_BACK
            # A gate that has just held back its load is still running for a moment.
            if state is not run.state and task_state != "running":
                periods = tuple(
                    replace(it, state=DataState.ACCEPTED) if it.absent and state is GateState.PASSED else it
                    for it in ledger.periods_in(run.window)
                )
                yield Observation(Finding(ledger.feed, replace(run, state=state, checked_at=turn.now), periods))


def _rechecks(incidents: Sequence[Incident], turn: _Turn, lookups: Lookups) -> Iterator[Observation]:
    """The feed's open gaps outside the check's own window, as they are now."""
    own = turn.seen.finding
    if not (own.is_report and own.run.window):
        return
    open_gaps = (it for it in incidents if it.is_open and it.is_about(own.feed))
    gaps = merged(Window(it.start, it.end, own.run.window.timezone) for each in open_gaps for it in each.awaited)
    windows = [part for gap in gaps for part in without(gap, [own.run.window])]
    if len(windows) > _MAX_RECHECKS:
        windows[_MAX_RECHECKS - 1 :] = [replace(windows[_MAX_RECHECKS - 1], end=windows[-1].end)]
    if not own.periods:  # It has not asked the store, and so says nothing about a failed check.
        windows += (
            window for it in incidents if it.is_open and it.cause and turn.is_mine(it) for window in it.windows[-1:]
        )
    for window in windows:
        report = lookups.check(window)
        yield Observation(Finding.of(report, now=turn.now), report=report)


def _missed_runs(incidents: Sequence[Incident], turn: _Turn, lookups: Lookups) -> Iterator[Observation]:
    known = {run.task for incident in incidents for run in incident.runs if run.task}
    for finding in lookups.missed_runs(turn.seen.finding, known):
        yield turn.alerter.addressed(Observation(finding))


class _Due(NamedTuple):
    incident: Incident
    recipient: str
    kind: EventKind

    @property
    def address(self) -> tuple[str, str]:
        return self.incident.key, self.recipient

    @property
    def told(self) -> Told:
        return self.incident.told.get(self.recipient, Told())


class _Turn:
    """One task's work on the record: it stores its news, locks what is due, sends that, and stores the answers."""

    def __init__(
        self,
        alerter: Alerter,
        record: SharedRecord[Incidents],
        seen: Observation,
        now: datetime,
        inherited: Sequence[Incident],
    ) -> None:
        self.alerter, self.seen, self.news, self.now = alerter, seen, [seen], now
        self._record, self._channel, self._inherited = record, alerter.channel, inherited
        self._me = uuid4().hex[:12]
        self._mute = cache(self._read_mute)
        self._signature = self._me
        self._answers: dict[tuple[str, str], Told] = {}
        self._failed: set[tuple[str, str]] = set()

    def take(self, stored: Incidents) -> Progress:
        record = self._record
        if self._wanted(stored) != stored:
            stored = record.read()  # Look-ups have taken time, and a write must follow its read at once.
        last, has_paused = stored, True
        while True:
            wanted = self._wanted(stored)
            is_safe = (wanted == stored == last and has_paused) or record.age > GIVE_UP_AFTER_SECONDS
            if wanted != stored:
                record.write(wanted)
            due = [it for it in self.due(wanted.incidents) if it.address not in self._failed]
            has_paused = wanted == stored or stored == last
            if is_safe and (mine := [it for it in due if self._holds(it.told)]):
                for each in sorted(mine, key=lambda it: not it.kind.pings):
                    self._send(each)
            elif is_safe and (not due or self._may_leave(due)):
                return Progress(not record.is_detached, self._next_at(wanted.incidents))
            elif has_paused:
                record.pause()
            else:
                record.give_way()
            last, stored = wanted, record.read()

    def with_news(self, stored: Incidents) -> list[Incident]:
        keys = {incident.key for incident in stored.incidents}
        incidents = [*stored.incidents, *(it for it in self._inherited if it.key not in keys)]
        for seen in self.news:
            incidents = add_observation(incidents, seen)
        return incidents

    def is_mine(self, incident: Incident) -> bool:
        """A task speaks only of its own feed, since a notifier's templates get its context."""
        finding = self.seen.finding
        return incident.is_about(finding.feed) or any(it.task and it.task == finding.run.task for it in incident.runs)

    def due(self, incidents: Sequence[Incident]) -> Iterator[_Due]:
        for incident in filter(self.is_mine, incidents):
            kinds = {
                name: decide(incident, told, self._policy(incident, name), self.now)
                for name, told in incident.told.items()
            }
            events = {
                recipient: kind
                for kind in EventKind
                if (subscribed := [name for name in kinds if kinds[name] is kind])
                for recipient in self._channel.recipients(kind, subscribed)
            }
            due = (_Due(incident, recipient, kind) for recipient, kind in events.items())
            yield from (it for it in due if not it.told.has_all_clear)

    def _policy(self, incident: Incident, recipient: str) -> PingPolicy:
        """Only a recipient's own notifier knows how often it wants a reminder."""
        is_own = recipient in self._channel.subscribers(failed_check=incident.cause is not None)
        policy = self.alerter.policy if is_own else replace(self.alerter.policy, remind_every=None)
        may_ping = incident.is_open or (incident.ledger.owed and not incident.told[recipient].has_all_clear)
        mute = self._mute() if may_ping else None
        return replace(policy, muted_until=mute.until) if mute else policy

    def _read_mute(self) -> Mute | None:
        """Read only when there may be a ping, so that a healthy run does not pay for it."""
        try:
            return Mute.from_text(self.alerter.variables.get(mute_key(self.seen.finding.feed)))
        except Exception as error:
            log.warning("Could not read whether the feed is muted, so it counts as not: %s", safe_text(repr(error)))
            return None

    def _next_at(self, incidents: Sequence[Incident]) -> datetime | None:
        if any(self.due(incidents)):
            return self.now
        mine = [(it, name, told) for it in filter(self.is_mine, incidents) for name, told in it.told.items()]
        times = (next_ping_at(it, told, self._policy(it, name)) for it, name, told in mine)
        return min((time for time in times if time and time > self.now), default=None)

    # The lock

    def _wanted(self, stored: Incidents) -> Incidents:
        """The record with this task's news and answers, and its signature on whatever is due and free."""
        incidents = {incident.key: incident for incident in self.with_news(stored)}
        for (key, recipient), answer in self._answers.items():
            if key in incidents and incidents[key].told.get(recipient, Told()).attempts < answer.attempts:
                incidents[key] = incidents[key].with_told(recipient, answer)
        unsent = list(self.due(list(incidents.values())))
        for it in unsent:
            if it.address not in self._failed and (self._holds(it.told) or self._is_free(it.told.lock)):
                signed = replace(it.told, lock=self._signature)
                incidents[it.incident.key] = incidents[it.incident.key].with_told(it.recipient, signed)
        needed = {it.incident.key for it in unsent}
        kept = [it for it in incidents.values() if it.key in needed or not it.has_expired(self.now)]
        surplus = {it.key for it in sorted(kept, key=lambda it: it.is_open)[:-_MAX_INCIDENTS]}
        return Incidents(tuple(it for it in kept if it.key not in surplus))

    def _holds(self, told: Told) -> bool:
        return told.lock is not None and told.lock.startswith(self._me)

    def _is_free(self, lock: str | None) -> bool:
        record = self._record
        return lock is None or record.is_detached or record.still_for > _ABANDONED_AFTER_SECONDS + record.slowness

    def _may_leave(self, due: Sequence[_Due]) -> bool:
        """Whether this task has waited long enough for others, who have shown that they are sending."""
        are_sending = all(" " in (it.told.lock or "") for it in due)
        return self._record.age > (_WAIT_FOR_LOCK_SECONDS if are_sending else GIVE_UP_AFTER_SECONDS)

    def _sign_again(self) -> None:
        self._signature = f"{self._me} {self._record.age:.1f}"
        self._record.write(self._wanted(self._record.read()))

    # Sending

    def _send(self, due: _Due) -> None:
        incident, recipient, kind = due
        told = replace(due.told, lock=None, attempts=due.told.attempts + 1)
        for backoff in (*_BACKOFF_SECONDS, None):
            event = event_for(incident, kind, told, self.alerter.style, self.now, self._report_on(incident))
            try:
                told = after_delivery(incident, told, kind, self._deliver_in_time(event, recipient), self.now)
                break
            except DeliveryError as error:
                if error.unconfirmed and not (told := after_lost_answer(incident, told, kind, self.now)).lost_answers:
                    break
                seconds = error.retry_after or backoff or 0
                if not (error.transient and backoff) or self._record.age + seconds > _RETRY_FOR_SECONDS:
                    log.error("%r could not deliver a message, and will try again later: %s", self._channel, str(error))
                    self._failed.add(due.address)
                    break
                while seconds > 0:
                    self._record.wait(min(seconds, _SIGN_EVERY_SECONDS))
                    self._sign_again()
                    seconds -= _SIGN_EVERY_SECONDS
        self._answers[due.address] = told

    def _report_on(self, incident: Incident) -> CompletenessReport | None:
        """This task's report about the incident's days, or else its own."""
        reports = [seen.report for seen in self.news if seen.report]
        return next((it for it in reports if set(it.window.days) & set(incident.days)), self.seen.report)

    def _deliver_in_time(self, event: AlertEvent, recipient: str) -> MessageRef | None:
        answer = in_background(lambda: self._channel.deliver(event, recipient))
        for _ in range(_WAIT_FOR_ANSWER_SECONDS // _SIGN_EVERY_SECONDS):
            if wait([answer], timeout=_SIGN_EVERY_SECONDS).done:
                return answer.result()
            self._sign_again()
        reason = f"there was no answer within {_WAIT_FOR_ANSWER_SECONDS} seconds"
        raise DeliveryError(reason, unconfirmed=event.news is not None)


def in_background(call: Callable[[], T]) -> Future[T]:
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    # Not an executor, whose threads hold up the end of the process. Not an alarm, which execution_timeout uses.
    Thread(target=copy_context().run, args=[run], daemon=True).start()
    return answer
