from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "dags_examples"
NOW = "--now 2026-06-01T00:00Z"

UTC = "pendulum.datetime(2026, 1, 1)"
BERLIN = "pendulum.datetime(2026, 1, 1, 9, tz='Europe/Berlin')"
ODD = "pendulum.datetime(2026, 11, 1, 1, 30)"
SEVERAL = "key_pattern='s3://exports/%Y-%m-%d_%-H#*'"
EXPORT = f"{SEVERAL}, arrival_delay=timedelta(minutes=108), buffer=timedelta(minutes=72)"


@pytest.fixture
def findings(cli, dag_file):
    def findings(schedule, start=UTC, task="pass", now=NOW, kind="findings"):
        path = dag_file(f"with DAG('etl', schedule={schedule}, start_date={start}):\n    {task}")
        result = cli(f"check {path} {now} --json")
        assert (result.json["errors"], result.json["unchecked"]) == ([], [])
        assert result.status == bool(result.json["findings"])
        assert all(each["dag_id"] == "etl" and each["fix"] for each in result.json[kind])
        return [(each["code"], each["message"]) for each in result.json[kind]]

    return findings


def gate(arguments=EXPORT, task_id="gate"):
    return f"PartitionCompletenessSensor(task_id={task_id!r}, {arguments})"


def assert_finds(found, code, effect):
    """Exactly this one finding, or none if there is no effect."""
    assert [each[0] for each in found] == [code] * bool(effect)
    assert not effect or effect in found[0][1]


@pytest.mark.parametrize(
    "schedule", ["'0 {} * * *'", "CalendarTimetable('ALL', hour={})", "CalendarTimetable(hour={})"]
)
@pytest.mark.parametrize(
    ("hour", "code", "effect"),
    [
        (1, "runs-before-data", "48 min before its data"),
        (2, None, None),
        (3, None, None),
        (7, None, None),
        (16, "runs-long-after-data", "13 h after the deadline"),
    ],
)
def test_the_run_time_against_the_export(findings, schedule, hour, code, effect):
    assert_finds(findings(schedule.format(hour), task=gate()), code, effect)


@pytest.mark.parametrize(
    ("schedule", "more", "effect"),
    [
        ("CronDataIntervalTimetable('@hourly', 'UTC')", "", "1 h 48 min before"),
        ("CalendarTimetable('ALL', hour=3, timezone='Europe/Berlin')", "timezone='UTC'", "48 min before"),
        ("CalendarTimetable('JP', hour=3)", "timezone='Asia/Tokyo', key_timezone='UTC'", None),
        ("CalendarTimetable('ALL', hour=3, timezone='US/Eastern')", "timezone='US/Eastern', key_timezone='UTC'", None),
        ("CalendarTimetable('NONE', hour=3)", "expected_on='NONE'", None),
        ("'0 3 * * *'", "day='{{ ds }}'", "22 h 48 min before"),
        ("'0 3 * * *'", "day='{{ macros.ds_add(ds, -1) }}'", None),
        ("None", "", None),
    ],
)
def test_the_window_is_the_gates_own(findings, schedule, more, effect):
    assert_finds(findings(schedule, task=gate(f"{EXPORT}, {more}")), "runs-before-data", effect)


def test_of_two_gates_the_slower_sets_the_time(findings):
    slow = gate(f"{SEVERAL}, arrival_delay=timedelta(hours=12)", "slow")
    assert findings("'0 13 * * *'", task=f"{gate()}; {slow}") == []


@pytest.mark.parametrize(
    ("due", "effect"), [("18:30", "'gate' checks 2026-05-31, but 'rates' checks 2026-06-01"), ("23:30", None)]
)
def test_gates_disagree(findings, due, effect):
    rates = gate(f"feed=Feed('rates', 's3://rates/%Y%m%d.csv', every='day', due=Due({due!r}))", "rates")
    late = gate(f"{SEVERAL}, arrival_delay=timedelta(hours=18)")
    found = findings("'0 18 * * *'", task=f"[{late}, {rates}] >> BaseOperator(task_id='load')")
    assert_finds([each for each in found if each[0] != "runs-long-after-data"], "gates-disagree", effect)


@pytest.mark.parametrize(
    ("schedule", "changed", "effect"),
    [
        ("'0 2 * * *'", [], None),
        ("CalendarTimetable(hour=2)", [], None),
        (
            "'0 2 * * 1-5'",
            ["gate", "load", "alone"],
            "is 2026-05-29 to 2026-05-31. Under 0.2.0 it was 2026-05-31.",
        ),
        ("'50 * * * *'", ["gate", "load", "alone"], "is 2026-05-31 23:00-24:00 UTC. Under 0.2.0 it was 2026-05-31."),
        (
            "CalendarTimetable('ALL', hour=11, timezone='Asia/Tokyo')",
            ["alone"],
            "is 2026-05-31 (Asia/Tokyo). Under 0.2.0 it had those dates in UTC, so it was 2026-05-31 00:00-24:00 UTC, "
            "and is now 2026-05-30 15:00 to 2026-05-31 15:00 UTC.",
        ),
    ],
)
def test_a_window_that_changed_from_0_2_is_a_notice(cli, dag_file, schedule, changed, effect):
    path = dag_file(f"""
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import task
        with DAG('etl', schedule={schedule}, start_date={UTC}):
            @task
            def load():
                return data_window().days
            {gate(SEVERAL + ", timezone='UTC', arrival_delay=timedelta(minutes=5)")} >> load()
            BashOperator(task_id='alone', bash_command='{{{{ macros.business_calendar.data_window() }}}}')
            BashOperator(task_id='other', bash_command='true')
    """)
    result = cli(f"check {path} {NOW} --json")
    messages = [each["message"] for each in result.json["notices"]]
    assert (result.status, [message.split("'")[1] for message in messages]) == (0, changed)
    assert not effect or effect in messages[0]


def test_a_window_with_the_same_instants_as_in_0_2_shows_its_old_days(cli, dag_file):
    path = dag_file("""
        from airflow.providers.standard.operators.bash import BashOperator
        close = CalendarTimetable('TARGET', rules=[nth_business_day(2)], data_interval='previous_period')
        with DAG('close', schedule=close):
            BashOperator(task_id='load', bash_command='{{ macros.business_calendar.data_window() }}')
    """)
    [notice] = cli(f"check {path} {NOW} --json").json["notices"]
    assert notice["message"].endswith(
        "is 2026-05-01 to 2026-05-31 (Europe/Berlin). "
        "Under 0.2.0 it had the same start and end, but its days were 2026-04-30 to 2026-05-31, in UTC."
    )


def test_what_takes_a_real_run_is_said_to_be_unchecked(cli, dag_file):
    path = dag_file(f"""
        with DAG('etl', schedule='@daily'):
            {gate(EXPORT + ", day='{{ var.value.day }}'")}
            PartitionCompletenessSensor.partial(task_id='mapped').expand(key_pattern=BaseOperator(task_id='t').output)
    """)
    result = cli(f"check {path}")
    assert (result.status, result.out.count("Not checked in etl")) == (0, 2)


@pytest.mark.parametrize(
    ("schedule", "effect"),
    [
        ("'0 */5 * * *'", "after 20:00 the next run is 4 hours later, not 5"),
        ("CalendarTimetable('US', cron='30 0-23/5 * * *')", "after 20:30 the next run is 4 hours later, not 5"),
        ("MultipleCronTriggerTimetable('@daily', '0 1/7 * * 1-5', timezone='UTC')", "3 hours later, not 7"),
        ("'*/7 * * * *'", "after minute 56 the next run is 4 minutes later, not 7"),
        ("'*/90 * * * *'", "60 minutes later, not 90"),
        ("'0 0 */2 * *'", "after day 31 the next run is 1 day later, not 2"),
        ("'0 0 1 */5 *'", "after month 11 the next run is 2 months later, not 5"),
        ("'0 0 * * */2'", "after day 6 the next run is 1 day later, not 2"),
        ("'*/15 */6 * */3 *'", None),
        ("'0 9-17/4 * * 1-5/2'", None),
        ("'*/7 3 * * *'", None),
        ("'@monthly'", None),
    ],
)
def test_uneven_step(findings, schedule, effect):
    assert_finds(findings(schedule), "uneven-step", effect)


@pytest.mark.parametrize(
    ("schedule", "start", "effect"),
    [
        (
            "'30 2 * * *'",
            BERLIN,
            "On Sun 2027-03-28, 02:30 in Europe/Berlin does not exist, so that run starts at 03:30",
        ),
        ("CronTriggerTimetable('30 1 * * *', timezone='America/New_York')", UTC, "2026-11-01, 01:30"),
        ("CalendarTimetable('ALL', hour=2, timezone='Europe/Berlin')", UTC, "2026-10-25, 02:00 in Europe/Berlin comes"),
        ("CalendarTimetable('DE', hour=26, run_on='closed')", UTC, "2026-10-25, 02:00"),
        ("CalendarTimetable('DE', cron='0 2 * * *', run_on='closed')", UTC, "2026-10-25, 02:00"),
        ("timedelta(days=1)", BERLIN, "the run of 10:00 starts at Sun 2026-10-25 09:00"),
        ("DeltaDataIntervalTimetable(timedelta(hours=6))", BERLIN, "the run of 04:00 starts at Sun 2026-10-25 03:00"),
        (f"CalendarTimetable('DE', every=timedelta(days=7), anchor={BERLIN})", UTC, "Thu 2026-10-29 09:00"),
        ("CalendarTimetable('DE', hour=2)", UTC, None),
        ("'30 2 * * 1-5'", BERLIN, None),
        ("'0 3 * * *'", BERLIN, None),
        ("'@hourly'", BERLIN, None),
        ("'30 2 * * *'", UTC, None),
        ("timedelta(hours=1)", BERLIN, None),
        ("timedelta(days=1)", UTC, None),
    ],
)
def test_clock_change(findings, schedule, start, effect):
    assert_finds(findings(schedule, start), "clock-change", effect)


@pytest.mark.parametrize(
    ("start", "task", "effect"),
    [
        ("datetime(2026, 1, 1)", "BaseOperator(task_id='t')", "Thu 2026-01-01 09:00 in Asia/Tokyo"),
        (f"{UTC}, end_date=datetime(2030, 1, 1)", "pass", "The end_date is 2030-01-01 00:00"),
        ("None, default_args={'start_date': datetime(2026, 1, 1)}", "BaseOperator(task_id='t')", "in default_args"),
        (UTC, "BaseOperator(task_id='t', start_date=datetime(2026, 2, 1))", "of the task 't'"),
        ("datetime(2026, 1, 1, tzinfo=UTC)", "pass", None),
        (UTC, "pass", None),
    ],
)
def test_naive_datetime(findings, start, task, effect):
    assert_finds(findings("CalendarTimetable('JP')", start, task), "naive-datetime", effect)


def test_naive_datetime_under_the_decorator(cli, dag_file):
    path = dag_file("""
        from airflow.sdk import dag
        @dag(start_date=datetime(2026, 1, 1))
        def etl(): pass
        etl()
    """)
    assert [each["code"] for each in cli(f"check {path} --json").json["findings"]] == ["naive-datetime"]


@pytest.mark.parametrize(
    ("schedule", "start", "effect"),
    [
        ("DeltaDataIntervalTimetable(timedelta(hours=6))", ODD, "end at 07:30, 13:30, 19:30"),
        ("timedelta(hours=6)", ODD, "end at 01:30, 07:30, 13:30"),
        ("timedelta(minutes=30)", ODD, None),
        ("timedelta(hours=6)", "pendulum.datetime(2026, 1, 1, tz='Asia/Kolkata')", None),
        (f"CalendarTimetable('ALL', every=timedelta(hours=6), anchor={ODD})", ODD, None),
        ("'0 */6 * * *'", ODD, None),
    ],
)
def test_odd_minute(findings, schedule, start, effect):
    assert_finds(findings(schedule, start), "odd-minute", effect)


@pytest.mark.parametrize(
    ("schedule", "start", "effect"),
    [
        ("CronDataIntervalTimetable('0 */6 * * *', 'UTC')", ODD, "01:30, the start_date, to Sun 2026-11-01 06:00"),
        (
            "CalendarTimetable('ALL', cron='0 */6 * * *', data_interval='since_previous_run')",
            ODD,
            "to Sun 2026-11-01 06:00.",
        ),
        (
            "CalendarTimetable('JP', hour=27, data_interval='business_day')",
            "pendulum.datetime(2026, 1, 5)",
            "The run of Tue 2026-01-06 03:00 is dropped",
        ),
        ("CronDataIntervalTimetable('0 */6 * * *', 'UTC')", UTC, None),
        ("CalendarTimetable('US', hour=27, data_interval='business_day')", UTC, "Thu 2026-01-01 03:00 is dropped"),
        ("CalendarTimetable('NONE', hour=27, data_interval='business_day')", ODD, None),
        ("CronTriggerTimetable('0 6 * * *', timezone='UTC', interval=timedelta(hours=1))", ODD, None),
    ],
)
def test_uncovered_start(findings, schedule, start, effect):
    assert_finds(findings(schedule, start), "uncovered-start", effect)


@pytest.mark.parametrize(
    ("mode", "day", "start", "run", "keeps_it"),
    [
        ("previous_period", 25, "2027-01-01", "Mon 2027-01-25", "2026-12-01T00:00"),
        ("previous_period", 25, "2027-01-10", "Mon 2027-01-25", "2026-12-01T00:00"),
        ("since_previous_run", 25, "2027-01-01", "Mon 2027-01-25", "2026-12-25T09:00"),
        ("days_since_previous_run", 25, "2027-01-01", "Mon 2027-01-25", "2026-12-25T00:00"),
        ("days_since_previous_run", 1, "2027-02-01", "Mon 2027-02-01", "2027-01-01T00:00"),
    ],
)
def test_a_start_date_that_skips_the_first_run(cli, dag_file, mode, day, start, run, keeps_it):
    def answer(command, start):
        schedule = f"CalendarTimetable('ALL', timezone='Asia/Tokyo', rules=[simple_rule(day={day})], "
        dates = f"start_date=pendulum.parse({start!r}, tz='Asia/Tokyo')"
        path = dag_file(f"dag = DAG('pay', schedule={schedule}data_interval={mode!r}), {dates})")
        return cli(f"{command} {path} --now 2027-01-02T00:00Z")

    assert "is dropped" not in answer("preview", keeps_it).text
    (finding,) = answer("check --json", start).json["findings"]
    assert (finding["code"], f"The run of {run} 09:00" in finding["message"]) == ("uncovered-start", True)
    assert f"Set start_date to {keeps_it}:00+09:00 to keep that run" in finding["fix"]
    assert finding["message"] in answer("preview", start).text
    assert answer("check --json", keeps_it).json["findings"] == []
    assert answer("preview --json", keeps_it).json["runs"][0]["business_date"] == run[4:]


@pytest.mark.parametrize(
    "schedule", ["hour=27, data_interval='business_day'", "hour=0, data_interval='since_previous_run'"]
)
def test_a_run_that_belongs_before_start_date_is_not_missed(findings, schedule):
    assert findings(f"CalendarTimetable('ALL', {schedule})", "pendulum.datetime(2027, 1, 1)") == []


@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        (SEVERAL, None),
        (f"{SEVERAL}, settle=timedelta(0)", "several files for one hour"),
        ("key_pattern='s3://{{ var.value.bucket }}/%Y/%m/%d/%H/', settle=timedelta(0)", "several files for one hour"),
        ("key_pattern='s3://exports/%Y-%m-%d-%H.gz'", None),
        (f"{SEVERAL}, settle=timedelta(minutes=5)", None),
        (f"{SEVERAL}, marker_pattern='{{{{ params.x }}}}'", None),
    ],
)
def test_may_load_partial(findings, arguments, effect):
    assert_finds(findings("'0 1 * * *'", task=gate(arguments)), "may-load-partial", effect)


@pytest.mark.parametrize(
    ("schedule", "task", "effect"),
    [
        (
            "CalendarTimetable('JP', rules=[simple_rule(day=1, shift='prev', scope='period')])",
            "pass",
            "Fri 2026-07-31",
        ),
        ("CalendarTimetable('JP', rules=[simple_rule(day=15, shift='skip')])", "pass", "Sat 2026-08-15"),
        ("None", "WorkingDaySensor(task_id='t', calendar_id='JP', rules=[simple_rule(shift='skip')])", "the task 't'"),
        ("CalendarTimetable('JP', rules=[simple_rule(day=1, shift='prev', scope='free')])", "pass", None),
        ("CalendarTimetable('JP', rules=[simple_rule(day=15, shift='prev')])", "pass", None),
    ],
)
def test_a_period_that_a_rule_chose_to_skip_is_listed_without_failing(findings, schedule, task, effect):
    assert findings(schedule, task=task) == []
    assert_finds(findings(schedule, task=task, kind="notices"), "skipped-period", effect)


def test_a_period_that_is_skipped_by_default_fails(findings):
    schedule = "CalendarTimetable('JP', rules=['verbose_rule(kind=\"absolute\", day=15)'])"
    assert_finds(findings(schedule), "dropped-period", "Sat 2026-08-15")


def test_a_month_that_lacks_a_recurrences_day_is_listed(findings):
    rule = "rrule('FREQ=MONTHLY;BYMONTHDAY=31', '2026-01-01', if_missing='skip')"
    found = findings(f"CalendarTimetable('JP', rules=[{rule!r}])", kind="notices")
    assert_finds(found, "skipped-period", "2026-09-01 to 2026-09-30")


def test_a_count_from_the_end_that_would_lose_a_month_is_an_error_until_it_says_so(cli, dag_file, findings):
    schedule = "CalendarTimetable('FED', rules=[nth_business_day_from_end(19{})])"
    (error,) = cli(f"check {NOW} --json", dag_file(f"dag = DAG('pay', schedule={schedule.format('')})")).json["errors"]
    assert error["message"].startswith("It fails to import, because of pay: nth_business_day_from_end(19) would have")
    found = findings(schedule.format(", if_missing='skip'"), kind="notices")
    assert_finds(found, "skipped-period", "2027-01-01 to 2027-01-31")


def test_every_dag_of_a_file_that_would_lose_a_run_is_named(cli, dag_file):
    path = dag_file(
        "with DAG('pay', schedule=CalendarTimetable('USNY', rules=['simple_rule(day=25)'])): pass\n"
        "with DAG('fine', schedule=CalendarTimetable('ALL', rules=['simple_rule(day=25)'])): pass\n"
        "with DAG('weekly', schedule=None):\n"
        "    WorkingDaySensor(task_id='t', calendar_id='SA', rules=['nth_business_day(1, frequency=\"weekly\")'])"
    )
    result = cli(f"check {path} {NOW} --json")
    pay, weekly = (error["message"] for error in result.json["errors"])
    assert result.status == 1
    assert pay.startswith("It fails to import, because of pay: simple_rule(day=25) would lose its run of ")
    assert weekly.startswith("It fails to import, because of weekly: ")
    assert 'week_start="sun"' in weekly


@pytest.mark.parametrize(
    ("schedule", "start", "task", "today", "effect"),
    [
        ("CalendarTimetable('JP')", UTC, "pass", "2099-10-02", "no data after 2099-12-31"),
        ("CalendarTimetable('JP', hour=12)", UTC, gate(), "2099-12-31", "no data after 2099-12-31"),
        ("None", UTC, gate(f"{EXPORT}, expected_on='JP'"), "2099-12-01", "in the task 'gate'"),
        ("CalendarTimetable('JP')", UTC, "pass", "2099-10-01", None),
        (
            "CalendarTimetable('JP')",
            f"{UTC}, end_date=pendulum.datetime(2099, 12, 1)",
            "pass",
            "2099-11-01",
            "fails to parse",
        ),
        (
            "None",
            f"{UTC}, end_date=pendulum.datetime(2099, 12, 1)",
            gate(f"{EXPORT}, expected_on='JP'"),
            "2099-11-01",
            None,
        ),
        ("CalendarTimetable('ALL', rules=[roll(simple_rule(day=15), 'next', 'JP')])", UTC, "pass", "2099-11-01", "JP"),
    ],
)
def test_calendar_ends(findings, schedule, start, task, today, effect):
    assert_finds(findings(schedule, start, task, f"--now {today}T06:00Z"), "calendar-ends", effect)


@pytest.mark.parametrize(
    ("calendar", "today", "effect"),
    [
        ("'AE'", "2040-08-01", "(estimated)"),
        ("'AE'", "2040-04-01", None),
        ("get_calendar('CN', beyond_data='forecast')", "2060-04-01", "no announced holidays for 2060"),
        ("get_calendar('JP', beyond_data='weekdays')", "2099-11-01", "From Fri 2100-01-01 its days are assumed"),
        ("get_calendar('JP', years={2100: ['2100-01-01']})", "2099-11-01", None),
    ],
)
def test_calendar_provisional(findings, calendar, today, effect):
    found = findings(f"CalendarTimetable({calendar})", now=f"--now {today}T06:00Z")
    assert_finds(found, "calendar-provisional", effect)


@pytest.mark.parametrize(("today", "effect"), [("2099-06-02", None), ("2099-06-04", "From 2100-01-01 on")])
def test_the_notice_is_of_the_day_on_which_parsing_fails(findings, today, effect):
    """The last run that is known is on Tuesday 2099-09-01, four months before the data ends."""
    schedule = "CalendarTimetable('JP', rules=[nth_business_day(1, months=[3, 9])])"
    assert_finds(findings(schedule, now=f"--now {today}T06:00Z"), "calendar-ends", effect)


def test_starts_before_data(cli, dag_file):
    def answer(start, catchup):
        dates = f"start_date=pendulum.parse({start!r}), catchup={catchup}"
        return cli(
            f"check --json {NOW}", dag_file(f"dag = DAG('etl', schedule=CalendarTimetable('XSTO'), {dates})")
        ).json

    (finding,) = answer("2020-01-01", catchup=True)["findings"]
    assert (finding["code"], "no data before 2024-01-01" in finding["message"]) == ("starts-before-data", True)
    advised = finding["fix"].split()[3]
    for start, catchup in ((advised, True), ("2020-01-01", False)):
        mended = answer(start, catchup)
        assert (mended["findings"], mended["errors"]) == ([], [])


@pytest.mark.parametrize(("end", "effect"), [("8, 30", "never runs"), ("9, 2", None)])
def test_never_runs(findings, end, effect):
    dates = f"pendulum.datetime(2026, 8, 10), end_date=pendulum.datetime(2026, {end})"
    assert_finds(findings("CalendarTimetable('JP', rules=[nth_business_day(1)])", dates), "never-runs", effect)


@pytest.mark.parametrize(
    ("arguments", "today", "effect"),
    [
        ("", "2027-10-15", "Fri 2027-12-31: it is open on exchange:ASEX, and closed on XATH (New Year's Eve)"),
        ("", "2027-09-15", None),
        ("exclude_dates=['2027-12-31']", "2027-10-15", None),
        ("include_dates=['2027-12-31']", "2027-10-15", None),
    ],
)
def test_calendar_disputed(findings, arguments, today, effect):
    found = findings(f"CalendarTimetable('XATH', {arguments})", now=f"--now {today}T06:00Z")
    assert_finds([each for each in found if each[0] != "calendar-provisional"], "calendar-disputed", effect)


@pytest.mark.parametrize(
    ("calendar", "closed", "effect"),
    [
        ("FED", "[datetime(2026, 7, 1).date() + timedelta(n) for n in range(44)]", "44 days from Wed 2026-07-01"),
        ("FED", "[datetime(2026, 7, 1).date() + timedelta(n) for n in range(31)]", None),
        ("CN", "['2025-09-28']", "close Sun 2025-09-28, officially worked"),
        ("CN", "['2025-09-29']", None),
    ],
)
def test_long_closure(findings, calendar, closed, effect):
    assert_finds(findings(f"CalendarTimetable({calendar!r}, exclude_dates={closed})"), "long-closure", effect)


TOKYO = "CalendarTimetable('ALL', hour=12, timezone='Asia/Tokyo')"
ONE_FILE = "key_pattern='s3://exports/%Y-%m-%d-%H.gz'"
DAILY = "'daily', 's3://exports/%Y-%m-%d.gz', every='day'"


@pytest.mark.parametrize(
    ("schedule", "task", "effect"),
    [
        (TOKYO, gate(ONE_FILE), "checks Sun 2026-05-31 09:00 to Mon 2026-06-01 09:00 there"),
        (TOKYO, gate(f"feed=Feed({DAILY})"), "the schedule is in Asia/Tokyo"),
        (TOKYO, f"PartitionCheckOperator(task_id='t', {ONE_FILE})", "'t' has no timezone"),
        ("CronTriggerTimetable('0 3 * * *', timezone='Europe/London')", gate(ONE_FILE), "Europe/London"),
        (TOKYO, gate(f"{ONE_FILE}, timezone='UTC'"), None),
        (TOKYO, gate(f"feed=Feed({DAILY}, timezone='UTC')"), None),
        (TOKYO, gate(f"feed=Feed({DAILY}, expected_on='CN')"), None),
        ("CronDataIntervalTimetable('0 * * * *', 'Asia/Tokyo')", gate(ONE_FILE), None),
        ("CalendarTimetable('ALL', hour=1, timezone='Atlantic/Reykjavik')", gate(ONE_FILE), None),
    ],
)
def test_gate_zone_differs(findings, schedule, task, effect):
    found = findings(schedule, task=task)
    assert_finds([each for each in found if each[0] != "runs-long-after-data"], "gate-zone-differs", effect)


def feed(pattern, more=""):
    return f"feed=Feed('a', 's3://logs/{pattern}', {more})"


@pytest.mark.parametrize(
    ("arguments", "folder"),
    [
        ("key_pattern='s3://logs/region=*/%Y%m%d%H.gz'", "region=*"),
        ("key_pattern='s3://{{ params.bucket }}/dt=%Y%m%d%H/zone=eu-*/a.gz'", "zone=eu-*"),
        ("key_pattern='s3://logs/*/%Y%m%d%H.gz'", "s3://logs/*/"),
        (feed("region={r}/%Y%m%d%H/*", "require={'r': ['us', 'eu']}"), None),
        (feed("region={r}*/%Y%m%d%H/*", "require={'r': ['us', 'eu']}"), None),
        ("key_pattern='s3://logs/hour=%Y%m%d%H/part-*.gz'", None),
        ("key_pattern='s3://exports/123456/123456_%Y-%m-%d_%-H#*'", None),
        ("key_pattern='s3://exports/cf/E2ABCDEF.%Y-%m-%d-%H.*.gz'", None),
        ("key_pattern='s3://exports/%Y/%m/%d/*_%H.gz'", None),
        ("key_pattern='s3://logs/dt=%Y%m%d%H*'", None),
        ("key_pattern='s3://logs/%Y%m%d%H/*/a.gz'", None),
    ],
)
def test_a_gate_that_any_one_region_would_pass_does_not_import(cli, dag_file, arguments, folder):
    found = cli(f"check {NOW} --json", dag_file(f"with DAG('etl'): {gate(arguments)}")).json
    words = (f"has {folder!r}, so one such folder", "require=", "marker_pattern=", "min_files=1")
    assert [all(word in each["message"] for word in words) for each in found["errors"]] == [True] * bool(folder)
    assert "any-not-all" not in [each["code"] for each in found["findings"]]


@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ("key_pattern='s3://logs/region=*/%Y%m%d%H.gz', min_files=1", "region=*, so any one region"),
        ("key_pattern='s3://logs/*/%Y%m%d%H/', marker_pattern='_SUCCESS'", "any one folder"),
        ("key_pattern='s3://logs/%Y%m%d%H/**/a.gz', marker_pattern='%Y%m%d%H/shard=*/_SUCCESS'", "shard=*"),
        (feed("%Y%m%d%H/region=*/", "marker_pattern='_SUCCESS'"), "region=*"),
        (feed("%Y%m%d%H/region=*/", "marker_pattern='%Y%m%d%H/_SUCCESS'"), "region=*"),
        (feed("%Y%m%d%H/zone=eu-*/", "manifest='files.txt'"), "zone=eu-*"),
        (feed("region=*/%Y%m%d%H.gz", "min_files=1"), "region=*"),
    ],
)
def test_any_not_all_is_a_finding_where_something_guards_the_folders(findings, arguments, effect):
    assert_finds(findings("'0 1 * * *'", task=gate(arguments)), "any-not-all", effect)


@pytest.mark.parametrize(
    ("hour", "effect"), [(2, None), (7, None), (15, "starts 8 h after the deadline of 'gate', 07:00")]
)
def test_the_run_time_against_a_due_time(findings, hour, effect):
    feed = f"Feed({DAILY}, expected_on='FED', due=Due('07:00', business_days=1))"
    found = findings(f"CalendarTimetable('FED', hour={hour})", task=gate(f"feed={feed}"))
    assert_finds(found, "runs-long-after-data", effect)


def test_a_gate_that_is_mapped_over_feeds_is_checked_for_each(findings):
    feeds = f"[Feed({DAILY}), Feed('b', 's3://b/%Y%m%d.gz', every='day', arrival_delay=timedelta(hours=2))]"
    found = findings("'0 1 * * *'", task=f"PartitionCompletenessSensor.partial(task_id='m').expand(feed={feeds})")
    assert_finds(found, "runs-before-data", "The last day for 'm[1]' ends at 00:00 and usually arrives at 02:00")


def test_our_examples_are_clean(cli):
    result = cli(f"check --json {NOW}", EXAMPLES)
    assert (result.status, result.json["findings"], result.json["unchecked"]) == (0, [], [])
    assert len(result.json["dags"]) >= len(list(EXAMPLES.glob("*.py")))


def test_findings_can_be_ignored_by_code_and_by_dag(cli, dag_file):
    path = dag_file("one, two = (DAG(name, schedule='0 */5 * * *') for name in ('one', 'two'))")
    assert cli(f"check {path} --ignore odd-minute,uneven-step")[:2] == (0, "Checked 2 DAGs: no findings, 2 ignored.\n")
    assert [each["dag_id"] for each in cli(f"check {path} --json --ignore uneven-step:one").json["findings"]] == ["two"]
    assert "'uneven', which is no code" in cli(f"check {path} --ignore uneven").refusal


def test_broken_files_are_reported_and_the_rest_still_checked(cli, dag_file):
    dag_file("import nothing_here", "a.py")
    dag_file("def (", "b.py")
    dag_file("raise SystemExit(0)", "c.py")
    Path("cli_test_helper.py").write_text("CRON = '0 */5 * * *'")
    dag_file("from cli_test_helper import CRON\ndag = DAG('fine', schedule=CRON)", "d.py")
    dag_file("1 / 0", "hidden.py")
    Path(".airflowignore").write_text("hidden.py\n")
    result = cli("check . d.py --json")
    assert [each["file"] for each in result.json["errors"]] == ["a.py", "b.py", "c.py"]
    assert "SyntaxError" in result.json["errors"][1]["message"]
    assert (result.status, [each["dag_id"] for each in result.json["findings"]]) == (1, ["fine"])
    assert cli("check a.py").status == 1


def test_a_file_without_dags_passes_but_a_folder_does_not(cli, dag_file):
    assert cli("check", dag_file("")).status == 0
    assert "finds no DAG" in cli("check .").refusal


def test_two_dags_with_one_id(cli, dag_file):
    dag_file("with DAG('pay', schedule='@daily'): pass\nwith DAG('pay', schedule='@weekly'): pass", "a.py")
    dag_file("one, two = DAG('etl', schedule='@daily'), DAG('other', schedule='@daily')", "b.py")
    dag_file("dag = DAG('etl', schedule='@daily')", "c.py")
    result = cli("check . b.py --json")
    assert (result.status, [each["file"] for each in result.json["errors"]]) == (1, ["a.py", "c.py"])
    assert "'pay' is twice in a.py" in cli("preview a.py").refusal
    assert "'etl' is in both b.py and c.py" in cli("explain 2026-01-05 . --dag-id etl").refusal
    assert cli("preview . --dag-id other").status == 0


@pytest.mark.parametrize(
    ("cron", "fix"),
    [
        ("0 10 1-7 * 1", "For the 1st Monday of the month, write '0 10 * * 1#1'."),
        ("0 10 15-21 3 SUN", "For the 3rd Sunday of the month, write '0 10 * 3 0#3'."),
        ("0 10 13 * 5", "If either is meant, give a list: ['0 10 13 * *', '0 10 * * 5']."),
        ("0 10 * * 1#1", None),
        ("0 10 1-7 * *", None),
    ],
)
@pytest.mark.parametrize("schedule", ["{!r}", "CalendarTimetable('ALL', cron={!r})"])
def test_a_cron_expression_with_both_day_fields(cli, dag_file, schedule, cron, fix):
    found = cli(f"check {NOW} --json", dag_file(f"dag = DAG('etl', schedule={schedule.format(cron)})")).json
    findings = [(each["code"], fix in each["fix"]) for each in found["findings"]]
    assert (findings, found["errors"]) == ([("either-day-field", True)] * bool(fix), [])
