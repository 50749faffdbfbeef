"""Takes what a check found to the incidents, and whatever is then due to a channel."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, reduce
from threading import Thread
from typing import NamedTuple, Protocol, TypeVar
from uuid import uuid4

from airflow_business_calendar.alerts import decision
from airflow_business_calendar.alerts.decision import EventKind, Mute, PingPolicy, decide, mute_key, next_ping_at
from airflow_business_calendar.alerts.grouping import Observation, add_observation
from airflow_business_calendar.alerts.incident import Incident, Incidents, MessageRef, Told
from airflow_business_calendar.alerts.lookups import Lookups, changed_tasks, feed_before_edit, missed_runs, rechecks
from airflow_business_calendar.alerts.shared_record import GIVE_UP_AFTER_SECONDS, KeyValueStore, SharedRecord
from airflow_business_calendar.alerts.wording import AlertEvent, Style, event_for
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.incidents import COPY_PREFIX, INCIDENTS, KEY_PREFIX, EarlierRecord, key_of

# Each of these waits leaves a task time to store what it has sent within ten seconds.
_WAIT_FOR_LOCK_SECONDS = 7.5
_WAIT_FOR_ANSWER_SECONDS = 8
_RETRY_FOR_SECONDS = 9
_BACKOFF_SECONDS = (0.5, 1, 2, 4)
# A task signs again this often while it sends. If the record stands still for much longer, it was killed.
_SIGN_EVERY_SECONDS = 1
_ABANDONED_AFTER_SECONDS = 2.5

_MAX_INCIDENTS = 1000

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(eq=False)
class DeliveryError(Exception):
    """An event was not delivered, or not for certain. The reason is safe to log."""

    reason: str
    transient: bool = False
    """Trying again in a moment may work."""
    retry_after: float | None = None
    """How many seconds the other side asked us to wait."""
    unconfirmed: bool = False
    """The answer was lost, so the message may have arrived."""


class Channel(Protocol):
    """Delivers events to recipients, each of which has a name that is safe to store."""

    @property
    def destination(self) -> str:
        """Channels with the same destination share their incidents."""

    def subscribers(self, *, failed_check: bool) -> Sequence[str]:
        """Whom this task's notifier tells of a gap, or of a failed check."""

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:
        """Whom this task can give an event that is due to these subscribers."""

    def deliver(self, event: AlertEvent, recipient: str) -> MessageRef | None:
        """Deliver the event, or raise ``DeliveryError``. Returns the incident's message, if it can be edited."""


@dataclass(frozen=True, kw_only=True)
class Alerter:
    """Keeps one channel up to date. It is safe to use from many tasks at once."""

    variables: KeyValueStore
    channel: Channel
    policy: PingPolicy = field(default_factory=PingPolicy)
    style: Style = field(default_factory=Style)
    team: str | None = None

    def notify(
        self, seen: Observation, now: datetime, *, lookups: Lookups | None = None, earlier: Sequence[EarlierRecord] = ()
    ) -> datetime | None:
        """Open, join, update, remind of or resolve the incidents of the observation's feed.

        Returns when there is next something to send, if nothing changes. That is ``now`` if anything is unsent.

        :param earlier: What earlier releases stored. Its incidents are taken over, and its Variables deleted.
        """
        inherited, old_keys = [], []
        for record in earlier:
            with _unless_it_fails("read the incidents of an earlier release"):
                inherited += [it.told_in_full() for it in INCIDENTS.load(record.data, Incidents).incidents]
                old_keys += record.keys
        turn = _Turn(self, seen, now, inherited)
        if lookups:
            turn.look_up(lookups)
        next_at = turn.store_and_send()
        if not turn.record.is_detached:
            for key in old_keys:
                self.variables.delete(key)
        elif lookups and next_at == now:
            lookups.leave_to_next_run()
        return next_at


def read_incidents(variables: Mapping[str, str]) -> list[Incident]:
    """The incidents of every destination among these keys and texts. Raises ``ValueError`` for a damaged record."""
    texts = (text for key, text in variables.items() if key.startswith(KEY_PREFIX))
    return [incident for text in texts for incident in INCIDENTS.load(json.loads(text), Incidents).incidents]


@contextmanager
def _unless_it_fails(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Could not %s: %s", action, safe_text(repr(error)))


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
    """One task's work on the record: it stores its news, locks what is due, sends that, and stores the answers.

    A stale write can erase those after their sender has left. So a sender leaves a copy of the record, and a task that
    may have made or met such a write looks at the copy before it sends or leaves.
    """

    def __init__(self, alerter: Alerter, seen: Observation, now: datetime, inherited: Sequence[Incident]) -> None:
        self._alerter, self._channel, self._now = alerter, alerter.channel, now
        self.record, self._copy = (
            SharedRecord(
                alerter.variables, key_of(prefix, self._channel.destination, alerter.team), INCIDENTS, Incidents()
            )
            for prefix in (KEY_PREFIX, COPY_PREFIX)
        )
        self._found = self.record.read()
        self._own, self._news = seen.finding, [self._addressed(seen)]
        self._remembered = {incident.key: incident for incident in inherited}
        """What the record must not lose: the incidents that were inherited, and those that have been sent."""
        self._me = self._signature = uuid4().hex[:12]
        """What this task writes into a lock: its id and, once it has begun to send, a space and the time."""
        self._mute = cache(self._read_mute)
        self._merged: Incidents | None = None
        """The last write, which has the news already."""
        self._has_written = self._has_told = self._may_be_stale = False
        self._failed: set[tuple[str, str]] = set()

    def look_up(self, lookups: Lookups) -> None:
        """Add to the news what else can be found out about the feed's incidents."""
        with _unless_it_fails("look at the gate's earlier runs"):
            if old_feed := feed_before_edit(self._found.incidents, self._own, lookups):
                self._news[0] = replace(self._news[0], replaces=old_feed)
        with _unless_it_fails("look for runs that were missed"):
            known = [*self._found.incidents, *self._remembered.values()]
            self._news += map(self._addressed, missed_runs(known, self._own, lookups))
        if any(seen.finding.is_report for seen in self._news[1:]):
            self._news.append(self._news[0])  # It may have found what an older report lacks.
        incidents = self._with_news(self._found)
        for look_up in (changed_tasks, rechecks):
            with _unless_it_fails("look at the feed's other gaps and runs"):
                self._news += look_up(incidents, self._own, lookups)

    def store_and_send(self) -> datetime | None:
        """Go on until the news is safe and nothing is due. Returns when something will next be due."""
        record, stored = self.record, self._found
        mine: list[_Due] = []
        while True:
            incidents = self._merge_into(stored)
            due = [it for it in self._due(incidents) if it.address not in self._failed]
            # The note of an edit need not be confirmed: if it is lost, the edit is made again, which does no harm.
            has_only_edited = bool(mine) and all(it.kind is EventKind.UPDATED and it.told.message for it in mine)
            is_safe = record.is_settled or (has_only_edited and not due)
            if is_safe and self._may_be_stale and not record.is_detached:
                self._recall_what_was_sent()
                if self._wanted(stored) == stored:
                    continue
            elif mine := [it for it in due if is_safe and self._holds(it.told)]:
                for each in sorted(mine, key=lambda it: not it.kind.pings):
                    self._send(each)
            elif is_safe and self._may_leave(due):
                has_dropped_any = {it.key for it in self._found.incidents} - {it.key for it in incidents}
                if (self._has_told or has_dropped_any) and not record.is_detached:
                    self._copy.write(Incidents(tuple(incidents)))
                return self._next_at(incidents)
            else:
                record.pause()
            stored = record.read()

    # What the record should hold

    def _addressed(self, seen: Observation) -> Observation:
        names = self._channel.subscribers(failed_check=seen.finding.run.error is not None)
        return replace(seen, audience=dict.fromkeys(names, self._alerter.policy.after))

    def _with_news(self, stored: Incidents) -> Sequence[Incident]:
        """The stored incidents, with what this task remembers and what it has found."""
        incidents = {it.key: it.combined_with(self._remembered.get(it.key, it)) for it in stored.incidents}
        if stored is self._merged:
            return [*incidents.values()]
        incidents |= {key: it for key, it in self._remembered.items() if key not in incidents}
        # An incident that this task opened before it knew of an earlier message is dropped, if its news can join that.
        others = [it for it in incidents.values() if not self._is_own_draft(it)]
        if len(others) < len(incidents) and any(it.pinged_at and it.concerns(self._own) for it in others):
            joined = reduce(add_observation, self._news, others)
            if len(joined) == len(others):
                return joined
        return reduce(add_observation, self._news, [*incidents.values()])

    def _is_own_draft(self, incident: Incident) -> bool:
        """Whether this task has opened it, and has yet to send it."""
        is_own = incident.opened_at == self._own.run.checked_at and incident.runs[:1] == (self._own.run,)
        is_new = incident.key not in (*self._remembered, *(it.key for it in self._found.incidents))
        return is_own and is_new and not incident.was_tried

    def _recall_what_was_sent(self) -> None:
        """Remember the copy's messages, so that the next write puts back any that the record has lost."""
        self._may_be_stale, self._merged = False, None
        for incident in self._copy.read().incidents:
            if incident.was_tried:
                self._remember(incident)

    def _remember(self, incident: Incident) -> None:
        unlocked = replace(incident, told={name: replace(told, lock=None) for name, told in incident.told.items()})
        self._remembered[incident.key] = unlocked.combined_with(self._remembered.get(incident.key, unlocked))

    # What is due

    def _due(self, incidents: Iterable[Incident]) -> Iterator[_Due]:
        for incident in (it for it in incidents if it.concerns(self._own)):
            kinds = {name: decide(incident, name, self._policy(incident, name), self._now) for name in incident.told}
            events = {
                recipient: kind
                for kind in EventKind
                if (subscribed := [name for name in kinds if kinds[name] is kind])
                for recipient in self._channel.recipients(kind, subscribed)
            }
            due = (_Due(incident, recipient, kind) for recipient, kind in events.items())
            yield from (it for it in due if it.kind is EventKind.UPDATED or not it.told.has_all_clear)

    def _policy(self, incident: Incident, recipient: str) -> PingPolicy:
        policy = self._alerter.policy
        # Only a recipient's own notifier knows how often it wants a reminder.
        if recipient not in self._channel.subscribers(failed_check=incident.cause is not None):
            policy = replace(policy, remind_every=None)
        may_ping = incident.is_open or (not incident.told[recipient].has_all_clear and incident.ledger.owed)
        # A new incident is stored in any case, so its mute can be read in the pause after that.
        is_stored = self._has_written or any(it.key == incident.key for it in self._found.incidents)
        mute = self._mute() if may_ping and is_stored else None
        return replace(policy, muted_until=mute.until) if mute else policy

    def _read_mute(self) -> Mute | None:
        """Read only when there may be a ping, so that a healthy run does not pay for it."""
        with _unless_it_fails("read whether the feed is muted, so it counts as not"):
            return Mute.from_text(self._alerter.variables.get(mute_key(self._own.feed)))
        return None

    def _next_at(self, incidents: Sequence[Incident]) -> datetime | None:
        if any(self._due(incidents)):
            return self._now
        mine = (it for it in incidents if it.concerns(self._own))
        times = (next_ping_at(it, told, self._policy(it, name)) for it in mine for name, told in it.told.items())
        return min((time for time in times if time and time > self._now), default=None)

    # The lock

    def _merge_into(self, stored: Incidents) -> Sequence[Incident]:
        wanted = self._wanted(stored)
        # Look-ups may have come between the first read and the first write.
        if wanted != stored and not self._has_written and (latest := self.record.fresh()) is not stored:
            stored, wanted = latest, self._wanted(latest)
        if wanted != stored:
            self.record.write(wanted)
            self._merged, self._has_written = wanted, True
            self._may_be_stale |= self.record.has_stalled
        return wanted.incidents

    def _wanted(self, stored: Incidents) -> Incidents:
        """The record with this task's news and answers, and its signature on whatever is due and free."""
        incidents = {incident.key: incident for incident in self._with_news(stored)}
        unsent = list(self._due(incidents.values()))
        for it in unsent:
            if it.address not in self._failed and (self._holds(it.told) or self._is_free(it.told.lock)):
                # A lock that nobody renews is that of a killed task, or one that a stale write has brought back.
                self._may_be_stale |= it.told.lock is not None and not self._holds(it.told)
                signed = replace(it.told, lock=self._signature)
                incidents[it.incident.key] = incidents[it.incident.key].with_told(it.recipient, signed)
        needed = {it.incident.key for it in unsent}
        kept = [it for it in incidents.values() if it.key in needed or not it.has_expired(self._now)]
        surplus = {it.key for it in sorted(kept, key=lambda it: it.is_open)[:-_MAX_INCIDENTS]}
        return Incidents(tuple(it for it in kept if it.key not in surplus))

    def _holds(self, told: Told) -> bool:
        return told.lock is not None and told.lock.startswith(self._me)

    def _is_free(self, lock: str | None) -> bool:
        return lock is None or self.record.is_detached or self.record.is_unchanged_for(_ABANDONED_AFTER_SECONDS)

    def _may_leave(self, due: Sequence[_Due]) -> bool:
        """Whether nothing is due, or this task has waited long enough for others who have shown that they are alive."""
        are_sending = all(" " in (it.told.lock or "") for it in due)
        return not due or self.record.age > (_WAIT_FOR_LOCK_SECONDS if are_sending else GIVE_UP_AFTER_SECONDS)

    def _sign_again(self) -> None:
        """Change the record, so that waiting tasks see that this one is alive."""
        self._signature = f"{self._me} {self.record.age:.1f}"
        self._merge_into(self.record.read())

    # Sending

    def _send(self, due: _Due) -> None:
        incident, recipient, kind = due
        told = replace(due.told, lock=None, attempts=due.told.attempts + 1)
        for backoff in (*_BACKOFF_SECONDS, None):
            event = event_for(incident, kind, told, self._alerter.style, self._now, self._report_on(incident))
            try:
                message = self._deliver_in_time(event, recipient)
                told = decision.after_delivery(incident, told, kind, message, self._now)
                break
            except DeliveryError as error:
                told = decision.after_lost_answer(incident, told, kind, self._now) if error.unconfirmed else told
                if error.unconfirmed and not told.lost_answers:
                    break  # It has been lost so often that it counts as delivered.
                seconds = error.retry_after or backoff or 0
                if not (error.transient and backoff) or self.record.age + seconds > _RETRY_FOR_SECONDS:
                    where = self._channel.destination
                    log.error("%s: could not deliver a message, and will try again later: %s", where, error.reason)
                    self._failed.add(due.address)
                    break
                while seconds > 0:
                    self.record.wait(min(seconds, _SIGN_EVERY_SECONDS))
                    self._sign_again()
                    seconds -= _SIGN_EVERY_SECONDS
        self._remember(incident.with_told(recipient, told))
        if event.news:
            self._has_told = True
            self.record.renew_patience()
        self._signature = f"{self._me} {self.record.age:.1f}"

    def _report_on(self, incident: Incident) -> CompletenessReport | None:
        """This task's report about the incident's days, or else its own."""
        reports = [seen.report for seen in self._news if seen.report]
        return next((it for it in reports if set(it.window.days) & set(incident.days)), self._news[0].report)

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
