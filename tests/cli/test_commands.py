import csv
import json
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from sandbox.runs.store import Store
from sandbox.settings import Settings
from tests.support.service import COMMAND, DATA, SLOW, environment, run_command, wait_until

TASKS = [
    {
        "question_id": n,
        "db_id": "shop",
        "SQL": gold,
        "difficulty": difficulty,
        "question": "=1+1 [red]",
    }
    for n, (gold, difficulty) in enumerate(
        [
            ("SELECT DISTINCT kind FROM item", "simple"),
            ("SELECT 1", "simple"),
            ("SELECT name FROM item LIMIT 1", "moderate"),
            ("SELECT nowhere", "moderate"),
        ]
    )
]
ANSWERS = {"0": "SELECT kind FROM item", "1": "SELECT 2", "2": "-- no idea", "3": "SELECT 1"}


@pytest.fixture
def command(home):
    return lambda *arguments, **settings: run_command(home, *arguments, data=DATA, **settings)


@pytest.fixture
def file(home):
    def write(name, content):
        (home / name).write_text(json.dumps(content))
        return home / name

    return write


def run_id(result):
    return re.search(r"Run (\w+);", result.stdout)[1]


def total(result):
    return re.search(r"total +(.*)", result.stdout)[1].split()


def test_demo(command):
    result = command("demo")
    assert result.returncode == 0, result.stderr
    assert (
        result.stdout.count("passed  ") == result.stdout.count("failed  ") + 1 >= 4
    )  # one by luck


def test_eval_then_show_diff_and_export(command, file, home):
    tasks = file("tasks.json", TASKS)
    first = command("eval", tasks, "--pred", file("p.json", ANSWERS), "--out", home / "out.jsonl")
    assert (first.returncode, total(first)) == (0, ["4", "25.00", "25.00", "0.00"]), first.stderr
    lines = [json.loads(line) for line in (home / "out.jsonl").read_text().splitlines()]
    assert [(line["id"], line["status"]) for line in lines] == list(
        enumerate(["passed", "failed", "pred_error", "gold_error"])
    )
    second = command("eval", tasks, "--pred", "gold")
    assert "2 fixed and 0 broken" in command("runs", "diff", run_id(first), run_id(second)).stdout
    assert "there is no SQL" in command("runs", "show", run_id(first), "--failures", 5).stdout
    assert run_id(first) in command("runs", "list").stdout
    rows = list(
        csv.DictReader(
            command("runs", "export", run_id(first), "--format", "csv").stdout.splitlines()
        )
    )
    assert (rows[2]["question"], rows[2]["pred_sql"]) == ("'=1+1 [red]", "'-- no idea")
    status = command("runs", "export", run_id(first), "--format", "critic").stdout.splitlines()
    assert [json.loads(line)["status"] for line in status] == [
        "success",
        "failed",
        "failed",
        "failed",
    ]


def test_several_answers_and_corrections(command, file):
    platinum = file(
        "platinum.json", [{"question_id": 1, "db_id": "shop", "platinum_sql": "SELECT 2"}]
    )
    answers = [
        "--pred",
        file("p.json", ANSWERS),
        "--pred",
        file("q.json", {**ANSWERS, "0": "SELECT 0"}),
    ]
    result = command("eval", file("tasks.json", TASKS), *answers, "--platinum", platinum)
    assert re.search("EX.*With platinum +pass@2", result.stdout)
    assert (total(result)[1], *total(result)[-2:]) == ("12.50", "37.50", "25.00")


def test_bad_input_exits_2_and_a_missing_engine_1(command, file, home):
    tasks = file("tasks.json", TASKS)
    for arguments in (
        [home / "nowhere.json", "--pred", "gold"],
        [tasks, "--pred", file("p.json", {"9": "x"})],
        [tasks, "--pred", "gold", "--out", tasks],
        [tasks, "--pred", "gold", "--timeout-s", "0"],
        [file("other.json", [{**TASKS[0], "db_id": "zoo"}]), "--pred", "gold"],
    ):
        result = command("eval", *arguments)
        assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    mixed = file("mixed.json", [{**TASKS[1], "dialect": name} for name in ("sqlite", "mysql")])
    result = command("eval", mixed, "--pred", "gold", mysql_bin=home)
    assert (result.returncode, total(result)[1]) == (1, "50.00")
    assert "1 not graded" in result.stdout


def test_a_killed_run_resumes_without_grading_twice(command, file, home):
    wait = "WITH k (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM k LIMIT {}) SELECT COUNT(*) FROM k"
    tasks = file(
        "slow.json",
        [{"id": n, "db_id": "shop", "gold_sql": wait.format(200_000 + n)} for n in range(60)],
    )
    process = subprocess.Popen(
        [COMMAND, "eval", tasks, "--pred", "gold"], env=environment(home, data=DATA)
    )
    with Store(Settings(home=home)) as store:
        [run] = wait_until(lambda: [run for run in store.runs.newest() if run.done], "it has begun")
        process.send_signal(signal.SIGKILL)
        process.wait()
        saved = {
            item.entry.id: item.verdict for item in store.verdicts.each(run.id) if item.verdict
        }
        assert (store.runs.get(run.id).status, len(saved) < 60) == ("interrupted", True)
        assert total(command("runs", "resume", run.id)) == ["60", "100.00"]
        assert {
            item.entry.id: item.verdict for item in store.verdicts.each(run.id)
        }.items() >= saved.items()


def test_validate_keeps_the_sound_tasks(command, file, home):
    result = command(
        "validate", file("tasks.json", TASKS), "--keep", home / "sound.json", "--out", home / "o"
    )
    assert (result.returncode, "2 of 4 tasks are sound" in result.stdout) == (0, True), (
        result.stderr
    )
    assert [json.loads(line)["valid"] for line in (home / "o").read_text().splitlines()] == [
        True,
        True,
        False,
        False,
    ]
    assert total(command("eval", home / "sound.json", "--pred", "gold"))[:2] == ["2", "100.00"]


def test_templates_and_doctor(command, home):
    assert re.search(
        r"sqlite +shop +shop.sql +yes +3 +17",
        command("templates", "build", "--dialect", "sqlite").stdout,
    )
    assert command("templates", "remove", "shop").returncode == 0
    assert "yes" not in command("templates", "list").stdout
    assert re.search(
        "MySQL +missing .*SQLSANDBOX_MYSQL_BIN", command("doctor", mysql_bin=home).stdout
    )
    assert "0 failed" in command("doctor", "--conformance", "sqlite").stdout


@pytest.mark.parametrize("end", [None, signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_eval_or_has_its_secrets(file, home, end):
    task = {
        "db_id": "shop",
        "gold_sql": "SELECT 1",
        "pred_sql": SLOW,
        "timeout_s": 200 if end else 3,
    }
    tasks = file("endless.json", [task, {**task, "pred_sql": f" {SLOW}"}])
    secret = {"oracle_dsn": "oracle://me:hush@db/x"} if end == signal.SIGINT else {}
    settings = environment(home, data=DATA, workers=2, **secret)
    process = psutil.Popen([COMMAND, "eval", tasks], env=settings)
    started = set()

    def has_its_sessions():
        with suppress(psutil.NoSuchProcess):
            started.update(process.children(recursive=True))
        # The workers' parent, two workers, the fork server, its two branches and their children.
        return len(started) >= 8

    wait_until(has_its_sessions, "both queries run")
    if secret:
        assert "hush" not in str([each.environ() for each in process.children()])
    if end:
        process.send_signal(end)
    process.wait()

    def is_running(each):
        with suppress(psutil.NoSuchProcess):
            return each.is_running() and each.status() != psutil.STATUS_ZOMBIE
        return False

    wait_until(lambda: not any(map(is_running, started)), "all have ended")
