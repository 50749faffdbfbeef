"""Which zone a calendar's days are in. ``holidays`` does not say, so this comes from tzdata and the tables here."""

from __future__ import annotations

from functools import lru_cache


def _by_code(codes_by_zone: dict[str, str], prefix: str = "") -> dict[str, str]:
    return {prefix + code: zone for zone, codes in codes_by_zone.items() for code in codes.split()}


# Countries that tzdata gives several zones or none, but whose business has one evident clock.
# Australia, Canada, Russia and the like are left out on purpose: there the user is asked.
_MAIN_ZONES = {
    "AR": "America/Argentina/Buenos_Aires",
    "BR": "America/Sao_Paulo",
    "CL": "America/Santiago",
    "CN": "Asia/Shanghai",
    "CY": "Asia/Nicosia",
    "DE": "Europe/Berlin",
    "EC": "America/Guayaquil",
    "ES": "Europe/Madrid",
    "GL": "America/Nuuk",
    "ID": "Asia/Jakarta",
    "KI": "Pacific/Tarawa",
    "KZ": "Asia/Almaty",
    "MH": "Pacific/Majuro",
    "MN": "Asia/Ulaanbaatar",
    "MX": "America/Mexico_City",
    "MY": "Asia/Kuala_Lumpur",
    "NZ": "Pacific/Auckland",
    "PF": "Pacific/Tahiti",
    "PG": "Pacific/Port_Moresby",
    "PS": "Asia/Hebron",
    "PT": "Europe/Lisbon",
    "UA": "Europe/Kyiv",
    "US": "America/New_York",
    "UZ": "Asia/Tashkent",
    "XK": "Europe/Belgrade",
}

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
    "Pacific/Pago_Pago": "AS",
    "Pacific/Guam": "GU",
    "Pacific/Saipan": "MP",
    "America/Puerto_Rico": "PR",
    "America/St_Thomas": "VI",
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
    # tzdata files these under country codes of their own.
    "FR-971": "America/Guadeloupe",
    "FR-972": "America/Martinique",
    "FR-973": "America/Cayenne",
    "FR-974": "Indian/Reunion",
    "FR-976": "Indian/Mayotte",
    "FR-BL": "America/St_Barthelemy",
    "FR-MF": "America/Marigot",
    "FR-NC": "Pacific/Noumea",
    "FR-PF": "Pacific/Tahiti",
    "FR-PM": "America/Miquelon",
    "FR-TF": "Indian/Kerguelen",
    "FR-WF": "Pacific/Wallis",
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
    if code in _SUBDIVISION_ZONES or (subdivision and country in _WIDE_COUNTRIES):
        return _SUBDIVISION_ZONES.get(code)
    return _MAIN_ZONES.get(country) or _only_zones().get(country)


@lru_cache(maxsize=1)
def _only_zones() -> dict[str, str | None]:
    """The zone of each country that has only one."""
    from importlib.resources import files

    zones: dict[str, str | None] = {}
    for line in files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            country, _, zone, *_ = line.split("\t")
            zones[country] = None if country in zones else zone
    return zones
