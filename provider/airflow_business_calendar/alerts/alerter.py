"""Takes a task's observation to the incidents, and their unsent events to a channel."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import NamedTuple

from airflow_business_calendar.alerts import wording
from airflow_business_calendar.alerts.events import AlertEvent, Channel, DeliveryError, EventKind, Text
from airflow_business_calendar.alerts.grouping import JOIN_WITHIN, add_observation, is_unchecked
from airflow_business_calendar.alerts.incident import Delivery, Incident, MessageRef
from airflow_business_calendar.alerts.lock import LockLostError
from airflow_business_calendar.alerts.observation import Observation
from airflow_business_calendar.alerts.records import KeyValueStore, Records
from airflow_business_calendar.alerts.store import IncidentStore, ScopeIndex, scope_of
from airflow_business_calendar.alerts.time_limit import TimeLimitError, call_within

# Each of these waits leaves a task time to store what is unsent within ten seconds.
_WAIT_FOR_LOCK_SECONDS = 7.5
_WAIT_FOR_ANSWER_SECONDS = 8
_RETRY_FOR_SECONDS = 9

_BACKOFF_SECONDS = (0.5, 1, 2, 4)
_MAX_UNCONFIRMED_COPIES = 2
# After holding the lock for this long, the holder looks at the inbox again: its writers may have given up waiting.
_SLOW_ROUND_SECONDS = 3
_MAX_ROUNDS = 3

log = logging.getLogger(__name__)


class _Unsent(NamedTuple):
    key: str
    recipient: str
    kind: EventKind


@dataclass(frozen=True, kw_only=True)
class Alerter:
    """Keeps one channel up to date. It is safe to use from many tasks at once."""

    variables: KeyValueStore
    channel: Channel
    now: datetime
    display_zone: tzinfo | None = None

    def notify(self, seen: Observation) -> bool:
        """Open, join, update or resolve incidents, as the observation calls for. False if something is still unsent."""
        if seen.is_bad_news:
            opening = EventKind.COULD_NOT_CHECK if seen.is_failed_check else EventKind.OPENED
            seen = replace(seen, recipients=tuple(self.channel.subscribers(opening)))
        records = Records(self.variables)
        index = ScopeIndex(records, self.channel.destination)
        own_scope = scope_of(seen.feed.source, self.channel.destination)
        # A task that is cleared after its pattern was corrected still waits in the scope of the old pattern.
        former_scopes = [scope for scope in index.scopes_awaiting(seen.task) if scope != own_scope]
        is_sent = self._notify_scope(IncidentStore(records, own_scope), index, seen)
        for scope in former_scopes:
            is_sent &= self._notify_scope(
                IncidentStore(records, scope), index, replace(seen, recipients=(), inherited=())
            )
        index.sweep(self.now)
        return is_sent

    def _notify_scope(self, store: IncidentStore, index: ScopeIndex, seen: Observation) -> bool:
        incidents = store.incidents()
        if not self._is_done(store, incidents, seen):
            index.add(store.scope, self.now)
            self.channel.prepare()
            self._await_handling(store, seen)
            incidents = store.incidents()
            if not incidents and store.lock.is_taken():
                return False
        index.update(store.scope, incidents)
        return self._is_recorded(incidents, seen) and not any(self._unsent(incidents))

    def _is_recorded(self, incidents: Sequence[Incident], seen: Observation) -> bool:
        return add_observation(incidents, seen, self.now) == incidents

    def _is_done(self, store: IncidentStore, incidents: Sequence[Incident], seen: Observation) -> bool:
        if not self._is_recorded(incidents, seen) or any(self._unsent(incidents)):
            return False
        if seen.is_bad_news:
            return True
        # Good news may be about a gap that is still in the inbox, where a killed holder may have left it.
        return not store.lock.is_taken() and all(incident.expires_at > self.now for incident in incidents)

    def _await_handling(self, store: IncidentStore, seen: Observation) -> None:
        """Wait until this task or another has handled the observation, or else leave it in the inbox."""
        lock = store.lock
        store.submit(seen)
        while lock.age < _WAIT_FOR_LOCK_SECONDS:
            if lock.try_acquire():
                try:
                    # A rival may have overwritten the entry, which is all that is left of it if this task is killed.
                    store.submit(seen)
                    self._handle_inbox(store, seen)
                    return
                except LockLostError:
                    log.info("Another task has taken over this feed's alerts")
                finally:
                    lock.release()
            lock.wait_a_moment()
            incidents = store.incidents()
            if self._is_done(store, incidents, seen):
                store.remove_from_inbox([seen.id])
                return
            if not (seen.is_bad_news and self._is_recorded(incidents, seen)):
                store.submit(seen)
        log.warning("Another task is busy with this feed's alerts. It, or the next to run, will send this one's news.")

    # Everything below runs under the lock.

    def _handle_inbox(self, store: IncidentStore, seen: Observation) -> None:
        """Record everything in the inbox, and send what that calls for."""
        observations = {seen.id: seen}
        failed: set[_Unsent] = set()
        for _ in range(_MAX_ROUNDS):
            began = store.lock.age
            observations |= {observation.id: observation for observation in store.inbox()}
            if not observations:
                break
            incidents = self._record(store, list(observations.values()))
            failed = self._send_all(store, incidents, failed, seen)
            store.remove_from_inbox(observations)
            if store.lock.age - began < _SLOW_ROUND_SECONDS:
                break
            observations = {}
        else:
            # A healthy run does not read the inbox, but it does send what the incidents have left unsent.
            leftover = store.inbox()
            self._record(store, leftover)
            store.remove_from_inbox([observation.id for observation in leftover])
        self._tidy(store)

    def _tidy(self, store: IncidentStore) -> None:
        """Drop the incidents that have expired, and the reports that no unsent event needs: each may take 100 kB."""
        store.lock.renew()
        incidents = store.incidents()
        needs_report = {unsent.key for unsent in self._unsent(incidents)}
        current = [incident for incident in incidents if incident.expires_at > self.now]
        if current != incidents or any(it.report and it.key not in needs_report for it in current):
            store.save([it if it.key in needs_report else replace(it, report=None) for it in current])

    def _record(self, store: IncidentStore, observations: Sequence[Observation]) -> list[Incident]:
        store.lock.renew()
        before = incidents = store.incidents()
        for observation in sorted(observations, key=lambda observation: observation.checked_at):
            incidents = add_observation(incidents, observation, self.now)
        if incidents != before:
            store.save(incidents)
        return incidents

    def _unsent(self, incidents: Sequence[Incident]) -> Iterator[_Unsent]:
        for incident in incidents:
            for kind, subscribed in self._events_due(incident):
                for recipient in self.channel.recipients(kind, subscribed) if subscribed else ():
                    if not incident.deliveries.get(recipient, Delivery()).has_all_clear:
                        yield _Unsent(incident.key, recipient, kind)

    def _events_due(self, incident: Incident) -> Iterator[tuple[EventKind, list[str]]]:
        def those(condition: Callable[[Delivery], bool]) -> list[str]:
            return [name for name, delivery in incident.deliveries.items() if condition(delivery)]

        def lacks_opening(delivery: Delivery) -> bool:
            # With every answer lost, it may be that no copy arrived. Then a late alert is better than none.
            is_in_doubt = delivery.given_up_at is not None and self.now - delivery.given_up_at > JOIN_WITHIN
            return not delivery.notified or is_in_doubt

        if incident.is_open:
            yield EventKind.COULD_NOT_CHECK if incident.is_failed_check else EventKind.OPENED, those(lacks_opening)
            yield EventKind.UPDATED, those(lambda it: not lacks_opening(it) and it.revision != incident.revision)
        else:
            # What was over before anyone heard of it is dropped, unless it leaves days unchecked.
            leaves_work = incident.is_failed_check and any(is_unchecked(it, incident) for it in incident.waiters)
            yield EventKind.RESOLVED, those(lambda it: it.notified or it.unconfirmed_copies > 0 or leaves_work)

    def _send_all(
        self, store: IncidentStore, incidents: Sequence[Incident], failed_before: set[_Unsent], seen: Observation
    ) -> set[_Unsent]:
        """Alerts go first. Returns all that this task has failed to send."""
        failed = set(failed_before)
        due = [unsent for unsent in self._unsent(incidents) if unsent not in failed]
        for unsent in sorted(due, key=lambda unsent: not unsent.kind.is_opening):
            # Every recipient gets one try, however long the others took to fail.
            is_hopeless = store.lock.age > _WAIT_FOR_LOCK_SECONDS and any(
                it.recipient == unsent.recipient for it in failed
            )
            if is_hopeless or not self._send_with_retries(store, unsent, seen):
                failed.add(unsent)
        return failed

    def _send_with_retries(self, store: IncidentStore, unsent: _Unsent, seen: Observation) -> bool:
        for backoff in (*_BACKOFF_SECONDS, None):
            try:
                self._send(store, unsent, seen)
                return True
            except DeliveryError as error:
                wait = error.retry_after or backoff
                if not error.transient or backoff is None or not wait or store.lock.age + wait > _RETRY_FOR_SECONDS:
                    log.error("%r could not deliver a message, and will try again later: %s", self.channel, str(error))
                    break
                store.lock.hold_for(wait)
        return False

    def _send(self, store: IncidentStore, unsent: _Unsent, seen: Observation) -> None:
        store.lock.renew()
        key, recipient, kind = unsent
        incident = next((incident for incident in store.incidents() if incident.key == key), None)
        if incident is None or unsent not in self._unsent([incident]):
            return
        before = incident.deliveries.get(recipient, Delivery())
        if kind.is_opening and before.given_up_at:
            before = Delivery()
        elif kind is EventKind.RESOLVED and not before.notified:
            before = Delivery(notified=True)  # Copies of the alert do not count as copies of the all-clear.
        after = Delivery(
            notified=True,
            message=before.message,
            revision=incident.revision,
            topics=tuple(dict.fromkeys([*before.topics, *incident.topics])),
            given_up_at=before.given_up_at,
            has_all_clear=kind is EventKind.RESOLVED,
        )
        if before.unconfirmed_copies < _MAX_UNCONFIRMED_COPIES:
            message = self._deliver(store, self._event(incident, kind, before, seen), recipient, before)
            after = replace(after, message=message)
        elif kind.is_opening:
            after = replace(after, given_up_at=self.now)
        store.save_delivery(key, recipient, after, pinged_at=seen.checked_at if kind.is_opening else None)

    def _deliver(self, store: IncidentStore, event: AlertEvent, recipient: str, before: Delivery) -> MessageRef | None:
        """A copy is counted first, so that tasks which take a slow holder for dead do not each send another."""
        in_flight = replace(before, unconfirmed_copies=before.unconfirmed_copies + 1)
        if event.news:
            store.save_delivery(event.key, recipient, in_flight)
        try:
            return self._deliver_in_time(store, event, recipient, before.message)
        except DeliveryError as error:
            may_have_arrived = replace(in_flight, may_have_pinged=True)
            store.save_delivery(event.key, recipient, may_have_arrived if error.unconfirmed else before)
            raise

    def _deliver_in_time(
        self, store: IncidentStore, event: AlertEvent, recipient: str, message: MessageRef | None
    ) -> MessageRef | None:
        def keep_the_lock() -> None:
            if self.channel.is_self_contained:
                with suppress(LockLostError):  # The answer is still worth storing.
                    store.lock.renew()

        try:
            return call_within(
                _WAIT_FOR_ANSWER_SECONDS, lambda: self.channel.deliver(event, recipient, message), keep_the_lock
            )
        except TimeLimitError:
            reason = f"there was no answer within {_WAIT_FOR_ANSWER_SECONDS} seconds"
            raise DeliveryError(reason, unconfirmed=bool(event.news)) from None

    def _event(self, incident: Incident, kind: EventKind, delivery: Delivery, seen: Observation) -> AlertEvent:
        status = wording.status(incident, self.display_zone)
        news: Text | None = status
        if kind is EventKind.UPDATED:
            news = wording.additions(incident, delivery.topics, self.display_zone)
        elif kind is EventKind.RESOLVED:
            news = None if incident.ends_quietly else wording.all_clear(incident)
        return AlertEvent(
            kind=kind,
            key=incident.key,
            feed=incident.feed or incident.source,
            days=incident.days,
            status=status,
            news=news,
            pings=kind.is_opening and not delivery.may_have_pinged,
            report=None if kind is EventKind.COULD_NOT_CHECK else incident.report or seen.report,
        )
