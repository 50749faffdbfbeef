"""Which zone a calendar's days are in. ``holidays`` does not say, so this comes from tzdata and the tables here."""

from __future__ import annotations

from functools import lru_cache
from importlib.resources import files


def _by_code(codes_by_zone: dict[str, str], prefix: str = "") -> dict[str, str]:
    return {prefix + code: zone for zone, codes in codes_by_zone.items() for code in codes.split()}


# A country is in the first zone that tzdata lists for it. For these, that is not where most people live.
_MAIN_ZONES = {
    "BR": "America/Sao_Paulo",
    "PS": "Asia/Hebron",
    "UA": "Europe/Kyiv",
    "UZ": "Asia/Tashkent",
    "XK": "Europe/Belgrade",
}

# In these no one zone is evident, so the user is asked.
_NO_MAIN_ZONE = frozenset({"AQ", "AU", "CA", "CD", "FM", "RU", "UM"})

# These subdivisions are countries to tzdata, under the same code.
_TERRITORIES = {"FR": ("BL", "MF", "NC", "PF", "PM", "TF", "WF"), "US": ("AS", "GU", "MP", "PR", "VI")}

# A subdivision of these has a zone only if it is listed below. Elsewhere it defaults to its country's.
_WIDE_COUNTRIES = frozenset({"BR", "ID", "MN", "MX", "US"})

# A state that a zone line crosses is listed if the great majority live on one side. Kentucky, Tennessee and
# South Dakota are not.
_US = {
    "America/New_York": "CT DC DE FL GA MA MD ME NC NH NJ NY OH PA RI SC VA VT WV",
    "America/Detroit": "MI",
    "America/Indiana/Indianapolis": "IN",
    "America/Chicago": "AL AR IA IL KS LA MN MO MS ND NE OK TX WI",
    "America/Denver": "CO MT NM UT WY",
    "America/Boise": "ID",
    "America/Phoenix": "AZ",
    "America/Los_Angeles": "CA NV OR WA",
    "America/Anchorage": "AK",
    "Pacific/Honolulu": "HI",
}
_CA = {
    "America/St_Johns": "NL",
    "America/Halifax": "NS PE",
    "America/Moncton": "NB",
    "America/Toronto": "ON QC",
    "America/Winnipeg": "MB",
    "America/Regina": "SK",
    "America/Edmonton": "AB NT",
    "America/Vancouver": "BC",
    "America/Whitehorse": "YT",
}
_AU = {
    "Australia/Sydney": "ACT NSW",
    "Australia/Melbourne": "VIC",
    "Australia/Hobart": "TAS",
    "Australia/Brisbane": "QLD Brisbane",
    "Australia/Adelaide": "SA",
    "Australia/Darwin": "NT",
    "Australia/Perth": "WA",
}
_BR = {
    "America/Sao_Paulo": "DF ES GO MG PR RJ RS SC SP",
    "America/Bahia": "BA",
    "America/Maceio": "AL SE",
    "America/Recife": "PE",
    "America/Fortaleza": "CE MA PB PI RN",
    "America/Araguaina": "TO",
    "America/Belem": "AP PA",
    "America/Campo_Grande": "MS",
    "America/Cuiaba": "MT",
    "America/Manaus": "AM",
    "America/Porto_Velho": "RO",
    "America/Boa_Vista": "RR",
    "America/Rio_Branco": "AC",
}
_SUBDIVISION_ZONES = {
    **_by_code(_US, "US-"),
    **_by_code(_CA, "CA-"),
    **_by_code(_AU, "AU-"),
    **_by_code(_BR, "BR-"),
    "AU-NSW Western": "Australia/Sydney",
    "BR-São Paulo Capital": "America/Sao_Paulo",
    "CL-AI": "America/Coyhaique",
    "CL-MA": "America/Punta_Arenas",
    "ES-CN": "Atlantic/Canary",
    "FM-KSA": "Pacific/Kosrae",
    "FM-PNI": "Pacific/Pohnpei",
    "FM-TRK": "Pacific/Chuuk",
    "FM-YAP": "Pacific/Chuuk",
    "NZ-CIT": "Pacific/Chatham",
    "PT-20": "Atlantic/Azores",
    "PT-30": "Atlantic/Madeira",
    "FR-971": "America/Guadeloupe",
    "FR-972": "America/Martinique",
    "FR-973": "America/Cayenne",
    "FR-974": "Indian/Reunion",
    "FR-976": "Indian/Mayotte",
}

# Markets that holidays does not build on a country. The others are in their country's zone.
MARKET_ZONES = _by_code(
    {
        "America/Chicago": "XCME",
        "America/New_York": "XFED XNAS XNYS XSIF",
        "America/Sao_Paulo": "BVMF",
        "America/Toronto": "XTSE",
        "Asia/Kolkata": "XBOM XNSE",
        "Asia/Riyadh": "XSAU",
        "Australia/Sydney": "XASX",
        "Europe/Amsterdam": "ENX-XAMS",
        "Europe/Athens": "ENX-XATH",
        "Europe/Berlin": "XECB XETR",
        "Europe/Brussels": "ENX-XBRU",
        "Europe/Dublin": "ENX-XDUB",
        "Europe/Lisbon": "ENX-XLIS",
        "Europe/London": "IFEU",
        "Europe/Madrid": "XMAD",
        "Europe/Oslo": "ENX-XOSL",
        "Europe/Paris": "ENX ENX-XPAR",
        "Europe/Rome": "ENX-XMIL",
    }
)

# pandas_market_calendars gives these an obsolete name, or the zone in which their hours are easiest to write.
EXCHANGE_ZONES = _by_code(
    {
        "America/Bogota": "XBOG",
        "America/New_York": "ICE",
        "America/Toronto": "TSX",
        "Asia/Hong_Kong": "HKEX",
        "Asia/Jerusalem": "XTAE",
        "Asia/Kolkata": "BSE NSE",
        "Europe/Berlin": "EUREX_PrePost XDUS XHAM",
    }
)


def country_zone(code: str) -> str | None:
    """The zone of a country such as ``US`` or a subdivision such as ``US-CA``, if one is evident."""
    country, _, subdivision = code.partition("-")
    if subdivision in _TERRITORIES.get(country, ()):
        return country_zone(subdivision)
    if code in _SUBDIVISION_ZONES or (subdivision and country in _WIDE_COUNTRIES):
        return _SUBDIVISION_ZONES.get(code)
    return None if country in _NO_MAIN_ZONE else _MAIN_ZONES.get(country) or _first_zones().get(country)


@lru_cache(maxsize=1)
def _first_zones() -> dict[str, str]:
    """The first zone that tzdata lists for each country."""
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return {country: zone for country, _, zone, *_ in reversed(rows)}
