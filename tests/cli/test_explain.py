PAYDAY = "--calendar JP --rule \"simple_rule(day=15, shift='prev', relative=-2)\""


def test_a_day_that_runs_is_explained_stage_by_stage(cli):
    answer = cli(f"explain 2026-08-12 {PAYDAY} --json").json
    stages = dict(step.split(": ", 1) for step in answer["steps"])
    assert answer["selected"]
    assert stages["anchor"].endswith("Sat 2026-08-15")
    assert stages["roll"].endswith("Fri 2026-08-14")
    assert stages["offset"].endswith("Wed 2026-08-12")
    assert [run["local"] for run in answer["runs"]] == ["2026-08-12T09:00:00+09:00"]


def test_a_day_that_does_not_run_has_a_reason_and_the_nearest_runs(cli):
    answer = cli("explain 2026-09-22 --calendar JP --json").json
    assert not answer["selected"]
    assert "closed (National Holiday)" in answer["reason"]
    assert (answer["previous"]["business_date"], answer["next"]["business_date"]) == ("2026-09-18", "2026-09-24")


def test_a_past_date_comes_with_the_command_that_runs_it_again(cli):
    line = "explain 2026-07-31 --calendar JP --hour 25 --dag-id books"
    assert cli(f"{line} --json --now 2026-08-03T00:00Z").json["run_again"] == (
        "airflow backfill create --dag-id books --from-date 2026-07-31T16:00:00+00:00 "
        "--to-date 2026-07-31T16:00:00+00:00 --reprocess-behavior completed"
    )
    assert "--reprocess-behavior completed" in cli(f"{line} --now 2026-08-03T00:00Z").text
    assert cli(f"{line} --json --now 2026-07-31T15:00Z").json["run_again"] is None


def test_a_run_after_midnight_is_told_from_both_days(cli):
    assert "runs at 01:00 on Sat 2026-08-01" in cli("explain 2026-07-31 --calendar JP --hour 25").text
    assert (
        "Sat 2026-08-01 01:00 2026-07-31 16:00 Fri 2026-07-31" in cli("explain 2026-08-01 --calendar JP --hour 25").text
    )


def test_a_selected_day_that_cron_leaves_out(cli):
    text = cli("explain 2026-09-01 --calendar US --cron '0 9 * * 1'").text
    assert "does not run: it is selected, but no run at 09:00, only on Monday belongs to it" in text


def test_the_day_of_a_clock_change(cli):
    text = cli("explain 2026-10-25 --calendar ALL --cron @hourly --timezone Europe/Berlin").text
    assert "runs 25 times, from 00:00 to 23:00" in text
    assert "clocks go back 1 hour" in text


def test_the_last_known_day_has_no_next_run(cli):
    answer = cli("explain 2099-12-31 --calendar JP --rule first_business_day_of_month --json").json
    assert (answer["previous"]["business_date"], answer["next"]) == ("2099-12-01", None)


def test_the_dags_own_dates_are_a_reason(cli, dag_file):
    dates = "start_date=pendulum.datetime(2026, 3, 3), end_date=pendulum.datetime(2026, 4, 1)"
    for schedule in ("CalendarTimetable()", "'0 9 * * 1-5'"):
        path = dag_file(f"dag = DAG('etl', schedule={schedule}, {dates})", f"dag{len(schedule)}.py")
        assert "before the DAG's start_date" in cli(f"explain 2026-03-02 {path}").text
        assert "after the DAG's end_date" in cli(f"explain 2026-04-02 {path}").text
        assert cli(f"explain 2026-03-07 {path} --json").json["next"]["utc"] == "2026-03-09T09:00:00+00:00"


def test_each_step_of_a_rule_is_a_stage(cli):
    """Cboe's VIX futures of March 2025 expired on Tuesday the 18th, 30 days before the eve of Good Friday."""
    third_friday = "roll(rrule('FREQ=MONTHLY;BYDAY=3FR', '2020-01-01'), 'previous')"
    answer = cli("explain 2025-03-18 --calendar NYSE --json --rule", f"calendar_days_before({third_friday}, 30)").json
    stages = dict(step.split(": ", 1) for step in answer["steps"])
    assert (answer["selected"], "Good Friday" in stages["roll"]) == (True, True)
    assert stages["offset"].endswith("Tue 2025-03-18")


def test_a_companys_closure_is_given_with_its_reason(cli, dag_file, tmp_path):
    (tmp_path / "days.csv").write_text("Date,Status,Name\n2026-11-27,Closed,Black Friday\n2026-11-30,Cancelled,Move\n")
    (tmp_path / "ours.yaml").write_text("BANK: {base: USNY, closed: [{file: days.csv, where: {Status: Closed}}]}")
    path = dag_file("dag = DAG('pay', schedule=CalendarTimetable('company:BANK'))")
    for schedule in ("--calendar company:BANK", path):
        flags = f"{schedule} --calendars-file ours.yaml"
        assert "does not run: it is closed (Black Friday" in cli(f"explain 2026-11-27 {flags}").text
        assert cli(f"explain 2026-11-30 {flags} --json").json["selected"]
    assert "27* Black Friday" in cli(f"preview {flags} --month 2026-11").text
