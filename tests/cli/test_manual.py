"""The manual shows what the commands really print. With UPDATE_MANUAL=1, this rewrites its samples and its picture."""

import os
import re
from pathlib import Path

import pytest
from PIL import Image

from airflow_business_calendar.tools.lint import CODES
from tests.cli.export import NOW, eventful, upload
from tests.test_docs import samples

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
SESSION = re.compile(r"^(\$ business-calendar ((?:.*\\\n)*.*)\n)(?:(?!\$ |```).*\n)*(?=(\$?))", re.MULTILINE)


@pytest.mark.slow
def test_the_samples_are_real(cli, s3, tmp_path, monkeypatch):
    upload(s3, eventful())
    monkeypatch.chdir(tmp_path)
    for sample in samples(PAGE):
        path = Path(re.match(r"# (\w+/\S+)", sample)[1])
        path.parent.mkdir(exist_ok=True)
        path.write_text(sample)

    def real(session):
        prompt, line, another_follows = session.groups()
        is_never_wrapped = line.startswith(("plan", "diff"))
        result = cli(line.replace("\\\n", ""), "--now", NOW, fits=not is_never_wrapped)
        assert result.err == ""
        return prompt + result.out + "\n" * bool(another_follows)

    expected, count = SESSION.subn(real, PAGE.read_text(encoding="utf-8"))
    if os.environ.get("UPDATE_MANUAL"):
        PAGE.write_text(expected, encoding="utf-8")
        cli(re.search(r"^business-calendar (observe .*)", expected, re.MULTILINE)[1], "--now", NOW)
        Image.open("arrivals.png").convert("RGB").quantize(128).save(PAGE.parent / "images/arrivals.png", optimize=True)
    assert count >= 6
    assert PAGE.read_text(encoding="utf-8") == expected


def test_every_code_is_listed():
    reference = PAGE.parent / "reference" / "cli.md"
    assert tuple(re.findall(r"^\| `(\w+(?:-\w+)+)` \|", reference.read_text(encoding="utf-8"), re.MULTILINE)) == CODES
