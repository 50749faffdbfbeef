"""What can go wrong with a calendar."""

from __future__ import annotations

from datetime import date


class UnknownCalendarError(ValueError):
    """No calendar has this id."""


class ExchangeCalendarError(ValueError):
    """An exchange calendar was asked for, and the ``exchanges`` extra is not installed."""


class CalendarRangeError(ValueError):
    """The answer depends on ``day``, for which the calendar has no data."""

    def __init__(self, message: str, day: date) -> None:
        super().__init__(message)
        self.day = day

    def __reduce__(self) -> tuple[type[CalendarRangeError], tuple[str, date]]:
        return type(self), (str(self), self.day)
