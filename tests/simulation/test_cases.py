"""Rare histories that sweeps have found, each set up by hand on the real gate."""

from itertools import count

import pytest

from airflow_business_calendar.clock import DAY, HOUR
from tests.simulation.invariants import check_world
from tests.simulation.monitor import MonitoredWorld
from tests.simulation.world import FIRST_DAY, World


def day(number, hour=0):
    return FIRST_DAY + number * DAY + hour * HOUR


def world_with(faults, kind=World):
    """A world of a daily feed that is always on time, with these faults alone, and in which nobody acts."""
    worlds = (World(seed) for seed in count())
    seed = next(n for n, it in enumerate(worlds) if it.source.step == DAY and not it.dags["daily"].recovery_days)
    world = kind(seed)
    world.source.whole_at, world.source.empty_at, world.source.outage_of = {}, {}, {}
    world.faults, world.odds, world.read = faults, dict.fromkeys(world.odds, 0), lambda *_: None
    return world


@pytest.mark.parametrize("days_down", [1, 3])
def test_a_missed_run_is_told_after_slack_and_variables_were_both_down(days_down):
    down = day(4), day(4 + days_down)
    world = check_world(world_with({"pause daily": (day(3), day(4)), "slack": down, "variables": down}))
    assert [(post.at.date(), post.incident.days) for post in world.slack.posts] == [(down[1].date(), (day(2).date(),))]


def test_a_killed_run_that_the_monitor_has_told_of_hides_no_missed_run_before_it():
    world = world_with({"pause daily": (day(3), day(4))}, MonitoredWorld)
    world.happens = lambda name: name == "kill" and world.now.date() == day(4).date()
    assert [post.incident.days for post in check_world(world).slack.posts] == [(day(3).date(),), (day(2).date(),)]


def test_a_run_that_finds_a_missed_one_keeps_its_own_failed_check():
    world = check_world(world_with({"pause daily": (day(3), day(4)), "store": (day(4), day(5))}))
    assert [post.incident.reasons for post in world.slack.posts if post.pings] == [("access denied",), ()]
