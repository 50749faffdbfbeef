"""The timetable in a scheduler's loop, beside Airflow's cron and airflow-timetables-calendar."""

from datetime import timedelta
from functools import partial

import airflow_timetables_calendar as peer
import pendulum
from airflow.timetables.base import TimeRestriction
from airflow.timetables.trigger import CronTriggerTimetable, MultipleCronTriggerTimetable

import airflow_business_calendar as ours
from tests.benchmarks.measure import Row, best_seconds, in_new_process

START = pendulum.datetime(2022, 1, 1)
CATCH_UP = TimeRestriction(START, None, catchup=True)
LIVE = TimeRestriction(START, None, catchup=False)
TOKYO = "Asia/Tokyo"
RUNS = 48
CRONS = ["0 9 * * 1-5", "30 17 * * 5"]
LATE_AT_MONTH_END = ["every_business_day", "run_at('last_business_day_of_month', '22:00')"]
ROLLED = "business_days_after(roll(simple_rule(day=15), 'nearest'), 2, calendar='US')"
COUNTRIES = (
    "AR AT AU-NSW BE BG BR-SP CA-ON CH CL CN CO CZ DE DK EE EG ES FI FR GB-ENG GR HK HR HU IE IL IS IT JP KE KR LT LU "
    "LV MA MX NG NL NO NZ PE PL PT RO SE SG TR US VN ZA"
)


def _daily(package):
    return package.CalendarTimetable("JP")


def _month_end(package):
    return package.CalendarTimetable("JP", rules=["last_business_day_of_month"])


def _before_month_end(package):
    return package.CalendarTimetable("JP", rules=[package.nth_business_day_from_end(2)])


def _exchange(package):
    return package.CalendarTimetable("exchange:XTKS", rules=[package.nth_business_day(10)])


def _airflows(cron):
    if isinstance(cron, list):
        return MultipleCronTriggerTimetable(*cron, timezone=TOKYO)
    return CronTriggerTimetable(cron, timezone=TOKYO)


def _walk(timetable):
    last = None
    for _ in range(RUNS):
        last = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=CATCH_UP).data_interval


def warm_calls():
    cases = {
        "daily": (_daily(ours), "0 9 * * 1-5", _daily(peer)),
        "month end": (_month_end(ours), "0 9 L * *", _month_end(peer)),
        "2 working days before month end": (_before_month_end(ours), "0 9 28 * *", _before_month_end(peer)),
        "an exchange's 10th working day": (_exchange(ours), "0 9 14 * *", _exchange(peer)),
        "cron=": (ours.CalendarTimetable("JP", cron="0 */6 * * *"), "0 */6 * * *", None),
        "every=": (ours.CalendarTimetable("JP", every=timedelta(hours=6), anchor=START), "0 */6 * * *", None),
        "run_at()": (ours.CalendarTimetable("JP", hour=18, rules=LATE_AT_MONTH_END), "0 18 * * 1-5", None),
        "a rule with steps": (ours.CalendarTimetable("JP", rules=[ROLLED]), "0 9 15 * *", None),
        "a list in cron=": (ours.CalendarTimetable("JP", cron=CRONS), CRONS, None),
    }
    for name, (timetable, cron, other) in cases.items():
        timetables = filter(None, (timetable, _airflows(cron), other))
        mine, baseline, *peers = (s / RUNS * 1e6 for s in best_seconds(*(partial(_walk, t) for t in timetables)))
        yield Row(f"next run: {name}", mine, baseline, "µs", 0.3, _peer_note(peers, baseline))


def deserialize_and_call():
    """As the scheduler does it: no catchup, and the last run is the latest that was due."""
    countries = COUNTRIES.split()

    def fleet(package):
        return [
            package.CalendarTimetable(
                countries[n % 50].partition("-")[0],
                hour=n % 24,
                minute=n % 60,
                timezone=TOKYO,
                rules=[package.nth_business_day(n % 7 + 1)] if n % 3 else None,
            )
            for n in range(1000)
        ]

    def job(timetables):
        def last(timetable):
            return timetable.next_dagrun_info(last_automated_data_interval=None, restriction=LIVE).data_interval

        stored = [(type(timetable), timetable.serialize(), last(timetable)) for timetable in timetables]
        return lambda: [
            kind.deserialize(payload).next_dagrun_info(last_automated_data_interval=interval, restriction=LIVE)
            for kind, payload, interval in stored
        ]

    crons = [
        CronTriggerTimetable(f"{n % 60} {n % 24} " + (f"{n % 7 + 1} * *" if n % 3 else "* * 1-5"), timezone=TOKYO)
        for n in range(1000)
    ]
    mine, baseline, other = (s * 1e3 for s in best_seconds(*map(job, (fleet(ours), crons, fleet(peer))), rounds=3))
    yield Row("deserialize and next run, 1,000 DAGs", mine, baseline, "ms", 1, _peer_note([other], baseline))


def memory():
    megabytes = in_new_process(f"""
        import psutil, pendulum
        from airflow.timetables.base import TimeRestriction
        before = psutil.Process().memory_info().rss
        from airflow_business_calendar import CalendarTimetable, nth_business_day
        countries = {COUNTRIES.split()!r}
        fleet = [
            CalendarTimetable(country, timezone="UTC", rules=[nth_business_day(n, if_missing="skip")])
            for country in countries
            for n in range(1, 21)
        ]
        for timetable in fleet:
            restriction = TimeRestriction(pendulum.datetime(2022, 1, 1), None, False)
            timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction)
        print((psutil.Process().memory_info().rss - before) / 1e6)
    """)
    yield Row("memory of 1,000 timetables on 50 calendars", megabytes, 50, "MB", 1, "the baseline is the budget")


def judging_rules():
    def parse(scope):
        return min(
            in_new_process(f"""
                import time
                from airflow_business_calendar import CalendarTimetable, simple_rule
                start = time.process_time()
                for n in range(300):
                    rule = simple_rule(day=12 + n % 19, shift="prev", scope={scope!r})
                    CalendarTimetable(("USNY", "GBLO", "TARGET")[n % 3], rules=[rule])
                print((time.process_time() - start) * 1e3)
            """)
            for _ in range(3)
        )

    yield Row("300 timetables whose scope is judged, against a given one", parse(None), parse("free"), "ms", 3)


def _peer_note(times, baseline):
    return "".join(f"peer: {each / baseline:.2f}x" for each in times)


BENCHMARKS = [warm_calls, deserialize_and_call, memory, judging_rules]
