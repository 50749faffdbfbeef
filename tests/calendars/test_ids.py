import re
import sys
from collections import Counter
from datetime import date
from importlib.resources import files

import pytest

from airflow_business_calendar import ExchangeCalendarError, available_exchange_calendars
from airflow_business_calendar.calendars import UnknownCalendarError, as_calendar, get_calendar
from airflow_business_calendar.calendars.search import describe_calendars


@pytest.mark.parametrize(
    ("typed", "source", "label"),
    [
        (" jp ", "country:JP", "JP"),
        ("Country: JPN", "country:JP", "JP"),
        ("UK-eng", "country:GB-ENG", "GB-ENG"),
        ("de-bayern", "country:DE-BY", "DE-BY"),
        ("DE-AUGSBURG", "country:DE-Augsburg", "DE-Augsburg"),
        ("CL", "country:CL", "CL"),
        ("nyse", "financial:XNYS", "NYSE"),
        ("TSE", "financial:XJPX", "TSE"),
        ("OSE", "financial:XJPX", "OSE"),
        ("financial:XLON", "financial:XLON", "XLON"),
        ("XOSL", "financial:ENX-XOSL", "XOSL"),
        ("xtks", "exchange:XTKS", "exchange:XTKS"),
        ("c-geo", "exchange:C-GEO", "exchange:C-GEO"),
        ("exchange:cme_equity", "exchange:CME_Equity", "exchange:CME_Equity"),
        ("none", "plain:NONE", "NONE"),
    ],
)
def test_an_id_is_stored_resolved(typed, source, label):
    assert get_calendar(typed).to_payload() == {"version": 1, "source": source, "label": label}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("DE-BAY", r"Did you mean 'DE-BY' \(Germany, Bayern\)"),
        ("DE_BY", "Did you mean 'DE-BY'"),
        ("DE-", "Did you mean 'DE'"),
        ("Japan", "Did you mean 'JP'"),
        ("JP-99", "no calendar 'JP-99'"),
        ("NYSEE", "Did you mean 'NYSE'"),
        ("country:NYSE", "Did you mean 'NYSE'"),
        ("financial:JP", "Did you mean 'JP'"),
        ("exchange:XTK", "Did you mean 'exchange:XTKS'"),
        ("bank:JP", "the prefix must be"),
        ("HolidayBase", "no calendar"),
        ("", "no calendar ''"),
        (None, "calendar_id is None"),
        (["US", "GB"], "as in 'NYSE & XLON'"),
        (False, "put 'NO' in quotes"),
    ],
)
def test_an_unknown_id_gets_the_way_out(typed, message):
    with pytest.raises(UnknownCalendarError, match=message):
        as_calendar(typed)


def test_a_calendar_of_ones_own_cannot_be_stored():
    class Mondays:
        def is_working_day(self, day):
            return day.weekday() == 0

    with pytest.raises(UnknownCalendarError, match=r"Mondays.*cannot be stored"):
        as_calendar(Mondays())


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas_market_calendars", None)
    with pytest.raises(ExchangeCalendarError, match="'exchanges' extra"):
        get_calendar("exchange:xTkS")
    with pytest.raises(ExchangeCalendarError, match="'exchanges' extra"):
        available_exchange_calendars()
    with pytest.raises(UnknownCalendarError, match="'exchanges' extra"):
        get_calendar("xTkS")
    assert [info.id for info in describe_calendars("NYSE")] == ["NYSE"]


@pytest.mark.parametrize(
    ("calendar_id", "zone"),
    [
        ("JP", "Asia/Tokyo"),
        ("US", "America/New_York"),
        ("US-CA", "America/Los_Angeles"),
        ("US-AZ", "America/Phoenix"),
        ("US-TN", None),
        ("DE-BY", "Europe/Berlin"),
        ("GB-SCT", "Europe/London"),
        ("AU", None),
        ("AU-WA", "Australia/Perth"),
        ("CA", None),
        ("CA-BC", "America/Vancouver"),
        ("RU", None),
        ("BR-AM", "America/Manaus"),
        ("ES-MD", "Europe/Madrid"),
        ("ES-CN", "Atlantic/Canary"),
        ("PT-20", "Atlantic/Azores"),
        ("FR-974", "Indian/Reunion"),
        ("FR-PF", "Pacific/Tahiti"),
        ("US-PR", "America/Puerto_Rico"),
        ("CATO", "America/Toronto"),
        ("SOFR", "America/New_York"),
        ("NYSE", "America/New_York"),
        ("TSE", "Asia/Tokyo"),
        ("XLIS", "Europe/Lisbon"),
        ("exchange:OSE", "Europe/Oslo"),
        ("exchange:XBOG", "America/Bogota"),
        ("exchange:NSE", "Asia/Kolkata"),
        ("NONE", "UTC"),
        ("ALL", "UTC"),
    ],
)
def test_zone(calendar_id, zone):
    assert get_calendar(calendar_id).timezone == zone


MAIN_CITIES = """
    AR Buenos_Aires  BR Sao_Paulo  CL Santiago  CN Shanghai  CY Nicosia  DE Berlin  EC Guayaquil  ES Madrid  GL Nuuk
    ID Jakarta  KI Tarawa  KZ Almaty  MH Majuro  MN Ulaanbaatar  MX Mexico_City  MY Kuala_Lumpur  NZ Auckland
    PF Tahiti  PG Port_Moresby  PS Hebron  PT Lisbon  UA Kyiv  US New_York  UZ Tashkent
"""


def test_a_country_with_several_zones_has_its_main_one_or_none():
    """This fails if a release of tzdata splits another country, or lists its zones in another order."""
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines()
    counts = Counter(line[:2] for line in lines if not line.startswith("#"))
    zones = {code: get_calendar(code).timezone for code, count in counts.items() if count > 1}
    cities = {code: zone.rpartition("/")[2] for code, zone in zones.items() if zone}
    assert cities == dict(re.findall(r"(\w+) (\w+)", MAIN_CITIES))


@pytest.mark.parametrize(
    ("a", "b", "zone"), [("US", "NYSE", "America/New_York"), ("NYSE", "XLON", None), ("NONE", "JP", "Asia/Tokyo")]
)
def test_zone_of_a_joint_calendar(a, b, zone):
    assert (get_calendar(a) & get_calendar(b)).timezone == zone


def test_describe_by_name():
    (info,) = describe_calendars("bayern")
    assert (info.id, info.name, info.kind, info.timezone) == ("DE-BY", "Germany, Bayern", "country", "Europe/Berlin")
    assert info.last_day >= date(2100, 12, 31)


def test_describe_by_country_code_or_city():
    assert {info.id[:2] for info in describe_calendars("de")} == {"DE"}
    assert {"TSE", "exchange:XTKS"} <= {info.id for info in describe_calendars("Tokyo")}


def test_describe_gives_the_weekend_of_the_year():
    assert describe_calendars("AE", year=2021)[0].weekend == ("Fri", "Sat")
    assert describe_calendars("AE", year=2022)[0].weekend == ("Sat", "Sun")
