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
        ledger = self.ledger
        if _has_real_gap(report) or ledger.incidents_touching(report.window) or ledger.outbox() or self._cured(report):
            with ledger.turn():
                self._follow_incidents(report)
                self._close_failed_checks(report)

    def on_check_error(self, error: PartitionCheckError) -> None:
        """Say, once for each window, that the check could not run."""
        check = FailedCheck(
            gate=self.gate, source=error.source, window=error.window, reason_digest=digest(error.reason)
        )
        with self.ledger.turn():
            checks = self.ledger.failed_checks()
            others = [other for other in checks if not other.is_same_check(check)]
            told = next((other for other in checks if other.is_same_check(check) and other.told), None)
            if not told:
                # Stored first, so that if this post fails, the next working check still names the unchecked window.
                self.ledger.save_failed_checks([*others, check])
                post = self.channel.post(messages.could_not_check(check, error.reason, self.mention))
            elif told.post and told.reason_digest != check.reason_digest:
                post = self._edit_or_post(told.post, messages.could_not_check(check, error.reason))
            else:
                return
            self.ledger.save_failed_checks([*others, replace(check, told=True, post=post)])

    def _follow_incidents(self, report: CompletenessReport) -> None:
        """Store all the news, then send it. What a failure or a kill cuts short stays in the outbox."""
        known = self.ledger.incidents_touching(report.window)
        behind = [incident.id for incident in known if self._store_news(incident, report)]
        self.ledger.change_outbox(add=behind)
        if _has_real_gap(report) and not any(incident.accounts_for(report) for incident in known):
            opened = Incident.of(self.gate, report)
            self.ledger.save(opened)
            self.ledger.change_outbox(add=[opened.id])
            self._send(opened)
            self.ledger.change_outbox(remove=opened.id)
        for incident_id in dict.fromkeys([*behind, *self.ledger.outbox()]):
            # Read again: of several runs that missed their turns, the last to store its days sees them all.
            if incident := self.ledger.incident(incident_id):
                self._send(incident.updated(report))
            self.ledger.change_outbox(remove=incident_id)

    def _store_news(self, incident: Incident, report: CompletenessReport) -> bool:
        """True if the channel is now behind."""
        updated = incident.updated(report)
        if updated.hours == incident.hours:
            return not (incident.told and incident.is_open)
        self.ledger.save(updated, was=incident)
        return True

    def _send(self, incident: Incident) -> None:
        status = messages.status(incident, self.display_zone, "" if incident.told else self.mention)
        if not incident.is_open:
            if incident.told:
                self.channel.post(messages.all_clear(incident), reply_to=self._edit_if_there(incident.post, status))
            self.ledger.delete(incident)
        elif not incident.told:
            self.ledger.save(replace(incident, told=True, post=self.channel.post(status)), was=incident)
        elif incident.post and (post := self._edit_or_post(incident.post, status)) != incident.post:
            self.ledger.save(replace(incident, post=post), was=incident)

    def _cured(self, report: CompletenessReport) -> list[FailedCheck]:
        """The failed checks of this source, and those of this run, whose source has been corrected since."""
        # A report with no hour decided, as on a closed day, may not have asked S3 at all.
        checks = self.ledger.failed_checks() if report.present or report.missing else []
        return [check for check in checks if check.source == report.source or check.gate.run_id == self.gate.run_id]

    def _close_failed_checks(self, report: CompletenessReport) -> None:
        """Mark each "could not check" as over, and say so once if that is news or leaves something to do."""
        if not (cured := self._cured(report)):
            return
        thread = None
        for check in cured:
            thread = self._edit_if_there(check.post, messages.works_again([check], report, self.gate))
        # After an alert about a gap, "works again" would read as its all-clear.
        is_news = any(check.told for check in cured) and not _has_real_gap(report)
        if is_news or any(check.is_left_unchecked_by(report, self.gate) for check in cured):
            self.channel.post(messages.works_again(cured, report, self.gate), reply_to=thread)
        self.ledger.save_failed_checks([check for check in self.ledger.failed_checks() if check not in cured])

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
