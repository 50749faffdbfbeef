"""The Python blocks of each released manual, and its example DAGs, run on today's code. COMMIT.txt holds them."""

import ast
import re
from datetime import date
from pathlib import Path

import pytest
import time_machine

from airflow_business_calendar import ScheduleRule, roll, simple_rule
from tests.released import on_purpose

HERE = Path(__file__).parent
PAGES = {
    f"{path.stem}-{name}": code
    for path in sorted(HERE.glob("*.txt"))
    for name, code in re.findall(r"^#### (\S+)\n(.*?)(?=^#### |\Z)", path.read_text("utf-8"), re.S | re.M)
}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
@time_machine.travel("2026-10-01")  # a day on which every calendar in them had data
def test_a_released_page_still_runs(page, tmp_path):
    namespace = {"__name__": "sample", "__file__": str(tmp_path / "dag.py")}
    for statement in ast.parse(PAGES[page]).body:
        text = ast.get_source_segment(PAGES[page], statement)
        code = compile(ast.Module([statement], []), page, "exec")
        if any(part in text for part in on_purpose.STATEMENTS):
            with pytest.raises((ValueError, AssertionError)):
                exec(code, namespace)
            continue
        try:
            exec(code, namespace)
        except Exception as error:
            error.add_note(f"{page} shows:\n{text}\nIf this break is meant, list it in tests/released/on_purpose.py.")
            raise


def test_each_break_has_its_step_in_the_changelog():
    changelog = " ".join((HERE.parents[1] / "CHANGELOG.md").read_text("utf-8").split())
    assert [step for step in (on_purpose.STATEMENTS | on_purpose.INTERFACE).values() if step not in changelog] == []
    assert [part for part in on_purpose.STATEMENTS if not any(part in code for code in PAGES.values())] == []


def test_a_rule_with_steps_has_the_members_that_0_2_describes():
    rule = roll(simple_rule(day=15), "nearest")
    assert isinstance(rule.base, ScheduleRule)
    assert rule.resolve(rule.period_for(date(2026, 8, 1)), "USNY") == date(2026, 8, 14)  # the 15th is a Saturday
    assert rule.matches(date(2026, 8, 14), "USNY")
