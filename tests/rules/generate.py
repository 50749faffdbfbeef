"""Random valid rules. One seed gives a whole case, which is far quicker than drawing each field from hypothesis."""

import random
from datetime import date

from hypothesis import strategies as st

from airflow_business_calendar import RetailPeriods, ScheduleRule, Substitution, Weekday
from tests.rules.support import DAY, random_calendar

randoms = st.integers(0, 2**32).map(random.Random)


def some_day(rng):
    return date(2025, 7, 1) + rng.randrange(730) * DAY


def some_base_day(rng):
    return rng.choice([1, 1, 26, 29, 30, 31, rng.randint(2, 28)])


def some_calendar(rng):
    weekend = rng.choice([(5, 6), (5, 6), (4, 5), (6,), (), (1, 3, 5, 6)])
    return random_calendar(rng.random(), weekend, closures=rng.choice([0, 30, 60]), longest=rng.choice([5, 12, 35]))


def some_rule(rng, **fixed):
    frequency = rng.choice(["daily", "weekly", "monthly", "monthly", "monthly", "quarterly", "yearly"])
    kind = rng.choice(["absolute", "relative", "operating", "closed", "registered"])
    kind = "relative" if (kind, frequency) == ("absolute", "weekly") else kind
    arguments = {"kind": kind, "frequency": frequency}
    if kind == "registered":
        arguments["registered_on"] = rng.choice([some_day(rng), date(2024, 2, 29), date(2025, 8, 31)])
    elif frequency != "daily":
        arguments |= _period(rng, kind, frequency) | _anchor(rng, kind, frequency)
    elif kind == "absolute" and rng.random() < 0.7:
        arguments["dates"] = [some_day(rng) for _ in range(20)]
    arguments |= _limits(rng, arguments) | _moves(rng, kind) | fixed
    interval = arguments.get("interval", 1)
    every_month = frequency == "monthly" and interval == 1 and kind != "registered" and "months" not in arguments
    if frequency != "daily":
        month_offsets = [n for n in (-1, 2) if every_month or n % interval]
        arguments |= {"month_offset": rng.choice([0, 0, *month_offsets]), "if_missing": rng.choice(["last", "skip"])}
    return ScheduleRule(**arguments)


def _period(rng, kind, frequency):
    if frequency == "weekly":
        return {"week_start": rng.choice(list(Weekday))}
    if kind != "absolute" and rng.random() < 0.25:
        ending = {"year_end_month": rng.randint(1, 12), "year_end_weekday": rng.choice(list(Weekday))}
        pattern = rng.choice(["4-4-5", "4-5-4", "5-4-4"])
        return {"periods": RetailPeriods(pattern, **ending, nearest=rng.random() < 0.5)}
    return {} if frequency == "monthly" else {"year_start": rng.randint(1, 12)}


def _anchor(rng, kind, frequency):
    longest = 31 if kind == "absolute" else {"weekly": 7, "monthly": 31, "quarterly": 92, "yearly": 366}[frequency]
    backward = rng.random() < 0.4 and (kind != "absolute" or frequency == "monthly")
    if rng.random() < 0.3:
        nth = rng.randint(1, min(5, -(-longest // 7)))
        return {"weekday": rng.choice(list(Weekday)), "day": -nth if backward else nth}
    nth = rng.choice([1, 2, longest, rng.randint(1, 7), rng.randint(1, longest)])
    return {"start_day": "month_end", "day": nth - 1} if backward else {"day": nth}


def _limits(rng, arguments):
    limits = {}
    if rng.random() < 0.25:
        limits["interval"] = 1 if "dates" in arguments else rng.randint(1, 4)
        limits["valid_from"] = None if "registered_on" in arguments else some_day(rng) - 200 * DAY
    if rng.random() < 0.15:
        limits["valid_until"] = max(some_day(rng), limits.get("valid_from") or date.min)
    if rng.random() < 0.15:
        limits["months"] = rng.sample(range(1, 13), 5)
    return limits


def _moves(rng, kind):
    moves = {
        "substitution": rng.choice(["skip", "run_anyway"] if kind == "operating" else list(Substitution)),
        "offset": rng.choice([0, 0, rng.randint(-5, 5), rng.randint(-70, 70)]),
        "count": rng.choice(["operating", "operating", "calendar"]),
        "scope": rng.choice(["free", "free", "period"]),
    }
    if moves["substitution"] not in ("skip", "run_anyway") and rng.random() < 0.3:
        moves["grace_days"] = rng.randint(1, 5)
    if moves["offset"] and moves["count"] == "operating" and rng.random() < 0.2:
        moves["offset_grace_days"] = abs(moves["offset"]) * 3 // 2
    return moves


def some_rules(rng):
    return [some_rule(rng), *(some_rule(rng, exclude=rng.random() < 0.5) for _ in range(rng.choice([0, 0, 1, 2])))]
