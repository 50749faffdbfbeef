from datetime import date

import pytest
from dateutil import rrule

from airflow_business_calendar.calendars import read_dates
from airflow_business_calendar.calendars.files import read_closures

CHRISTMAS = "DTSTART;VALUE=DATE:20261225"


def calendar_of(*events):
    """Each event is its properties, with spaces between them."""
    lines = [line for event in events for line in ["BEGIN:VEVENT", "SUMMARY:Closed", *event.split(), "END:VEVENT"]]
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *lines, "END:VCALENDAR", ""])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "closures.ics"
        path.write_bytes(text.encode())
        return read_dates(path, **options)

    return read


EVENTS = {
    "no-end": ([CHRISTMAS], [25]),
    "end-is-exclusive": ([f"{CHRISTMAS} DTEND;VALUE=DATE:20261228"], [25, 26, 27]),
    "end-equals-start": ([f"{CHRISTMAS} DTEND;VALUE=DATE:20261225"], [25]),
    "duration": ([f"{CHRISTMAS} DURATION:P2D"], [25, 26]),
    "no-value-type": (["DTSTART:20261225"], [25]),
    "outlook-midnights": (
        ["DTSTART;TZID=Asia/Tokyo:20261225T000000 DTEND;TZID=Asia/Tokyo:20261227T000000"],
        [25, 26],
    ),
    "until-23-59": (["DTSTART:20261225T000000 DTEND:20261225T235900"], [25]),
    "empty-rule": ([f"{CHRISTMAS} RRULE: EXDATE;VALUE=DATE: DTEND;VALUE=DATE:20261227"], [25, 26]),
    "count": ([f"{CHRISTMAS} RRULE:FREQ=DAILY;INTERVAL=2;COUNT=3"], [25, 27, 29]),
    "exdate-and-rdate": (
        [f"{CHRISTMAS} RRULE:FREQ=DAILY;UNTIL=20261227 EXDATE;VALUE=DATE:20261226 RDATE;VALUE=DATE:20261231"],
        [25, 27, 31],
    ),
    "moved-occurrence": (
        [f"UID:a {CHRISTMAS} RRULE:FREQ=DAILY;COUNT=2", "UID:a RECURRENCE-ID;VALUE=DATE:20261226 DTSTART:20261230"],
        [25, 30],
    ),
    "cancelled-occurrence": (
        [
            f"UID:a {CHRISTMAS} RRULE:FREQ=DAILY;COUNT=2",
            "UID:a RECURRENCE-ID;VALUE=DATE:20261226 DTSTART:20261226 STATUS:CANCELLED",
        ],
        [25],
    ),
    "cancelled": ([CHRISTMAS, "DTSTART:20261228T090000Z STATUS:CANCELLED"], [25]),
    "reused-uid": ([f"UID:a {CHRISTMAS}", "UID:a DTSTART:20261228"], [25, 28]),
    "newer-version": ([f"UID:a {CHRISTMAS}", "UID:a SEQUENCE:1 DTSTART:20261228"], [28]),
    "lone-change": (["UID:a RECURRENCE-ID;VALUE=DATE:20261226 DTSTART:20261230"], [30]),
}


@pytest.mark.parametrize(("events", "days"), EVENTS.values(), ids=EVENTS)
def test_events(read, events, days):
    assert read(calendar_of(*events)) == [date(2026, 12, day) for day in days]


def test_an_endless_event_runs_to_2100(read):
    assert read(calendar_of(f"{CHRISTMAS} RRULE:FREQ=YEARLY")) == [date(year, 12, 25) for year in range(2026, 2101)]


def test_a_recurring_event_is_no_kind_of_day(read):
    text = calendar_of(CHRISTMAS, "DTSTART:20260102 RRULE:FREQ=MONTHLY;COUNT=12").replace("Closed", "Christmas", 1)
    assert len(read(text)) == 13


@pytest.mark.parametrize("ending", ["\n", "\r", " \r\n"])
def test_line_endings(read, ending):
    assert read(calendar_of(CHRISTMAS).replace("\r\n", ending)) == [date(2026, 12, 25)]


def test_a_rule_that_begins_on_the_next_line_is_not_empty(read):
    text = calendar_of(f"{CHRISTMAS} RRULE:FREQ=DAILY;COUNT=2").replace("RRULE:", "RRULE:\r\n ")
    assert read(text) == [date(2026, 12, 25), date(2026, 12, 26)]


def test_two_calendars_in_one_file(read):
    text = "\ufeff" + calendar_of(CHRISTMAS) + calendar_of("DTSTART:20261228")
    assert read(text) == [date(2026, 12, 25), date(2026, 12, 28)]


def test_utc_times_are_read_in_the_files_zone(read):
    text = calendar_of("DTSTART:20261224T150000Z DTEND:20261225T150000Z")
    assert read(text.replace("VERSION:2.0", "X-WR-TIMEZONE:Asia/Tokyo")) == [date(2026, 12, 25)]


REFUSED = {
    "timed": (calendar_of("DTSTART:20261224T130000 DTEND:20261224T170000"), "'Closed' runs from 2026-12-24 13:00"),
    "half-day": (calendar_of(CHRISTMAS).replace("Closed", "Half day"), "'Half day'.*no full closure. Give where="),
    "observance": (calendar_of(f"{CHRISTMAS} DESCRIPTION:Observance"), "under 'description'.*Give where="),
    "observance-in-polish": (
        calendar_of(f"{CHRISTMAS} DESCRIPTION:Święto", "DTSTART:20261206 DESCRIPTION:Obchody"),
        "'Święto', 'Obchody' under 'description'.*Give where=",
    ),
    "two-categories": (calendar_of(f"{CHRISTMAS} CATEGORIES:A", "DTSTART:20261206"), "under 'categories'"),
    "unmarked-observance": (calendar_of("DTSTART:20261031").replace("Closed", "Halloween"), "'Halloween'.*where="),
    "remark": (calendar_of(CHRISTMAS).replace("Closed", "春节（班）"), "under 'summary'.*Give where="),
    "every-second": (calendar_of(f"{CHRISTMAS} RRULE:FREQ=SECONDLY"), "more than once a day"),
    "dense": (calendar_of(f"{CHRISTMAS} DURATION:P400D RRULE:FREQ=MONTHLY"), "more than 100,000 days"),
    "no-start": (calendar_of("UID:a"), "DTSTART"),
    "bad-start": (calendar_of(CHRISTMAS, "DTSTART;VALUE=DATE:20261325"), "DTSTART"),
    "bad-rule": (calendar_of(f"{CHRISTMAS} RRULE:FREQ=SOMETIMES"), "'Closed'"),
    "no-interval": (calendar_of(f"{CHRISTMAS} RRULE:FREQ=DAILY;INTERVAL=0"), "'Closed'"),
    "backward": (calendar_of(f"{CHRISTMAS} DTEND;VALUE=DATE:20261220"), "ends before it starts"),
    "cut-short": (calendar_of(CHRISTMAS)[:-20], "stops before END:VCALENDAR"),
    "no-events": (calendar_of(), "no events"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(read, text, message):
    with pytest.raises(ValueError, match=f"closures.ics: .*{message}"):
        read(text)


def test_csv_options_are_refused(read):
    with pytest.raises(ValueError, match="no columns"):
        read(calendar_of(CHRISTMAS), column="date")


FEED = "\r\n".join(
    [
        "BEGIN:VCALENDAR",
        *("BEGIN:VEVENT", "SUMMARY:Halloween", "DESCRIPTION:Observance", "DTSTART:20261031", "END:VEVENT"),
        *("BEGIN:VEVENT", "SUMMARY:Make-up working day", "CATEGORIES:Office", "DTSTART:20261010", "END:VEVENT"),
        *("BEGIN:VEVENT", "SUMMARY:Party", "DTSTART:20261218T180000", "RRULE:FREQ=HOURLY", "END:VEVENT"),
        *("BEGIN:VEVENT", "SUMMARY:Christmas", "DESCRIPTION:Public holiday", CHRISTMAS),
        *("CATEGORIES:Office,Holiday", "CATEGORIES:US", "END:VEVENT"),
        "END:VCALENDAR",
    ]
)


@pytest.mark.parametrize(
    "where",
    [
        {"summary": ["Christmas", "Easter"]},
        {"Description": "public holiday"},
        {"categories": "Holiday"},
        {"categories": "US"},
        lambda event: "Holiday" in event["categories"],
    ],
    ids=["summary", "description", "category", "second-line-of-categories", "function"],
)
def test_where_leaves_out_events_that_close_nothing(tmp_path, where):
    (tmp_path / "feed.ics").write_text(FEED)
    assert read_closures(tmp_path / "feed.ics", where=where) == {date(2026, 12, 25): "Christmas"}


@pytest.mark.parametrize("rule", ["FREQ=DAILY", "FREQ=DAILY;INTERVAL=3;COUNT=5", "FREQ=WEEKLY;UNTIL=20300101"])
def test_a_rule_that_no_day_fits_is_not_followed_to_the_year_9999(read, rule, monkeypatch):
    # dateutil prepares each year that it searches in this method.
    years, rebuild = set(), rrule._iterinfo.rebuild
    monkeypatch.setattr(rrule._iterinfo, "rebuild", lambda self, *at: (years.add(at[0]), rebuild(self, *at)))
    assert read(calendar_of(*[f"{CHRISTMAS} RRULE:{rule};BYMONTH=2;BYMONTHDAY=30"] * 4)) == [date(2026, 12, 25)]
    assert len(years) < 50


def test_weekdays_with_and_without_a_number_are_not_lost(read):
    with pytest.raises(ValueError, match="a recurrence each"):
        read(calendar_of(f"{CHRISTMAS} RRULE:FREQ=MONTHLY;BYDAY=MO,4FR;COUNT=3"))
