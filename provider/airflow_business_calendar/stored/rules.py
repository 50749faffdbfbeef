"""The stored form of one rule.

Version 1 is a ``ScheduleRule``'s fields, without those that have their default value, and with no ``version`` key.
Version 2 wraps one of those with its steps.
"""

from __future__ import annotations

from collections.abc import Mapping

from airflow_business_calendar.stored.codec import Format, Json, to_json


def _add_steps(fields: Json) -> Json:
    return {"rule": fields, "steps": []}


RULE = Format("rule", upgrades=(_add_steps,))


def dump_rule(fields: Mapping[str, object], steps: list[Json]) -> Json:
    """A rule in the lowest version that holds it, so that an upgrade makes no new DAG versions and can be undone."""
    if not steps:
        return dict(to_json(fields))
    # Release 0.1.0 passes over keys that it does not know, and would run on the wrong days. An unknown kind stops it.
    return RULE.dump({"kind": "stepped", "rule": fields, "steps": steps})
