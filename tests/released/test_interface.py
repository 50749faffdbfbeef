"""A program written against a release keeps working. Each JSON file here is a release's frozen interface."""

import json
import pkgutil
import sys
from pathlib import Path

import pytest

import airflow_business_calendar as package
from tests.released import interface

RELEASES = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.glob("*.json"))}
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def released(part):
    return [
        pytest.param(key, value, id=f"{commit}-{key}")
        for commit, release in RELEASES.items()
        for key, value in release[part].items()
    ]


def breaks(released_parameters, parameters):
    """What would fail, or change its meaning, in a call that was written for the released parameters."""
    current = {name: (position, kind, default) for position, (name, kind, default) in enumerate(parameters)}
    for position, (name, kind, default) in enumerate(released_parameters):
        if name not in current:
            yield f"{name} is gone"
            continue
        new_position, new_kind, new_default = current.pop(name)
        if kind == "POSITIONAL_OR_KEYWORD" and (new_position, new_kind) != (position, kind):
            yield f"{name} has moved"
        if default not in (new_default, interface.REQUIRED):
            yield f"the default of {name} was {default} and is {new_default}"
    for name, (_, kind, default) in current.items():
        if default == interface.REQUIRED and kind not in VARIADIC:
            yield f"{name} is added without a default"


def test_the_comparison_sees_each_kind_of_break():
    def old(a, b=1, *, c=2, d): ...
    def new(b=3, a=0, *, d=0, e, f=0): ...

    assert list(breaks(interface.parameters_of(old), interface.parameters_of(new))) == [
        "a has moved",
        "b has moved",
        "the default of b was 1 and is 3",
        "c is gone",
        "e is added without a default",
    ]


@pytest.mark.parametrize(("name", "then"), released("names"))
def test_a_public_name_keeps_its_signature_and_members(name, then):
    assert name in package.__all__
    now = interface.describe_name(name)
    assert then.get("values", {}).items() <= now.get("values", {}).items()
    assert set(then.get("bases", ())) <= set(now.get("bases", ()))

    problems = list(breaks(then.get("parameters", ()), now.get("parameters", ())))
    for member, parameters in then.get("members", {}).items():
        if member not in now["members"]:
            problems.append(f"{member} is gone")
        elif (parameters is None) != (now["members"][member] is None):
            problems.append(f"{member} has changed between a method and an attribute")
        elif parameters is not None:
            problems += [f"{member}: {problem}" for problem in breaks(parameters, now["members"][member])]
    assert problems == []


@pytest.mark.parametrize(("name", "attributes"), released("instance_attributes"))
def test_an_instance_keeps_its_attributes(name, attributes):
    assert set(attributes) - set(interface.instance_attributes()[name]) == set()


@pytest.mark.parametrize("commit", RELEASES)
def test_what_airflow_lists_or_stores_stays_where_it_is(commit):
    for path in RELEASES[commit]["import_paths"]:
        found = pkgutil.resolve_name(path)
        assert f"{found.__module__}.{found.__name__}" == path


@pytest.mark.parametrize(("command", "flags"), released("flags"))
def test_a_command_keeps_its_flags(command, flags):
    assert set(flags) - set(interface.flags_of(command)) == set()


@pytest.fixture(scope="module")
def world():
    search_path = list(sys.path)
    with interface.sample_world():
        yield
    sys.path[:] = search_path


@pytest.mark.slow
@pytest.mark.parametrize(("line", "then"), released("answers"))
def test_a_command_keeps_its_exit_status_and_json_fields(world, line, then):
    now = interface.answer_to(line)
    assert now["status"] == then["status"]
    assert set(then["fields"]) - set(now["fields"]) == set()
