"""Decides, for each outcome of a check, whether to post, edit, give the all-clear or stay quiet."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Protocol

from airflow_business_calendar.alerts import messages
from airflow_business_calendar.alerts.incident import FailedCheck, Gate, Incident, Post
from airflow_business_calendar.alerts.ledger import Ledger, digest
from airflow_business_calendar.alerts.markup import Message
from airflow_business_calendar.partitions import CompletenessReport, PartitionCheckError

_MAX_EDITS_IN_A_ROW = 5


class DeliveryError(Exception):
    """A message was not delivered. The text is safe to log."""


class MessageGoneError(DeliveryError):
    """The message was deleted, or can no longer be edited."""


class Channel(Protocol):
    def post(self, message: Message, reply_to: Post | None = None) -> Post | None:
        """Send the message. The result is None where messages can be neither edited nor replied to."""

    def edit(self, post: Post, message: Message) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Alerter:
    """Tells one channel about one gate's source. Both methods are idempotent, and may raise ``DeliveryError``."""

    gate: Gate
    ledger: Ledger
    channel: Channel
    display_zone: tzinfo | None = None
    mention: str = ""

    def on_report(self, report: CompletenessReport) -> None:
        """Open an incident for a real gap, and bring up to date whatever else this check has news about."""
        known = self.ledger.incidents_touching(report.window)
        due = [self._reload(incident, report) for incident in known if self._note(incident, report)]
        is_new = _has_real_gap(report) and not any(incident.accounts_for(report) for incident in known)
        if is_new:
            due.insert(0, self._open(report))
        self._publish_all(due, report)
        self._clear_failed_checks(report, superseded=is_new)

    def on_check_error(self, error: PartitionCheckError) -> None:
        """Say, once for each window, that the check could not run."""
        key = self.ledger.failed_check_key(error.window)
        check = FailedCheck(
            gate=self.gate, source=error.source, window=error.window, reason_digest=digest(error.reason)
        )
        known = self.ledger.failed_check(key)
        if not known or known.source != check.source:
            post = self.channel.post(messages.could_not_check(check, error.reason, self.mention))
            self.ledger.save_failed_check(replace(check, post=post))
        elif known.post and known.reason_digest != check.reason_digest:
            post = self._edit_or_post(known.post, messages.could_not_check(check, error.reason))
            self.ledger.save_failed_check(replace(check, post=post))
        self.ledger.change_follow_ups(add=[key])

    def _open(self, report: CompletenessReport) -> Incident:
        incident = Incident.of(self.gate, report)
        self.ledger.drop_notes(incident)  # left behind if someone deleted an earlier record by hand
        self.ledger.save_incident(incident)
        self.ledger.index_gaps(incident)
        return incident

    def _note(self, incident: Incident, report: CompletenessReport) -> bool:
        """Record the days that the report changes. True if the channel is now behind."""
        before, after = incident.by_day(), incident.updated(report).by_day()
        changed = {day: hours for day, hours in after.items() if hours != before.get(day)}
        self.ledger.note_days(incident, changed)
        return bool(changed) or not incident.told or not incident.is_open

    def _reload(self, incident: Incident, report: CompletenessReport) -> Incident:
        # Each run notes its own days before it reads the others', so the last of several runs sees them all.
        return (self.ledger.incident(self.ledger.incident_key(incident.window)) or incident).updated(report)

    def _publish_all(self, incidents: list[Incident], report: CompletenessReport) -> None:
        """Publish these, then what earlier runs could not deliver. What fails is left to the next run."""
        owed = self.ledger.follow_ups("incident")
        given = {self.ledger.incident_key(incident.window): incident for incident in incidents}
        keys = list(dict.fromkeys([*given, *owed]))
        done = 0
        try:
            for key in keys:
                if incident := given.get(key) or self.ledger.incident(key):
                    self._publish(incident, report)
                done += 1
        finally:
            if keys:
                self.ledger.change_follow_ups(add=keys[done:], remove=keys[:done])

    def _publish(self, incident: Incident, report: CompletenessReport) -> None:
        if incident.told and incident.is_open:
            self._update(incident, report)
        elif incident.told:
            self._close(incident)
        elif incident.is_open:
            self._announce(incident)
        else:
            self.ledger.delete_incident(incident)

    def _announce(self, incident: Incident) -> None:
        post = self.channel.post(messages.status(incident, self.display_zone, self.mention))
        self.ledger.save_incident(replace(incident, told=True, post=post))
        # Runs for different hours of one day share that day's key, and one may have overwritten this entry.
        self.ledger.index_gaps(incident)

    def _update(self, incident: Incident, report: CompletenessReport) -> None:
        """Edit the message, and again if another run had news meanwhile: this edit may have landed on top of its."""
        for _ in range(_MAX_EDITS_IN_A_ROW):
            if not incident.post:
                return
            post = self._edit_or_post(incident.post, messages.status(incident, self.display_zone))
            if post != incident.post:
                self.ledger.save_incident(replace(incident, post=post))
            latest = incident.filled() if self.ledger.is_deleted(incident) else self._reload(incident, report)
            if latest.hours == incident.hours:
                return
            incident = replace(latest, post=post)

    def _close(self, incident: Incident) -> None:
        self.ledger.ask_for_turn(incident)
        try:
            thread = self._edit_if_there(incident.post, messages.status(incident, self.display_zone))
            if not self.ledger.has_lost_turn(incident):
                self.channel.post(messages.all_clear(incident), reply_to=thread)
                self.ledger.delete_incident(incident)
        finally:
            self.ledger.end_turn(incident)

    def _clear_failed_checks(self, report: CompletenessReport, *, superseded: bool) -> None:
        """Mark each "could not check" as over. The last gets a reply, unless a new alert has just shown as much."""
        listed = self.ledger.follow_ups("failed_check")
        own = [self.ledger.failed_check_key(window) for window in (None, report.window)]
        checks = {
            key: check
            for key in dict.fromkeys([*listed, *own])
            if (check := self.ledger.failed_check(key))
            and (check.source == report.source or check.gate.run_id == self.gate.run_id)
        }
        for position, (key, check) in enumerate(checks.items(), start=1):
            message = messages.works_again(check, report)
            thread = self._edit_if_there(check.post, message)
            if position == len(checks) and not superseded:
                self.channel.post(message, reply_to=thread)
            self.ledger.delete(key)
        if listed:
            self.ledger.change_follow_ups(remove=listed)

    def _edit_or_post(self, post: Post, message: Message) -> Post | None:
        return self._edit_if_there(post, message) or self.channel.post(message)

    def _edit_if_there(self, post: Post | None, message: Message) -> Post | None:
        """The post, if there was one to edit."""
        if post:
            with suppress(MessageGoneError):
                self.channel.edit(post, message)
                return post
        return None


def _has_real_gap(report: CompletenessReport) -> bool:
    return len(report.missing) > report.allow_missing
