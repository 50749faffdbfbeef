"""The manual shows what the commands really print. With UPDATE_MANUAL=1, this rewrites its samples and its picture."""

import os
import random
import re
from datetime import date, timedelta
from pathlib import Path

import pytest
from PIL import Image

from airflow_business_calendar.tools.lint import CODES
from tests.cli.disk import next_morning
from tests.cli.export import NOW, eventful, upload
from tests.test_docs import samples

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
SESSION = re.compile(r"^(\$ business-calendar ((?:.*\\\n)*.*)\n)(?:(?!\$ |```).*\n)*(?=(\$?))", re.MULTILINE)


def upload_positions(s3):
    """A vendor's daily file, which comes between 05:40 and 06:20 on the next Fed working day, but for one."""
    chance = random.Random(3)
    s3.create_bucket("vendor")
    for day, time in next_morning().items():
        if day != date(2026, 3, 5):
            modified = time + timedelta(minutes=int(chance.random() * 40) - 30)
            s3.put("vendor", f"positions_{day:%Y%m%d}.csv", b"x" * (70 + int(chance.random() * 60)), modified)


@pytest.mark.slow
def test_the_samples_are_real(cli, s3, tmp_path, monkeypatch):
    upload(s3, eventful())
    upload_positions(s3)
    monkeypatch.chdir(tmp_path)
    for sample in samples(PAGE):
        path = Path(re.match(r"# (\w+/\S+)", sample)[1])
        path.parent.mkdir(exist_ok=True)
        path.write_text(sample)
    Path("calendars.yaml").write_text(
        re.search(r"^```yaml\n(# calendars.yaml.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)[1]
    )

    def real(session):
        prompt, line, another_follows = session.groups()
        is_never_wrapped = line.startswith(("status dags", "plan", "diff"))
        result = cli(line.replace("\\\n", ""), "--now", NOW, fits=not is_never_wrapped)
        assert result.err == ""
        return prompt + result.out + "\n" * bool(another_follows)

    expected, count = SESSION.subn(real, PAGE.read_text(encoding="utf-8"))
    if os.environ.get("UPDATE_MANUAL"):
        PAGE.write_text(expected, encoding="utf-8")
        Image.open("arrivals.png").convert("RGB").quantize(128).save(PAGE.parent / "images/arrivals.png", optimize=True)
    assert count >= 6
    assert PAGE.read_text(encoding="utf-8") == expected


def test_every_code_is_listed():
    assert tuple(re.findall(r"^\| `(\w+(?:-\w+)+)` \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)) == CODES
