"""A slow and obvious reading of docs/reference/rules.md: lists of days, and walks of one day at a time.

It shares no code with the engine, and reads only a rule's fields.
"""

from calendar import monthrange
from datetime import date
from functools import cache
from itertools import pairwise

from tests.rules.support import DAY, every_day

YEARS = range(2017, 2036)
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def clamped(year, month, day):
    return date(year, month, min(day, monthrange(year, month)[1]))


def retail_starts(periods):
    for year in YEARS:
        month_end = clamped(year, periods.year_end_month, 31)
        around = every_day(month_end - 7 * DAY, month_end + 7 * DAY * periods.nearest)
        ends = [day for day in around if WEEKDAYS[day.weekday()] == periods.year_end_weekday]
        start = min(ends, key=lambda day: abs(day - month_end)) + DAY
        for weeks in periods.pattern.split("-") * 4:
            yield start
            start += int(weeks) * 7 * DAY


@cache
def _periods(frequency, week_start, year_start, retail, base_day):
    days = every_day(date(YEARS[0], 1, 1), date(YEARS[-1], 12, 31))
    if frequency == "daily":
        starts = days
    elif frequency == "weekly":
        starts = [day for day in days if WEEKDAYS[day.weekday()] == week_start]
    elif retail:
        starts = list(retail_starts(retail))[:: MONTHS[frequency]]
    else:
        months = [month for month in range(1, 13) if (month - year_start) % MONTHS[frequency] == 0]
        starts = [clamped(year, month, base_day) for year in YEARS for month in months]
    return [(start, following - DAY) for start, following in pairwise(starts)]


def periods_of(rule, base_day):
    return _periods(rule.frequency, rule.week_start or "mon", rule.year_start, rule.periods, base_day)


def counted_anchor(rule, start, end, calendar):
    if rule.kind == "absolute" and rule.frequency != "daily":
        start, end = start.replace(day=1), clamped(start.year, start.month, 31)
    days = every_day(start, end)
    if rule.kind in ("operating", "closed"):
        days = [day for day in days if calendar.is_working_day(day) == (rule.kind == "operating")]
    counted = [day for day in days if rule.weekday in (None, WEEKDAYS[day.weekday()])]
    if rule.start_day == "month_end":
        return counted[::-1][rule.day] if rule.day < len(counted) else None
    if rule.day < 0:
        return counted[rule.day] if -rule.day <= len(counted) else None
    if rule.day <= len(counted):
        return counted[rule.day - 1]
    return days[-1] if days and rule.if_missing == "last" else None


def registered_anchor(rule, repeats):
    first = rule.registered_on
    if repeats < 0:
        return None
    if rule.frequency not in MONTHS:
        return first + repeats * DAY * (7 if rule.frequency == "weekly" else 1)
    years, month = divmod(first.month - 1 + repeats * MONTHS[rule.frequency], 12)
    day = clamped(first.year + years, month + 1, first.day)
    return day if day.day == first.day or rule.if_missing == "last" else None


def walk(day, count, calendar):
    for _ in range(abs(count)):
        day += DAY if count > 0 else -DAY
        while not calendar.is_working_day(day):
            day += DAY if count > 0 else -DAY
    return day


def settle(rule, anchor, calendar):
    if calendar.is_working_day(anchor) or rule.substitution == "run_anyway":
        return anchor
    after, before = walk(anchor, 1, calendar), walk(anchor, -1, calendar)
    choices = {
        "skip": [],
        "next": [after],
        "previous": [before],
        "modified_next": [day for day in (after, before) if day.month == anchor.month],
        "modified_previous": [day for day in (before, after) if day.month == anchor.month],
    }[rule.substitution]
    if choices and (not rule.grace_days or abs(choices[0] - anchor).days <= rule.grace_days):
        return choices[0]
    return None


def move(rule, anchor, opens, calendar):
    if anchor is None or not (rule.valid_from or date.min) <= anchor <= (rule.valid_until or date.max):
        return None
    if (rule.months and anchor.month not in rule.months) or (rule.dates is not None and anchor not in rule.dates):
        return None
    settled = settle(rule, anchor, calendar)
    if settled is None:
        return None
    day = settled + rule.offset * DAY if rule.count == "calendar" else walk(settled, rule.offset, calendar)
    if rule.offset_grace_days and abs(day - settled).days > rule.offset_grace_days:
        return None
    return None if rule.scope == "period" and day < opens.replace(day=1) else day


def dates_by_period(rule, calendar, base_day, first, last):
    """``{a period's first day: its date or None}``, for the periods that open from ``first`` to ``last``."""
    periods = periods_of(rule, base_day)
    origin = rule.registered_on or rule.valid_from
    counted_from = next((n for n, (start, end) in enumerate(periods) if origin and start <= origin <= end), 0)
    found = {}
    for number, (own_start, _) in enumerate(periods):
        if first <= own_start <= last:
            start, end = periods[number + rule.month_offset]
            if (number - counted_from) % rule.interval:
                anchor = None
            elif rule.kind == "registered":
                anchor = registered_anchor(rule, number + rule.month_offset - counted_from)
            else:
                anchor = counted_anchor(rule, start, end, calendar)
            found[own_start] = move(rule, anchor, start, calendar)
    return found


def selected(rules, calendar, base_day, first, last):
    """``{day: the rule that decides it}`` from ``first`` to ``last``."""
    deciding = {}
    for rule in rules:
        period_days = {"daily": 1, "weekly": 7}.get(rule.frequency) or 31 * MONTHS[rule.frequency]
        margin = (90 + 4 * abs(rule.offset) + (1 + abs(rule.month_offset)) * period_days) * DAY
        for day in dates_by_period(rule, calendar, base_day, first - margin, last + margin).values():
            deciding[day] = rule
    return {day: rule for day, rule in deciding.items() if day and first <= day <= last and not rule.exclude}
