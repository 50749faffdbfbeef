"""A program that follows a released manual keeps working. COMMIT.json has the interface that the manual shows."""

import inspect
import json
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import airflow_business_calendar as package
from tests.released import interface, on_purpose

RELEASES = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.glob("*.json"))}
PATTERN = "s3://bucket/%Y-%m-%d/%H/"
# Enough to call what may take its options as **kwargs.
LEAST_ARGUMENTS = {
    "BranchWorkingDayOperator": {"task_id": "a", "follow_task_ids_if_true": "b", "follow_task_ids_if_false": "c"},
    "Feed": {"name": "a", "key_pattern": PATTERN},
    "PartitionCheckOperator": {"task_id": "a", "key_pattern": PATTERN},
    "PartitionCompletenessSensor": {"task_id": "a", "key_pattern": PATTERN},
    "WorkingDaySensor": {"task_id": "a"},
    "check_partitions": {"s3_client": None, "key_pattern": "no date"},
}


def released(part):
    return [
        pytest.param(key, value, id=f"{commit}-{key}")
        for commit, release in RELEASES.items()
        for key, value in release[part].items()
    ]


def breaks(then, now, takes=lambda name: False):
    """What would fail, or change its meaning, in a call that was written for the released parameters."""
    for name, old in then.items():
        if name not in now:
            if not takes(name):
                yield f"{name} is gone"
            continue
        if old["position"] not in (None, now[name]["position"]):
            yield f"{name} has moved"
        before, after = old["default"], now[name]["default"]
        if after == interface.REQUIRED != before:
            yield f"{name} has lost its default"
        elif before != after and not {before, after} & {interface.REQUIRED, interface.WORKED_OUT}:
            yield f"the default of {name} was {before} and is {after}"


def takes_keyword(name, keyword):
    """Whether a call gets past the keyword, which no signature tells where there is **kwargs."""
    value = getattr(package, name)
    if not any(each.kind is each.VAR_KEYWORD for each in inspect.signature(value).parameters.values()):
        return False

    def complaint(word):
        try:
            with suppress(ValueError):
                value(**{word: None} | LEAST_ARGUMENTS.get(name, {}))
        except TypeError as error:
            return str(error).replace(word, "")
        return None

    return complaint(keyword) is None or complaint(keyword) != complaint("unheard_of")


def test_the_comparison_sees_each_kind_of_break():
    def old(a, b=1, *, c=2, d, e=None): ...
    def new(b=3, a=0, *, d=0, e, f=0): ...

    assert list(breaks(interface.parameters_of(old), interface.parameters_of(new))) == [
        "a has moved",
        "b has moved",
        "the default of b was 1 and is 3",
        "c is gone",
        "e has lost its default",
    ]
    assert takes_keyword("PartitionCompletenessSensor", "settle")
    assert not takes_keyword("PartitionCompletenessSensor", "settled")


@pytest.mark.parametrize(("name", "then"), released("names"))
def test_a_public_name_keeps_its_signature_and_members(name, then):
    assert name in package.__all__
    value = getattr(package, name)
    if "values" in then:
        assert then["values"].items() <= interface.values_of(value).items()
    if "bases" in then:
        assert set(then["bases"]) <= set(interface.bases_of(value))

    problems = []
    if "parameters" in then:
        now = interface.arguments_of(value) if inspect.isclass(value) else interface.parameters_of(value)
        problems += breaks(then["parameters"], now, lambda keyword: takes_keyword(name, keyword))
    for member, parameters in then.get("members", {}).items():
        now = interface.member_of(name, member)
        if (parameters is None) != (now is None):
            problems.append(f"{member} has changed between a method and an attribute")
        elif parameters:
            problems += [f"{member}: {problem}" for problem in breaks(parameters, now)]
    assert {f"{name}: {problem}" for problem in problems} - set(on_purpose.INTERFACE) == set()


@pytest.mark.parametrize("commit", RELEASES)
def test_a_class_that_airflow_stores_stays_where_it_is(commit):
    for path in RELEASES[commit]["stored_classes"]:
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
