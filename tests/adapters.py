"""Marks each test as ``adapter`` unless it tests the Airflow-free core alone, which one Airflow is enough for.

The core is what pyproject.toml's contract "The core is plain Python" lists. A test file belongs to it if its folder or
its name is that of a core package, and if neither the file nor the test helpers that it imports reach outside the core.
"""

import ast
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest

PACKAGE = "airflow_business_calendar"
ROOT = Path(__file__).parents[1]
# In the text and not only in the imports, since some tests hand code to another interpreter.
IMPORTS_AIRFLOW = re.compile(r"\b(?:from|import) (?:airflow|dagfactory)\b")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if not is_core_test(item.path):
            item.add_marker("adapter")


@cache
def is_core_test(path):
    if not path.is_relative_to(ROOT / "tests"):
        return False
    subject = path.relative_to(ROOT / "tests").parts[0].removeprefix("test_").removesuffix(".py")
    return any(module.split(".")[1] == subject for module in _core()) and stays_in_core(path.read_text("utf-8"))


def stays_in_core(source, seen=frozenset()):
    """Whether the code, with the test helpers that it imports, uses neither Airflow nor one of our adapters."""
    names = set(_imported_names(source))
    ours = [_home_of(name) for name in names if name.partition(".")[0] == PACKAGE]
    if IMPORTS_AIRFLOW.search(source) or not all(map(_is_core, ours)):
        return False
    modules = {module for name in names if name.startswith("tests.") for module in (name, name.rpartition(".")[0])}
    helpers = {path for module in modules if (path := ROOT / f"{module.replace('.', '/')}.py").exists()} - seen
    return all(stays_in_core(helper.read_text("utf-8"), seen | helpers) for helper in helpers)


def _imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _home_of(name):
    """A public name stands for the module that defines it."""
    import airflow_business_calendar as package

    return package._MODULE_OF.get(name.removeprefix(f"{PACKAGE}."), name)


def _is_core(name):
    return any(f"{name}.".startswith(f"{module}.") for module in _core())


@cache
def _core():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    return next(each["source_modules"] for each in contracts if each["name"] == "The core is plain Python")
