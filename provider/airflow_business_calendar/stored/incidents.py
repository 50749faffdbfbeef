"""Where incidents are kept, and how the earlier versions are found and read.

=========  ===============================================  ==========================================================
version    key                                              holds
=========  ===============================================  ==========================================================
3          ``business-calendar-incidents-<hash>``           every incident of one destination and team
           ``business-calendar-sent-<hash>``                a copy of that, from after the latest message
2          ``business-calendar-alerts-<hash>-incidents``    those of one source and destination. ``-inbox-<n>`` has news
                                                            that a killed task left, and ``index`` the waiting tasks
1          ``business_calendar.alerts.<hash>.<record>``     those of one task: ``incident.<window>``, ``failed_checks``,
                                                            and ``day.<date>`` and ``outbox``, which name the windows
=========  ===============================================  ==========================================================
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from hashlib import sha256
from typing import Any, NamedTuple

from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.stored.codec import Format, Json, from_json

# Only letters, digits and dashes: Azure Key Vault and Google Secret Manager refuse to look up a name with a dot.
KEY_PREFIX = "business-calendar-incidents-"
COPY_PREFIX = "business-calendar-sent-"
VERSION_1_PREFIX = "business_calendar.alerts."

_VERSION_2_PREFIX = "business-calendar-alerts-"
_INBOXES = 8
_STATES = {
    "present": ("on time", ""),
    "pending": ("pending", ""),
    "missing": ("missing", ""),
    "unfinished": ("missing", "too small or still changing"),
}

Read = Callable[[str], "str | None"]


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:20]


def key_of(prefix: str, destination: str, team: str | None) -> str:
    # A key is unique across teams, but only its owner can read it. Airflow masks a key with a word such as "secret".
    return prefix + digest(destination, team)


class EarlierRecord(NamedTuple):
    data: Json
    """What ``INCIDENTS`` can load."""
    keys: list[str]
    """The Variables to delete once its incidents have been taken over."""


def find_version_2(read: Read, destination: str, source: str, rerun: Sequence[object] | None) -> list[EarlierRecord]:
    """The records of a source. A task that is ``rerun`` may also wait under a pattern that has been corrected since."""
    scopes = {digest(source, destination)}
    if rerun and (index := _parsed(read, f"{_VERSION_2_PREFIX}index")):
        scopes |= {scope for scope, it in index["scopes"].items() if digest(destination, rerun)[:12] in it["waiting"]}
    found = []
    for prefix in (_VERSION_2_PREFIX + scope for scope in sorted(scopes)):
        if data := _parsed(read, f"{prefix}-incidents"):
            inboxes = {key: _parsed(read, key) for key in (f"{prefix}-inbox-{n}" for n in range(_INBOXES))}
            news = [entry for inbox in inboxes.values() if inbox for entry in inbox["observations"].values()]
            keys = [f"{prefix}-incidents", f"{prefix}-lock", *(key for key in inboxes if inboxes[key])]
            found.append(EarlierRecord(data | {"inbox": news}, keys))
    return found


def find_version_1(
    read: Read, destination: str, recipient: str, task: Sequence[Any], feed: Json, days: Iterable[date], now: datetime
) -> list[EarlierRecord]:
    """What one task stored about these days or left unsent, and its failed checks. Only that task can find them.

    :param recipient: Who inherits their messages.
    :param task: Its DAG, task and map index.
    """
    dag_id, task_id, map_index = task
    source = f"{feed['source']} {feed['marker']}" if feed["marker"] else feed["source"]
    prefix = VERSION_1_PREFIX + digest(dag_id, task_id, destination, source)
    gaps: dict[str, Json] = {}
    indexes: dict[str, Json] = {}
    # An index names incidents, and each of their days has another index, so the list grows.
    for name in (names := ["outbox", *(f"day.{day}" for day in days)]):
        if name not in indexes and (index := _parsed(read, f"{prefix}.{name}")):
            indexes[name] = index["incidents"]
            for window_id in index["incidents"]:
                if gap := gaps.get(window_id) or _parsed(read, f"{prefix}.incident.{window_id}"):
                    gaps[window_id] = gap
                    names += (f"day.{day}" for day in from_json(gap["window"], Window).days)
    of_days = [index for name, index in indexes.items() if name != "outbox"]
    records = [gap | {"hours": [gap["hours"], *(it[key] for it in of_days if key in it)]} for key, gap in gaps.items()]
    keys = [f"{prefix}.{name}" for name in (*indexes, *(f"incident.{key}" for key in gaps), "turn") if gaps]

    key = f"{VERSION_1_PREFIX}{digest(dag_id, task_id, destination, map_index)}.failed_checks"
    if failed := _parsed(read, key):
        records += (check | {"checked_at": now.isoformat()} for check in failed["checks"])  # They have no time.
        keys.append(key)
    return [EarlierRecord({"version": 1, "records": records, "recipient": recipient}, keys)] if keys else []


def _from_version_1(data: Json) -> Json:
    def incident(record: Json) -> Json:
        checked_at, post, is_gap = record["checked_at"], record["post"], "hours" in record
        told = {
            "notified": record["told"],
            "message": post and {"channel_id": post["channel_id"], "message_id": post["ts"]},
        }
        return {
            "key": f"gap-{digest(record['gate'], record['window'], is_gap)}",
            "feed": {"source": record["source"], "marker": record.get("marker")},
            **dict.fromkeys(["opened_at", "pinged_at", "checked_at", "updated_at"], checked_at),
            "waiters": [{"task": record["gate"], "window": record["window"], "has_passed": False}],
            "deliveries": {data["recipient"]: told},
            "periods": list(_hours_of_version_1(record)) if is_gap else [],
            "nearby_keys": record.get("nearby_keys", []),
            "reasons": [] if is_gap else ["The cause is in the task's log."],  # Only its digest was kept.
        }

    return {"incidents": [incident(record) for record in data["records"]]}


def _hours_of_version_1(gap: Json) -> Iterator[list[Any]]:
    states = {
        start + number * HOUR: state
        for hours in gap["hours"]
        for state, ranges in hours.items()
        for start, end in (map(datetime.fromisoformat, pair) for pair in ranges)
        for number in range((end - start) // HOUR)
    }
    for start, state in sorted(states.items()):
        times = start.isoformat(), 1, HOUR.total_seconds(), gap["due_after_seconds"]
        yield [*times, state, int(state != "present"), "", gap["checked_at"]]


def _from_version_2(data: Json) -> Json:
    incidents = [_incident_of_version_2(incident) for incident in data["incidents"]]
    for news in data.get("inbox", ()):
        if news["has_gap"] or news["reason"]:
            waiter = {"task": news["task"], "window": news["window"], "has_passed": False}
            unheard = {
                "key": f"gap-{digest(news['id'])}",
                **dict.fromkeys(["opened_at", "updated_at"], news["checked_at"]),
                "waiters": [waiter],
                "deliveries": {name: {"notified": False, "message": None} for name in news["recipients"]},
                "reasons": [news["reason"]] if news["reason"] else [],
            }
            incidents.append(_incident_of_version_2(news | unheard))
    return {"incidents": incidents}


def _incident_of_version_2(old: Json) -> Json:
    error, checked_at = "; ".join(old["reasons"]) or None, old["checked_at"]
    runs = [
        {
            "task": [waiter["task"][name] for name in ("dag_id", "task_id", "run_id", "map_index")],
            "window": waiter["window"],
            "state": "passed" if waiter["has_passed"] else "held back",
            "checked_at": checked_at,
            "deadline": None if error else checked_at,
            "error": None if waiter["has_passed"] else error,
        }
        for waiter in old["waiters"]
    ]
    periods = []
    for *times, state, absent, values, time in old["periods"]:
        # What was tolerated, or given up with an edit of the gate, is no longer awaited.
        new_state, reason = _STATES.get(state, ("accepted", ""))
        periods.append([*times, new_state, absent, values, time, reason])
    nearby = [f"No key matches the pattern. These exist nearby: {', '.join(old['nearby_keys'])}"]
    return {
        "key": old["key"],
        "feeds": [old["feed"] | {"id": None}],  # Version 3 works a feed's identity out anew.
        "cause": error and old["feed"]["source"],
        "backfill": old.get("backfill") and old["backfill"].split()[0],
        "is_open": old.get("is_open", True),
        "opened_at": old["opened_at"],
        "checked_at": checked_at if old.get("is_open", True) else old["updated_at"],
        "runs": runs,
        "periods": periods,
        "advice": [*old.get("warnings", ()), *(nearby if old["nearby_keys"] else ())],
        "ends_quietly": old.get("ends_quietly", False),
        "told": {
            name: {
                "pinged_at": (old["pinged_at"] or checked_at) if it["notified"] else None,
                "message": it["message"] and [it["message"]["channel_id"], it["message"]["message_id"]],
                "has_all_clear": it.get("has_all_clear", False),
                "has_stray_copy": it.get("may_have_pinged", False),
                "is_in_doubt": bool(it.get("given_up_at")),
            }
            for name, it in old["deliveries"].items()
        },
    }


def _parsed(read: Read, key: str) -> Json | None:
    text = read(key)
    return dict(json.loads(text)) if text else None


INCIDENTS = Format("record of incidents", (_from_version_1, _from_version_2))
