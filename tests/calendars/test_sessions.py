from datetime import UTC, date, datetime

import pytest

from airflow_business_calendar.calendars import get_calendar


@pytest.mark.parametrize(
    ("name", "day", "opens", "closes"),
    [
        pytest.param("NYSE", "2025-07-02", "2025-07-02 13:30", "2025-07-02 20:00", id="summer"),
        pytest.param("NYSE", "2025-01-02", "2025-01-02 14:30", "2025-01-02 21:00", id="winter"),
        pytest.param("NYSE", "2025-07-03", "2025-07-03 13:30", "2025-07-03 17:00", id="early-close"),
        pytest.param("XLON", "2025-12-24", "2025-12-24 08:00", "2025-12-24 12:30", id="christmas-eve"),
        pytest.param("XKRX", "2025-01-02", "2025-01-02 01:00", "2025-01-02 06:30", id="late-open"),
        pytest.param("XKRX", "2025-11-13", "2025-11-13 01:00", "2025-11-13 07:30", id="college-exam-day"),
        pytest.param("CME_Equity", "2025-07-07", "2025-07-06 22:00", "2025-07-07 21:00", id="evening-before"),
        pytest.param("XTKS", "2024-11-05", "2024-11-05 00:00", "2024-11-05 06:30", id="new-hours"),
        pytest.param("XSGO", "2025-07-02", "2025-07-02 13:30", "2025-07-02 20:00", id="seasonal-hours"),
    ],
)
def test_session(name, day, opens, closes):
    session = get_calendar(f"exchange:{name}").session(day)
    assert session == (datetime.fromisoformat(f"{opens}Z"), datetime.fromisoformat(f"{closes}Z"))
    assert (type(session.open), session.open.tzinfo) == (datetime, UTC)


def test_opening_a_day_does_not_make_the_exchange_trade():
    calendar = get_calendar("exchange:NYSE", weekend=["sun"], include_dates=["2025-07-04"])
    assert calendar.session(date(2025, 7, 4)) is None
    assert calendar.session(date(2025, 7, 12)) is None


def test_a_joint_calendar_has_the_sessions_of_its_one_exchange():
    calendar = get_calendar("exchange:NYSE") & get_calendar("JP")
    assert calendar.session(date(2025, 7, 3)).close == datetime(2025, 7, 3, 17, tzinfo=UTC)


def test_sessions_need_exactly_one_exchange():
    nyse = get_calendar("exchange:NYSE")
    for calendar in (get_calendar("NYSE"), nyse & get_calendar("exchange:XLON"), nyse.inverted()):
        assert not calendar.has_sessions
        with pytest.raises(ValueError, match="exactly one exchange id"):
            calendar.session(date(2025, 7, 3))
