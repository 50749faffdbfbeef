"""Every public name says what it is for, lists its arguments and shows an example, and the examples are true."""

import doctest
import enum
import inspect
import pkgutil
import re
from datetime import UTC, date, datetime, time, timedelta
from importlib import import_module
from pathlib import Path

import pytest
from airflow.sdk import DAG

import airflow_business_calendar as package

PUBLIC = {name: getattr(package, name) for name in package.__all__}
CALLABLES = [name for name, value in PUBLIC.items() if callable(value)]
IMPORTED = {"UTC": UTC, "date": date, "datetime": datetime, "time": time, "timedelta": timedelta, "Path": Path}
SOURCE = Path(package.__file__).parent


def has_examples(module_name):
    path = SOURCE.joinpath(*module_name.split(".")[1:])
    file = path / "__init__.py" if (path / "__init__.py").exists() else path.with_suffix(".py")
    return ">>>" in file.read_text(encoding="utf-8")


MODULES = [module.name for module in pkgutil.walk_packages([str(SOURCE)], f"{package.__name__}.")]


def arguments_of(value):
    if inspect.isclass(value):
        is_made_by_users = not issubclass(value, enum.Enum | BaseException) and not getattr(
            value, "_is_protocol", False
        )
        if not is_made_by_users:
            return []
        value = value.__init__
    parameters = inspect.signature(value).parameters.values()
    named = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [name for name in named if name != "self" and not name.startswith("_")]


@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_name_has_an_example_and_names_its_arguments(name):
    text = PUBLIC[name].__doc__ or ""
    assert ">>>" in text
    assert [argument for argument in arguments_of(PUBLIC[name]) if not re.search(rf"\b{argument}\b", text)] == []


@pytest.mark.parametrize("module_name", list(filter(has_examples, MODULES)))
def test_the_examples_are_true(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, report = import_module(module_name), []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(module, extraglobs={**IMPORTED, "DAG": DAG, **PUBLIC}):
        runner.run(example, out=report.append)
    assert runner.tries
    assert not runner.failures, "".join(report)
