"""A lock, as far as one can be had from a store with no atomic operation.

This is Fischer's protocol: sign a free key, pause until rivals who also saw it free have signed, and go on if the
signature still stands. The holder signs again before each step. A signature that stays the same for a few seconds
belongs to a killed task, and counts as free. That compares no clocks of different machines.
"""

from __future__ import annotations

import random
from time import monotonic, sleep
from uuid import uuid4

from airflow_business_calendar.alerts.records import Records

_SIGNING_PAUSE_SECONDS = 0.5
_ABANDONED_AFTER_SECONDS = 4


class LockLostError(Exception):
    """Another task took the holder for dead, and has the lock."""


class Lock:
    def __init__(self, records: Records, key: str) -> None:
        self._records = records
        self._key = key
        self._me = uuid4().hex
        self._renewals = 0
        self._wanted_since: float | None = None
        self._signature_seen_at = monotonic()
        self._signature: tuple[str, int] | None = None

    @property
    def age(self) -> float:
        """The seconds since this task first tried to get the lock."""
        return 0 if self._wanted_since is None else monotonic() - self._wanted_since

    def is_taken(self) -> bool:
        return self._holder() is not None

    def try_acquire(self) -> bool:
        if self._wanted_since is None:
            self._wanted_since = monotonic()
        if self.is_taken() and monotonic() - self._signature_seen_at < _ABANDONED_AFTER_SECONDS:
            return False
        self._sign()
        if not self.is_taken():
            return True  # The store is failing, so there is nothing to wait for.
        sleep(_SIGNING_PAUSE_SECONDS)
        return self._holder() == self._me

    def wait_a_moment(self) -> None:
        """Pause between two tries, for a random time, so that rivals do not keep overwriting each other."""
        sleep(random.uniform(0.2, 0.6))

    def renew(self) -> None:
        """Show that the holder is alive. Raises ``LockLostError`` if it is too late for that."""
        if self._holder() not in (self._me, None):
            raise LockLostError
        self._sign()

    def hold_for(self, seconds: float) -> None:
        while seconds > 0:
            sleep(min(seconds, 1))
            seconds -= 1
            self.renew()

    def release(self) -> None:
        if self._holder() == self._me:
            self._records.write(self._key, None)

    def _sign(self) -> None:
        self._renewals += 1
        self._records.write(self._key, {"holder": self._me, "renewals": self._renewals})

    def _holder(self) -> str | None:
        signature = self._records.read(self._key, lambda data: (str(data["holder"]), int(data["renewals"])))
        if signature != self._signature:
            self._signature, self._signature_seen_at = signature, monotonic()
        return signature[0] if signature else None
