"""Rules as JSON and back. ``stored.rules`` has the versions of that format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_business_calendar.rules.presets import RuleLike, build_rules
from airflow_business_calendar.rules.rule import Rule, ScheduleRule, SteppedRule
from airflow_business_calendar.rules.steps import Step
from airflow_business_calendar.stored.codec import Json
from airflow_business_calendar.stored.rules import RULE, dump_rule


@dataclass
class _StoredRule:
    rule: ScheduleRule
    steps: tuple[Step, ...]


def rules_to_payload(rules: Iterable[RuleLike] | None) -> list[Json]:
    """The JSON value for ``rules``. It leaves nothing unsaid, so no later release can read other dates into it."""
    return [
        dump_rule(rule.settled().changed_fields(), [step.to_payload() for step in rule.steps])
        for rule in build_rules(rules)
    ]


def rules_from_payload(payload: Iterable[Mapping[str, Any]] | None) -> tuple[Rule, ...]:
    """The stored rules, without any check: a stricter release must still run what an earlier one stored."""
    stored = (RULE.load(each, _StoredRule) for each in payload or ())
    return tuple(SteppedRule(each.rule, each.steps) if each.steps else each.rule for each in stored)
