"""What can go wrong with a calendar."""

from __future__ import annotations

from datetime import date


class UnknownCalendarError(ValueError):
    """No calendar has this id. The message names the nearest ones.

    >>> try:
    ...     get_calendar("Japan")
    ... except UnknownCalendarError as error:
    ...     print(error)
    no calendar 'Japan'. Did you mean 'JP' (Japan)? ...
    """


class ExchangeCalendarError(ValueError):
    """An exchange calendar was asked for, and the ``exchanges`` extra is not installed.

    >>> try:
    ...     calendar = get_calendar("exchange:NYSE")
    ... except ExchangeCalendarError:
    ...     calendar = get_calendar("NYSE")  # the same days, without the hours
    """


class CalendarRangeError(ValueError):
    """The answer depends on ``day``, for which the calendar has no data.

    >>> try:
    ...     get_calendar("ECB").is_working_day(date(1990, 1, 2))
    ... except CalendarRangeError as error:
    ...     print(error.day)
    1990-01-02
    """

    def __init__(self, message: str, day: date) -> None:
        super().__init__(message)
        self.day = day

    def __reduce__(self) -> tuple[type[CalendarRangeError], tuple[str, date]]:
        return type(self), (str(self), self.day)
