"""The options that go with an id: its weekend, its kinds of holiday, and what it does beyond its data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.day_sets import WEEKDAYS
from airflow_business_calendar.calendars.definitions import FromSource
from airflow_business_calendar.calendars.ids import resolve
from airflow_business_calendar.calendars.public_holidays import PUBLIC

# Any start of a name from three letters on. Numbers are refused: 5 is Saturday to Python, but Friday to cron and ISO.
_WEEKDAY_NUMBERS = {name[:size].lower(): n for n, name in enumerate(WEEKDAYS) for size in range(3, len(name) + 1)}


@dataclass(frozen=True, slots=True)
class IdOptions:
    """Checked values of the arguments of ``get_calendar`` that have these names."""

    weekend: tuple[int, ...] | None
    categories: frozenset[str] | None
    beyond_data: str

    @classmethod
    def of(
        cls, weekend: Iterable[str] | None = None, categories: Iterable[str] | None = None, beyond_data: str = "error"
    ) -> IdOptions:
        if beyond_data not in ("error", "weekdays"):
            raise ValueError(f"beyond_data is {beyond_data!r}. Use 'error' or 'weekdays'.")
        return cls(
            weekend=None if weekend is None else _weekend(weekend),
            categories=None if categories is None else frozenset(_words(categories, "categories", "['bank']")),
            beyond_data=beyond_data,
        )

    def calendar_of(self, calendar_id: str) -> Calendar:
        """The calendar of one id from the libraries, with these options."""
        source, alias = resolve(calendar_id)
        categories = self.categories or frozenset()
        if categories and (unknown := sorted(categories.difference(source.supported_categories))):
            supported = ", ".join(sorted(source.supported_categories))
            way_out = f"It has: {supported}." if supported else "It has none: leave categories out."
            raise ValueError(f"the calendar {alias} has no holiday category {unknown[0]!r}. {way_out}")
        return Calendar(FromSource(source, alias, self.weekend, tuple(sorted(categories - {PUBLIC})), self.beyond_data))

    def finished(self, calendar: Calendar) -> Calendar:
        """``calendar``, which can take no options, if none were given."""
        if self.weekend is not None or self.categories is not None or self.beyond_data != "error":
            raise ValueError(
                f"weekend, categories and beyond_data apply to an id, and {calendar.label} is a finished calendar. "
                "Give them where it is defined."
            )
        return calendar


def _words(values: object, argument: str, example: str) -> list[str]:
    words = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not all(isinstance(word, str) for word in words):
        raise ValueError(f"{argument} is {values!r}. Give a list of names, such as {example}.")
    return [str(word).strip().lower() for word in words]


def _weekend(names: Iterable[str]) -> tuple[int, ...]:
    words = _words(names, "weekend", "['fri', 'sat']")
    for word in words:
        if word not in _WEEKDAY_NUMBERS:
            raise ValueError(f"weekend has {word!r}, which is no weekday. Give a list such as ['fri', 'sat'].")
    weekend = tuple(sorted({_WEEKDAY_NUMBERS[word] for word in words}))
    if len(weekend) == len(WEEKDAYS):
        raise ValueError("weekend has all seven days, so no day would be open. List only the days off.")
    return weekend
