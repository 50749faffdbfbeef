"""Freezes what a release's manual and examples show: ``python -m tests.released.freeze COMMIT``.

It unpacks the commit and describes that code, in a second interpreter. Whatever the manual does not show is left out.
"""

import enum
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES_FOR_DEVELOPERS = ("architecture.md", "benchmarks.md")
BY_NAME = {"position": None}  # for a class that the manual only ever calls with ** and a dict

# Words such as "source" and "day" are all over a manual, so a search cannot tell whose member is meant.
# A member is frozen if it is listed here, the release has it, and its manual has the word.
MEMBERS = {
    "Calendar": """is_working_day next_working_day previous_working_day add_working_days working_days
        working_days_in_year holiday_name why_closed is_weekend is_estimated label timezone first_day last_day
        has_sessions session inverted is_inverted with_dates""",
    "CalendarTimetable": "calendar rules base_day timezone is_working_day business_date summary description",
    "CompletenessReport": """source marker window checked_at deadline expected present pending missing nearby_keys
        allow_missing unsettled undersized complete days partitions changed_since to_json from_json""",
    "Feed": "check replace",
    "Partition": "start end values",
    "Period": "start end contains next prev",
    "ScheduleRule": "period_for resolve matches",
    "Window": "start end timezone days",
    "WorkingDayCalendar": "is_working_day",
}
# Airflow's database has these paths.
STORED_CLASSES = {
    "CalendarTimetable": "timetables.calendar.CalendarTimetable",
    "PartitionCompletenessSensor": "triggers.completeness.CompletenessTrigger",
    "BusinessDeadline": "deadlines.BusinessDeadline",
}


class Manual:
    def __init__(self, root):
        pages = [root / "README.md", *sorted(root.glob("docs/**/*.md"))]
        self.pages = {
            _name(page, root): page.read_text("utf-8") for page in pages if page.name not in PAGES_FOR_DEVELOPERS
        }
        self.examples = {_name(file, root): file.read_text("utf-8") for file in sorted(root.glob("dags_examples/*.py"))}
        self.code = "\n".join([*map(_code_in, self.pages.values()), *self.examples.values()])
        self.words = set(re.findall(r"\w+", self.code))

    def shows_flag(self, flag):
        """Flags are spelled out, or the manual says that they are named after the arguments that it shows."""
        return bool(re.search(rf"(?<![\w-]){flag}(?![\w-])", self.code)) or flag[2:].replace("-", "_") in self.words

    def json_fields(self):
        paragraphs = [paragraph for page in self.pages.values() for paragraph in page.split("\n\n")]
        about_json = [each for each in paragraphs if "`--json`" in each or each.startswith("| field | holds |")]
        return set(re.findall(r"\w+", _code_in("\n".join(about_json))))

    def samples(self):
        for name, page in self.pages.items():
            if blocks := [code for language, code in BLOCK.findall(page) if language == "python"]:
                yield name, "\n".join(blocks)
        yield from self.examples.items()


def _name(path, root):
    return path.relative_to(root).as_posix()


def _code_in(page):
    return "\n".join([code for _, code in BLOCK.findall(page)] + re.findall(r"`([^`]+)`", BLOCK.sub("", page)))


def describe(manual):
    import airflow_business_calendar as package
    from tests.released import interface

    def shown(parameters):
        return parameters and {name: each for name, each in parameters.items() if name in manual.words}

    def describe_name(name):
        value = getattr(package, name)
        if not callable(value) or isinstance(value, enum.EnumType):
            return {"values": interface.values_of(value)}
        if not inspect.isclass(value):
            return {"parameters": shown(interface.parameters_of(value))}
        if issubclass(value, Exception):
            return {"bases": interface.bases_of(value)}
        members = [member for member in MEMBERS.get(name, "").split() if member in manual.words]
        known = {*dir(value), *inspect.get_annotations(value), *interface.arguments_of(value)}
        described = {"members": {each: shown(interface.member_of(name, each)) for each in members if each in known}}
        if re.search(rf"\b{name}\(\*\*", manual.code) and not re.search(rf"\b{name}\([^*]", manual.code):
            described["parameters"] = {
                key: each | BY_NAME for key, each in shown(interface.arguments_of(value)).items()
            }
        elif re.search(rf"\b{name}\(", manual.code) or name.endswith("Operator"):
            described["parameters"] = shown(interface.arguments_of(value))
        return described

    def describe_answer(line):
        answer, fields = interface.answer_to(line), manual.json_fields() | {"DATE"}
        is_described = line.startswith(("status", "observe", "check"))
        kept = [each for each in answer["fields"] if set(re.findall(r"\.(\w+)", each)) <= fields]
        return answer | {"fields": [each for each in kept if is_described or each.startswith(".first_run_at_once")]}

    names = [name for name in package.__all__ if name in manual.words]
    stored = [f"{package.__name__}.{path}" for name, path in STORED_CLASSES.items() if name in names]
    commands = dict.fromkeys(re.findall(r"^\$ business-calendar ([a-z]+)", manual.code, re.MULTILINE))
    with interface.sample_world():
        answers = {line: describe_answer(line) for line in interface.COMMAND_LINES}
    return {
        "names": {name: describe_name(name) for name in names},
        "stored_classes": stored,
        "flags": {command: list(filter(manual.shows_flag, interface.flags_of(command))) for command in commands},
        "answers": answers,
    }


def freeze(commit, release):
    import tests.conftest  # noqa: F401  (a scratch Airflow home and dummy credentials)

    manual = Manual(release)
    frozen = json.dumps(describe(manual), indent=1, ensure_ascii=False)
    # One line for each parameter.
    frozen = re.sub(r'\{\s+("position": .*),\s+("default": .*)\s+\}', r"{\1, \2}", frozen)
    (HERE / f"{commit}.json").write_text(frozen + "\n", encoding="utf-8")
    (HERE / f"{commit}.txt").write_text("".join(f"#### {name}\n{code}" for name, code in manual.samples()), "utf-8")


def main(commit, release=None):
    if release:
        return freeze(commit, Path(release))
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        environment = os.environ | {"PYTHONPATH": f"{folder}/provider{os.pathsep}{folder}/dags_examples"}
        return subprocess.run([sys.executable, "-m", __spec__.name, commit, folder], env=environment, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
