"""Who sees what, under the FAB auth manager, which can grant access to single DAGs."""

from importlib.util import find_spec

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from tests.stores.stand_ins import give_up_on_stand_in
from tests.ui.conftest import seeded_server
from tests.ui.test_pages import mute_key_of, words

pytestmark = pytest.mark.slow

FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
CREATE_USERS = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

GATES = ["XComs", "DAG Runs", "Task Instances"]
with get_application_builder() as builder:
    security = builder.sm
    for name, resources in {
        "everything": ["DAGs", *GATES],
        "one_dag": ["DAG:orders", *GATES],
        "both_dags": ["DAG:orders", "DAG:orders_audit", *GATES],
        "no_xcoms": ["DAG:orders", "DAG:tokyo", "DAG Runs", "Task Instances"],
        "no_tasks": ["DAG:orders", "DAG:tokyo", "XComs"],
        "no_dags": GATES,
    }.items():
        role = security.add_role(name)
        for resource in resources:
            for action in ["can_read", "can_edit"] if resource.startswith("DAG:") else ["can_read"]:
                security.add_permission_to_role(role, security.create_permission(action, resource))
        assert security.add_user(name, name, name, f"{name}@example.com", role, "dummy")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if AIRFLOW_V_3_1_PLUS and find_spec("airflow.providers.fab") is None:
        give_up_on_stand_in("apache-airflow-providers-fab is not installed")
    managers = "airflow.providers.fab.auth_manager.models.db.FABDBManager"
    env = {"AIRFLOW__CORE__AUTH_MANAGER": FAB, "AIRFLOW__DATABASE__EXTERNAL_DB_MANAGERS": managers}
    server = seeded_server(tmp_path_factory, env)
    server.python(CREATE_USERS)
    with server.running():
        yield server


def test_a_user_sees_only_their_dags_and_those_dags_reports(server):
    token = server.token("one_dag")
    feeds = server.page("feeds", token)
    assert "1 of 1 feed needs attention" in words(feeds)
    assert "orders › wait held back" in words(feeds)
    assert [
        name for name in ("orders_audit", "vendor", "sales", "tokyo", "spare", "clicks") if name in feeds.text
    ] == []
    assert "13:00 to 15:00" in words(server.page("dags/orders", token))
    # A DAG that is hidden and one that does not exist look the same.
    assert [server.page(f"dags/{dag_id}", token).status_code for dag_id in ("tokyo", "nobody")] == [403, 403]


def test_a_mute_needs_the_right_to_edit_every_dag_of_the_feed_even_a_hidden_one(server):
    tokens = [server.token(user) for user in ("one_dag", "everything", "both_dags")]
    key, fields = mute_key_of(server.page("feeds", tokens[0]), "orders"), {"until": "2099-11-06T09:00", "reason": "x"}
    assert [server.mute(key, token, **fields).status_code for token in tokens] == [403, 403, 204]
    assert "Muted until Fri 2099-11-06 09:00 by both_dags" in words(server.page("feeds", tokens[0]))


@pytest.mark.parametrize("user", ["no_xcoms", "no_tasks"])
def test_without_access_to_xcoms_or_tasks_the_schedule_shows_and_no_gate_does(server, user):
    token = server.token(user)
    feeds, tab = (server.page(path, token) for path in ("feeds", "dags/orders"))
    assert "You may not read the XComs or the task instances of 2 DAGs" in words(feeds)
    assert "Stops tokyo" in words(feeds)
    assert "Next runs" in words(tab)
    assert "You may not read this DAG's XComs" in words(tab)
    assert "You may not read what the monitor found" in words(feeds)
    assert [text for text in ("13:00 to 15:00", "/tasks/wait", "held back") if text in words(feeds) + words(tab)] == []
    assert ("/runs/" in tab.text) == (user == "no_xcoms")


def test_a_user_without_dags_and_a_stranger_see_nothing(server):
    token = server.token("no_dags")
    assert server.page("dags/orders", token).status_code == 403
    assert "orders" not in server.page("feeds", token).text
    assert [server.page(path, None).status_code for path in ("feeds", "dags/orders")] == [401, 401]


def test_a_user_of_every_dag_costs_no_more_queries_than_a_user_of_one(server):
    def queries(user):
        token = server.token(user)
        return min(server.queries_for("feeds", token) for _ in range(3))

    assert queries("everything") <= queries("one_dag")
