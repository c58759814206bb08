"""The docs' worked examples. With UPDATE_DOCS=1, a page's output is written again."""

import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.service import COMMAND, DATA, environment, run_command

DOCS = Path(__file__).parents[2] / "docs"
FILE = re.compile(r'```\w+ title="(.+?)"\n(.*?)```', re.S)
SESSION = re.compile(r"```console\n\$ (.+?)\n.*?```", re.S)
RUN_ID = re.compile(r"\b[0-9a-f]{8}\b")
VARYING = re.compile(rf"{RUN_ID.pattern}|.*SQLite \d.*\n")


def follow(page, home):
    text, variables = page.read_text(), environment(home)
    variables |= {
        "PATH": f"{Path(COMMAND).parent}:{variables['PATH']}",
        "COLUMNS": "120",
        "PYTHONUTF8": "1",
    }
    for name, content in FILE.findall(text):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)

    real_ids = {}

    def run(found):
        typed = RUN_ID.sub(lambda shown: real_ids[shown[0]], found[1])
        command = ["sh", "-c", f"exec 2>&1; {typed}"]
        output = subprocess.check_output(command, cwd=home, env=variables, encoding="utf-8")
        real_ids.update(zip(RUN_ID.findall(found[0]), RUN_ID.findall(output), strict=False))
        lines = (line.rstrip() for line in output.splitlines())
        return "\n".join(["```console", f"$ {typed}", *lines, "```"])

    real, commands = SESSION.subn(run, text)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text := real)
    assert commands
    assert VARYING.sub("", real) == VARYING.sub("", text)
    return real


@pytest.mark.slow
def test_the_example_of_a_run(home):
    follow(DOCS / "runs.md", home)


@pytest.mark.slow
def test_the_examples_of_benchmarks(home):
    follow(DOCS / "benchmarks.md", home)


@pytest.mark.slow
def test_a_lucky_answer_is_refuted_and_reported(home):
    follow(DOCS / "counterexamples.md", home)
    assert "INSERT INTO" in (home / "report.html").read_text()


@pytest.mark.slow
def test_questions_and_a_dump_become_a_gate(home):
    assert "\nexit 3\n" in follow(DOCS / "ci.md", home)
    [failed] = ElementTree.parse(home / "junit.xml").findall(".//testcase[failure]")
    assert failed.get("name").startswith("cities")

    def gate(*flags):
        files = home / "questions.csv", "--pred", home / "today.sql", "--data", home / "databases"
        done = run_command(home, "eval", *files, "--json", *flags)
        return done.returncode, json.loads(done.stdout)

    code, run = gate("--baseline", home / "baseline.jsonl", "--option", "column_order=false")
    assert (code, run["breaches"], run["summary"]["total"]["passed"]) == (0, [], 3)
    code, run = gate("--baseline", run["id"], "--fail-under", 75)
    listed = [[task["id"] for task in breach["tasks"]] for breach in run["breaches"]]
    assert (code, listed) == (3, [["orders", "idle"], ["orders"]])


def test_a_run_with_no_score_exits_1_and_prints_no_escape_code(home):
    task = {"db_id": "shop", "gold_sql": "SELECT no\x1bwhere", "difficulty": "\x1b[2J\ud800"}
    (home / "t.json").write_text(json.dumps(task))
    done = run_command(
        home, "eval", home / "t.json", "--pred", "gold", "--fail-under", 1, data=DATA
    )
    assert (done.returncode, "No task could be scored" in done.stderr) == (1, True)
    assert "\x1b" not in done.stdout + done.stderr
    assert r"\x1b[2J" in done.stdout


@pytest.mark.slow
def test_a_task_is_written_validated_and_graded(home):
    assert "weak_tests" in follow(DOCS / "writing-tasks.md", home)
    flags = "--pred", home / "answer.sql", "--now", "2024-03-30T12:00:00Z", "--json"
    a_day_earlier = run_command(home, "eval", home / "purge.yaml", *flags)
    assert json.loads(a_day_earlier.stdout)["summary"]["total"]["passed"] == 1
