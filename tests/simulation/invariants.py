"""What must hold after every history. The truth comes from the world, not from the code under test."""

import json
import logging
from collections import defaultdict
from datetime import timedelta
from itertools import pairwise

from airflow_business_calendar.alerts import read_incidents
from airflow_business_calendar.tools.pages import DagInfo, GateTask, health_of_feeds
from tests.simulation.monitor import MonitoredWorld
from tests.simulation.world import FIRST_DAY, World


def check_history(seed):
    """Every tenth history has a monitor."""
    return check_world((World if seed % 10 else MonitoredWorld)(seed))


def check_world(world):
    logging.disable(logging.CRITICAL)
    try:
        world.run()
    finally:
        logging.disable(logging.NOTSET)
    for dag in world.dags.values():
        no_load_ran_on_partial_data(dag)
        each_window_was_loaded_or_told(world, dag)
        no_window_was_loaded_twice(dag)
    each_outage_gave_one_ping_and_one_all_clear(world)
    pages_messages_and_truth_agree(world)
    return world


def loaded(dag):
    return [period for run, _ in dag.loads for period in dag.source.periods(run.window)]


def not_loaded(dag):
    return {period for window in dag.windows.values() for period in dag.source.periods(window)} - set(loaded(dag))


def owed_in(ledger, dag):
    windows = (window for run, windows in ledger.owed if run.task.dag_id == dag.dag_id for window in windows)
    return {period for window in windows for period in dag.source.periods(window)}


def no_load_ran_on_partial_data(dag):
    assert [run.run_id for run, lacked in dag.loads if lacked and not (run.accepts or run.is_marked)] == []


def each_window_was_loaded_or_told(world, dag):
    told = set()
    for incident, text in world.slack.shown:
        if f"{dag.dag_id} / gate" in text:
            told |= owed_in(incident.ledger, dag)
            waiting = (run for run in incident.ledger.waiting if run.task.dag_id == dag.dag_id)
            told |= {period for run in waiting for period in dag.source.periods(run.window)}
    assert sorted(not_loaded(dag) - told) == [], f"{dag.dag_id} owes what nobody was told of"
    if dag.recovery_days:
        # Its last run is six hours before the last day ends, and looks back 14 days.
        lost = {period for period in not_loaded(dag) if dag.source.arrives(period) > world.now - timedelta(hours=12)}
        waiting_for = {period.date() for period in lost}
        left = [it for it in not_loaded(dag) if it.date() not in waiting_for and it >= FIRST_DAY + timedelta(1)]
        assert left == [], f"{dag.dag_id} has recovery, and still owes what is complete"


def no_window_was_loaded_twice(dag):
    assert len(loaded(dag)) == len(set(loaded(dag))), f"{dag.dag_id} loaded a window twice"


def each_outage_gave_one_ping_and_one_all_clear(world):
    # While Variables fail there is no memory, so each check that meets a gap pings.
    remembered = [post for post in world.slack.posts if not world.is_faulty("variables", post.at)]
    may_repeat = "lost answer" in world.happened
    posts_of, being_told = defaultdict(list), {}
    for post in remembered:
        incident = post.incident
        posts_of[incident.key].append(post)
        outages = {world.source.outage_of[gap.start] for gap in incident.ledger.gaps}
        if post.event.kind == "opened" and outages and not incident.backfill:
            others = {outage for key, each in being_told.items() if key != incident.key for outage in each}
            assert not outages <= others, "one outage has two open alerts"
        being_told[incident.key] = outages if incident.is_open and not incident.backfill else set()
    for posts in posts_of.values():
        pings = [post for post in posts if post.pings]
        kinds = [post.event.kind for post in pings]
        assert may_repeat or (kinds[0] in ("opened", "owed") and set(kinds[1:]) <= {"reminder"})
        assert may_repeat or all(two.at - one.at > timedelta(hours=23) for one, two in pairwise(pings))
        assert sum(post.event.kind == "resolved" for post in posts) <= 1 + may_repeat


def _as_stored(dag, run, now):
    text = run.stored and json.dumps(run.stored)
    has_returned = run.state == "success" and not run.is_marked
    return GateTask(dag.dag_id, dag.task_id, run.run_id, -1, run.state, now, text, has_returned)


def pages_messages_and_truth_agree(world):
    incidents = read_incidents(world.variables)
    feeds, _ = health_of_feeds(
        [_as_stored(dag, run, world.now) for dag in world.dags.values() for run in dag.runs.values()],
        dict.fromkeys(world.dags, DagInfo()),
        world.now,
        incidents=[incident.ledger_for_pages for incident in incidents],
    )
    for dag in world.dags.values():
        on_the_page = {period for feed in feeds for period in owed_in(feed.ledger, dag)}
        # The page knows of a run that left no report only from an incident.
        reported = {it for run in dag.runs.values() if run.stored for it in dag.source.periods(run.window)}
        known = not_loaded(dag) & reported if "variables" in world.happened else not_loaded(dag)
        assert known <= on_the_page <= not_loaded(dag), f"the page is wrong about what {dag.dag_id} owes"

    accepted = {period for dag in world.dags.values() for _, lacked in dag.loads for period in lacked}
    missing = {period for period in world.source.outage_of if world.source.arrives(period) > world.now}
    shown = {gap.start for incident in incidents if incident.is_open for gap in incident.ledger.gaps}
    assert shown <= missing, "a message is red for data that is there"
    for incident in incidents:
        for told in incident.told.values():
            if told.message:
                text = world.slack.posts[int(told.message.message_id)].text
                assert text.startswith(("Missing", "Could not check", "day for")) == incident.is_open, text
                if not incident.is_open:
                    _names_what_is_owed(world, incident, world.slack.posts[int(told.message.message_id)].status)
    alerted = {gap.start for incident, _ in world.slack.shown for gap in incident.ledger.gaps}
    assert (missing & alerted) - accepted <= shown or "variables" in world.happened, "a gap is open, and no message red"


def _names_what_is_owed(world, incident, text):
    """A message names a DAG, and stays yellow, only until its load. While Variables fail, no load can be noted."""
    owing = set()
    for dag in world.dags.values():
        unnoted = (run for run, _ in dag.loads if world.is_faulty("variables", run.loaded_at))
        owed = owed_in(incident.ledger, dag)
        assert owed <= not_loaded(dag) | {it for run in unnoted for it in dag.source.periods(run.window)}, text
        assert (f"• {dag.dag_id} / gate, " in text) == bool(owed), text
        owing |= owed
    assert owing or not text.startswith("Not loaded"), text
