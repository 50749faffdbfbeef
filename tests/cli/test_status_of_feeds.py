"""``status`` on feeds of any period and store, and on the feeds of DAG files."""

import json
from datetime import date

import pytest

from demo.sftp_server import SftpServer
from tests.cli.disk import next_morning, put
from tests.cli.export import HOUR, NOW, at, hours, steady, upload

pytestmark = pytest.mark.slow

POSITIONS = "--every day --expected-on FED --due 07:00 --business-days 1"


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "data").mkdir()
    return folder


def test_a_plain_path_is_told_to_name_the_disk(cli):
    assert "write 'file:///in/%Y%m%d.csv'" in " ".join(cli("status /in/%Y%m%d.csv --every day").err.split())


def test_a_monthly_file_is_due_so_many_calendar_days_later(cli, disk):
    line = f"status file://{disk}/%Y%m.csv --every month --due 09:00 --calendar-days 5 --day 2026-03-31 --json"
    assert cli(line).json["deadline"] == "2026-04-05T09:00:00+00:00"


def test_a_daily_file_is_pending_over_a_long_weekend(cli, disk):
    put(disk, "20260212.csv", at(1))
    line = f"status file://{disk}/%Y%m%d.csv {POSITIONS} --from 2026-02-12 --to 2026-02-16"
    result = cli(f"{line} --now 2026-02-17T11:59Z", fits=False)
    assert "Fri 2026-02-13 pending Tue 2026-02-17 07:00" in result.text
    assert (result.status, "1 of 2 days present" in result.text, "2026-02-16" in result.text) == (1, True, False)
    assert "Missing: Fri 2026-02-13" in cli(f"{line} --now 2026-02-17T12:00Z", fits=False).text


def test_a_missing_region_is_named(cli, disk):
    for hour in hours(1):
        for region in ("us", "eu") if hour.hour == 13 else ("us", "eu", "ap"):
            put(disk, f"{region}/{hour:%Y%m%d%H}", hour)
    result = cli(f"status file://{disk}/{{r}}/%Y%m%d%H --require r=us,eu,ap --day 2026-03-01 --now {NOW}", fits=False)
    assert "# " * 13 + "X " + "# " * 10 + "  71 of 72" in result.out
    assert "Missing: r=ap: 2026-03-01 13:00" in result.text


def test_shards_and_months(cli, disk):
    for shard in range(9):
        put(disk, f"2026-02/{shard:03}", at(1))
    line = f"status file://{disk}/%Y-%m/{{n:03}} --every month --require n=0..11 --day 2026-02-10 --now {NOW}"
    text = cli(line, fits=False).text
    assert "2026-02 missing, 9 of 12 present" in text
    assert "Missing: n=9-11: 2026-02" in text


def test_an_hours_mark_is_that_of_its_worst_quarter(cli, disk):
    for n in set(range(96)) - {6}:
        put(disk, f"{at(1) + n * HOUR / 4:%Y%m%d%H%M}", at(2))
    result = cli(f"status file://{disk}/%Y%m%d%H%M --every 15m --day 2026-03-01 --now {NOW}", fits=False)
    assert "# X " + "# " * 22 in result.out
    assert "95 of 96 quarter-hours present" in result.text


@pytest.mark.parametrize("command", ["status --day 2026-03-01", "observe --days 4"])
def test_unpadded_hours_get_a_hint_and_no_advice(cli, s3, command):
    upload(s3, {hour: time for hour, time in steady(14).items() if hour.day in (1, 11, 12, 13, 14)})
    result = cli(f"{command} 's3://exports/123456/123456_%Y-%m-%d_%H#*' --now {NOW}")
    assert (result.status, "_%-H#*" in result.text, "real gap" in result.text) == (1, True, False)


@pytest.mark.parametrize(
    ("command", "status"),
    [("status --day 2026-03-01", 1), ("status --day 2026-03-01 --min-bytes 0", 0), ("observe --days 4", 1)],
)
def test_markers_without_data_are_called_out(cli, disk, command, status):
    for hour in hours(4):
        put(disk, f"{hour:%Y%m%d%H}/part.csv", hour + HOUR)
        put(disk, f"{hour:%Y%m%d%H}/_SUCCESS", hour + HOUR)
    patterns = f"file://{disk}/%Y%m%d%H/*.parquet --marker-pattern file://{disk}/%Y%m%d%H/_SUCCESS"
    result = cli(f"{command} {patterns} --now 2026-03-05T09:00Z", fits=False)
    assert (result.status, "markers but no data" in result.text) == (status, True)


def test_sftp_through_a_connection(cli, dag_file, monkeypatch):
    with SftpServer() as server:
        monkeypatch.setenv("AIRFLOW_CONN_VENDOR", server.connection)
        server.create_bucket("out")
        server.put("out", "20260312.csv")
        pattern = f"{server.url('out')}/%Y%m%d.csv"
        line = f"status {pattern} {POSITIONS} --conn-id vendor --settle 0 --now {NOW} --json"
        assert (cli(f"{line} --day 2026-03-12").status, cli(f"{line} --day 2026-03-11").status) == (0, 1)
        assert "no Airflow connection 'other'" in cli(f"{line} --day 2026-03-12".replace("vendor", "other")).refusal

        path = dag_file(
            f"feed = Feed('p', {pattern!r}, every='day', conn_id='vendor', settle=timedelta(0))\ndag = DAG('etl')"
        )
        assert cli(f"status {path} --day 2026-03-12 --now {NOW}").status == 0


def test_a_connection_in_airflows_database_is_read(cli, s3):
    from airflow import settings
    from airflow.models import Connection

    s3.put("exports", "20260312", last_modified=at(13))
    table = Connection.__table__
    table.metadata.create_all(settings.engine, tables=[table, *(key.column.table for key in table.foreign_keys)])
    try:
        with settings.engine.begin() as database:
            database.execute(table.insert().values(conn_id="stored", conn_type="aws"))
        assert cli(f"status s3://exports/%Y%m%d --every day --conn-id stored --day 2026-03-12 --now {NOW}").status == 0
    finally:
        with settings.engine.begin() as database:
            database.execute(table.delete().where(table.c.conn_id == "stored"))


@pytest.fixture
def feeds(cli, dag_file, disk):
    """Runs ``status`` on a DAG file, and gives its exit status and its feeds by name."""

    def feeds(code, flags=f"--now {NOW}"):
        result = cli(f"status {dag_file(code.replace('DISK', f'file://{disk}'))} --json {flags}")
        assert result.json["errors"] == []
        return result.status, {each["name"] or each["source"]: each for each in result.json["feeds"]}

    return feeds


@pytest.mark.parametrize(("last_file", "state"), [("20260313", "complete"), ("20260312", "missing")])
def test_an_allowance_does_not_excuse_a_feed_that_has_stopped(feeds, disk, last_file, state):
    put(disk, last_file, at(13))
    _, found = feeds("vendor = Feed('vendor', 'DISK/%Y%m%d', every='day', allow_missing=1)")
    assert found["vendor"]["state"] == state


LOGS = """
    logs = Feed('logs', 'DISK/%Y%m%d%H', arrival_delay=timedelta(minutes=30), MORE)
    with DAG('etl', schedule='@daily'):
        PartitionCompletenessSensor(task_id='wait', feed=logs)
"""


@pytest.mark.parametrize(
    ("absent", "more", "now", "state", "summary"),
    [
        ([at(15, 8)], "", "09:29", "complete", "32 of 32 hours"),
        ([at(15, 8)], "", "09:31", "late", "due 2026-03-15 10:30 UTC"),
        ([at(15, 8)], "", "10:31", "missing", "33 of 34 hours present"),
        ([at(14, 0)], "", "23:00", "missing", "2026-03-14 00:00"),
        ([at(13, 23)], "", "01:29", "missing", "2026-03-13 23:00"),
        ([at(13, 23)], "", "01:31", "complete", "25 of 25 hours"),
        ([at(15, 8)], "optional_hours=[8]", "09:45", "complete", "32 of 32 hours"),
        ([at(14, 3), at(15, 3)], "allow_missing=1", "09:00", "complete", "30 of 32 hours"),
        ([at(15, 2), at(15, 3)], "allow_missing=1", "09:00", "missing", "2026-03-15 02:00"),
        ([at(14, 3)], "ends='2026-03-13'", "09:00", "complete", "24 of 24 hours"),
        ([at(14, 3)], "starts='2026-03-15'", "09:00", "complete", "8 of 8 hours"),
        ([], "starts='2026-04-01'", "09:00", "complete", "nothing is expected"),
    ],
)
def test_the_state_of_an_hourly_feed(feeds, disk, absent, more, now, state, summary):
    for hour in set(hours(15)[12 * 24 :]) - set(absent):
        put(disk, f"{hour:%Y%m%d%H}", hour + HOUR)
    status, found = feeds(LOGS.replace("MORE", more), f"--now 2026-03-15T{now}Z")
    assert (found["logs"]["state"], status) == (state, 0 if state == "complete" else 1)
    assert summary in found["logs"]["summary"]


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        ("--now 2026-02-17T11:59Z", "complete"),
        ("--now 2026-02-17T12:00Z", "missing"),
        ("--now 2026-02-17T11:59Z --day 2026-02-13", "pending"),
    ],
)
def test_fridays_file_is_not_late_before_it_is_due(feeds, disk, flags, state):
    for day, time in next_morning(last=date(2026, 2, 12)).items():
        put(disk, f"{day:%Y%m%d}", time)
    code = "p = Feed('p', 'DISK/%Y%m%d', every='day', expected_on='FED', due=Due('07:00', business_days=1))"
    status, found = feeds(code, flags)
    assert (found["p"]["state"], status) == (state, 0 if state == "complete" else 1)


def test_a_monthly_feed_is_judged_by_its_latest_month_that_is_due(feeds, disk):
    put(disk, "202601", at(1))
    code = "m = Feed('m', 'DISK/%Y%m', every='month', due=Due('09:00', business_days=20))"
    assert feeds(code)[1]["m"]["state"] == "complete"
    summary = "2026-02 (0 of 1 month present, 2026-02-01 to 2026-02-28)"
    assert feeds(code, "--now 2026-03-21T00:00Z")[1]["m"]["summary"] == summary


def gated(dag_id, schedule, dates):
    gate = "PartitionCompletenessSensor(task_id='wait', feed=logs)"
    return f"with DAG({dag_id!r}, schedule={schedule}, {dates}):\n    {gate}\n"


ENDED = "start_date=datetime(2026, 3, 1, tzinfo=UTC), end_date=datetime(2026, 3, 4, 12, tzinfo=UTC)"
FINISHED = gated("old", "CalendarTimetable('ALL', hour=2)", ENDED)
NEW = gated("new", "CalendarTimetable('ALL', cron='20 * * * *')", "start_date=datetime(2026, 3, 15, 5, tzinfo=UTC)")
NOT_BEGUN = gated("next", "'@daily'", "start_date=datetime(2026, 4, 1, tzinfo=UTC)")


@pytest.mark.parametrize(
    ("dags", "state", "summary"),
    [
        (FINISHED, "complete", "24 of 24 hours, 2026-03-03"),
        (gated("old", "'0 2 * * *'", ENDED), "complete", "24 of 24 hours, 2026-03-03"),
        (NEW, "complete", "4 of 4 hours, 2026-03-15 04:00"),
        (NOT_BEGUN, "complete", "nothing is expected"),
        (FINISHED + NOT_BEGUN, "complete", "24 of 24 hours, 2026-03-03"),
        (FINISHED + NEW, "complete", "4 of 4 hours"),
        (NEW + gated("by_hand", None, ""), "missing", "(4 of 32 hours present, 2026-03-14 00:00"),
    ],
)
def test_time_that_no_run_checks_is_not_missing(feeds, disk, dags, state, summary):
    for hour in [*(at(3, n) for n in range(24)), *(at(15, n) for n in range(4, 8))]:
        put(disk, f"{hour:%Y%m%d%H}", hour + HOUR)
    _, found = feeds(f"logs = Feed('logs', 'DISK/%Y%m%d%H', arrival_delay=timedelta(minutes=30))\n{dags}")
    assert found["logs"]["state"] == state
    assert summary in found["logs"]["summary"]


def test_each_feed_is_found_once_however_it_is_written(feeds, disk, s3, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_FOLDER", f"file://{disk}")
    monkeypatch.setenv("AIRFLOW_CONN_EXPORTS", json.dumps({"conn_type": "aws"}))
    put(disk, "20260314", at(15))
    status, found = feeds("""
        def daily(name, folder='DISK'):
            return Feed(name, folder + '/%Y%m%d', every='day')
        shared, ungated = daily('shared'), daily('ungated')
        templated = daily('templated', '{{ var.value.folder }}')
        with DAG('one'):
            PartitionCompletenessSensor(task_id='wait', feed=shared)
            PartitionCheckOperator(task_id='look', feed=templated, day='{{ ti.xcom_pull() }}')
            PartitionCheckOperator(task_id='dated', feed=daily('dated', 'DISK/{{ ds }}'))
            PartitionCheckOperator(task_id='unmounted', feed=daily('unmounted', 'DISK/nowhere'))
        with DAG('two', params={'bucket': 'exports'}):
            PartitionCompletenessSensor.partial(task_id='each').expand(feed=[daily('mapped'), shared])
            PartitionCompletenessSensor(
                task_id='short', key_pattern='%Y%m%d%H', bucket_name='{{ params.bucket }}', aws_conn_id='exports'
            )
    """)
    assert [(name, each["state"]) for name, each in found.items()] == [
        ("dated", "could not check"),
        ("unmounted", "could not check"),
        ("s3://exports/%Y%m%d%H", "missing"),
        *((name, "complete") for name in ("mapped", "shared", "templated", "ungated")),
    ]
    assert [(each["dag_id"], each["task_id"]) for each in found["shared"]["tasks"]] == [
        ("one", "wait"),
        ("two", "each[1]"),
    ]
    assert (status, "'ds' is undefined" in found["dated"]["summary"]) == (2, True)


def test_a_variable_that_is_not_there_is_named_as_the_cause(feeds):
    feed = "Feed('a', 'file:///{{ var.value.absent }}/%s')"
    status, found = feeds(f"with DAG('etl'):\n    PartitionCheckOperator(task_id='t', feed={feed})")
    assert (status, "variable" in found["a"]["summary"].lower()) == (2, True)


def test_what_cannot_be_read_is_never_taken_for_complete(cli, dag_file, disk):
    put(disk, "20260314", at(15))
    dag_file(f"fine = Feed('fine', 'file://{disk}/%Y%m%d', every='day')", "a.py")
    dag_file("1 / 0", "b.py")
    code = "PartitionCheckOperator.partial(task_id='m').expand(feed=BaseOperator(task_id='t').output)"
    dag_file(f"with DAG('etl'):\n    {code}", "c.py")
    result = cli(f"status . --now {NOW}", fits=False)
    assert result.status == 2
    assert result.out.splitlines()[0] == "on time  fine  1 of 1 day, 2026-03-14"
    assert all(words in result.out for words in ("ZeroDivisionError", "Only a real run", "1 on time, 2 errors"))
    assert "It looked only at the days shown. For earlier ones, give --from and --to." in result.text


def test_choosing_among_the_feeds_of_dag_files(cli, dag_file, disk):
    for day, time in next_morning().items():
        put(disk, f"{day:%Y%m%d}", time)
    path = dag_file(f"""
        a = Feed('a', 'file://{disk}/%Y%m%d', every='day', expected_on='FED', due=Due('06:00', business_days=1))
        b = Feed('b', 'file://{disk}/b%Y%m%d', every='day')
    """)
    assert cli(f"status {path} --feed a --now {NOW}", fits=False).status == 0
    assert "Give --feed with one of a, b" in cli(f"status {path} --feed c").refusal
    assert "Give --feed with one of a, b" in cli(f"observe {path}").refusal
    seen = cli(f"observe {path} --feed a --now {NOW} --json").json
    assert (seen["current"]["false_alarms"], seen["code"]) == (18, 'due=Due("07:15", business_days=1),')
    assert "no gate and no Feed" in cli("status", dag_file("dag = DAG('etl')", "none.py")).refusal


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("s3://a/%Y%m%d", "every"),
        ("s3://a/%Y%m%d --every fortnight", "every is 'fortnight'. Give 'hour'"),
        ("s3://a/%Y%m%d --every day --business-days 1", "such as --due 07:00"),
        ("s3://a/%Y%m%d --every day --due 07:00 --buffer 1h", "not both"),
        ("s3://a/%s/{n} --require n", "not a dimension"),
        ("s3://a/%s/{n} --require n=00..09", "The pattern pads"),
        ("s3://a/%s/{n} --require n=a --require n=b", "gives n twice"),
        ("s3://a/%s --store-option colour=red", "colour"),
        ("s3://a/%s --feed logs", "Leave it out with a pattern"),
        ("s3://a/%s s3://b/%s", "Give one pattern"),
        ("dags --every day", "--every would have no effect"),
        ("nowhere", "no DAG file or folder 'nowhere'"),
        ("ftp://a/%s", "sftp://"),
        ("file:///nowhere/%s", "could not check"),
    ],
)
def test_bad_input_gets_one_line(cli, flags, words):
    assert words in cli(f"status {flags} --day 2026-03-01 --now {NOW}").refusal
