import json
import sqlite3

import pytest

from sandbox.benchmarks.spider2 import as_written
from sandbox.files.record import BadFile
from sandbox.files.records import InputFile
from sandbox.task_sets.predictions import answer_with_gold
from sandbox.task_sets.tasks import TaskFiles, read_tasks
from tests.support.service import run_command

ANY_ORDER = {"ignore_order": True}


@pytest.mark.parametrize(
    ("rows", "pred", "options", "status"),
    [
        ([["1.005"]], "SELECT 'more', 1", {}, "passed"),
        ([["1.02"]], "SELECT 1", {}, "failed"),
        ([[7, 7]], "SELECT '007'", {}, "passed"),
        ([[0], [1]], "VALUES ('N/A'), ('TRUE')", {}, "passed"),
        ([[None]], "SELECT NULL", {}, "passed"),
        ([["a"]], "VALUES ('a'), ('  ')", {}, "passed"),
        ([["a"], ["b"]], "VALUES ('b'), ('a')", {}, "failed"),
        ([["a", 1], ["b", 2]], "VALUES ('b', 1), ('a', 2)", ANY_ORDER, "passed"),
        ([[9.999], [50]], "VALUES (10.001), (50)", ANY_ORDER, "failed"),
        ([["a", "b"]], "SELECT 'b'", {"condition_cols": [1]}, "passed"),
        ([["a", "b"]], "SELECT 'b'", {"condition_cols": [2]}, "gold_error"),
        ([[1]], "Here:\n```sql\nSELECT 1\n```\n```sql\nSELECT 2\n```", {}, "passed"),
        ([[1]], "SELECT 1; SELECT 1", {}, "pred_error"),
        ([], "CREATE TABLE t (x)", {}, "failed"),
    ],
)
def test_a_rule(lite, rows, pred, options, status):
    asked = {"gold_result": rows, "pred_sql": pred, "options": options}
    assert lite.post("/v1/compare", profile="spider2", **asked)["status"] == status


def test_each_gold_has_its_own_columns(lite):
    golds = {"gold_result": [["a", "b"]], "other_golds": [[["c", "d"]]]}
    asked = {**golds, "profile": "spider2", "options": {"condition_cols": [[0], [1]]}}
    verdicts = lite.batch([{**asked, "pred_sql": f"SELECT '{letter}'"} for letter in "abcd"])
    assert [verdict["score"] for verdict in verdicts] == [1, 0, 0, 1]


def test_a_null_makes_reals_of_its_own_block_of_500_rows():
    written = as_written([(1,)] * 500 + [(None,), (1,)])
    assert (written[499], *written[500:]) == (("1",), ("",), ("1.0",))


def benchmark(folder, columns, results):
    task = {"db": "empty", "question": "?", "external_knowledge": None}
    tasks = [{**task, "instance_id": "local1"}, {**task, "instance_id": "bq1", "db": "far"}]
    rules = [{"instance_id": id, "condition_cols": columns} for id in ("local1", "bq1", "local2")]
    (folder / "gold/exec_result").mkdir(parents=True)
    for name, lines in (("tasks.jsonl", tasks), ("gold/spider2lite_eval.jsonl", rules)):
        (folder / name).write_text("\n".join(map(json.dumps, lines)))
    for name in results:
        (folder / f"gold/exec_result/{name}.csv").write_text(f"x,y,z\n{name},,3\n\n")
    return TaskFiles(InputFile.at(folder / "tasks.jsonl"), InputFile.at(folder / "gold"))


@pytest.mark.parametrize(
    ("columns", "results", "golds", "used"),
    [
        ([1, 2], ["local1", "local1_a"], ["local1"], [1, 2]),
        ([1, 2], ["local1_b", "local1_a", "local11"], ["local1_a", "local1_b"], [1, 2]),
        ([1, 2], ["local1_a", "local2"], ["local1_a"], [1]),
        ([0, 2], ["local1_a"], ["local1_a"], []),
    ],
)
def test_which_files_and_columns_are_the_golds(tmp_path, columns, results, golds, used):
    with read_tasks(benchmark(tmp_path, columns, results)) as task_set:
        task = task_set[0].task()
        with pytest.raises(BadFile, match="no gold SQL"):
            answer_with_gold(task_set)
    assert [each.gold_result for each in task.each_gold()] == [[(n, None, "3")] for n in golds]
    assert task.options.condition_cols == used


def test_cloud_tasks_are_not_graded_and_no_fault(home):
    files = benchmark(home, [2], ["local1"])
    sqlite3.connect(home / "empty.sqlite").executescript("CREATE TABLE t (x)").connection.close()
    (home / "pred.jsonl").write_text(json.dumps({"instance_id": "local1", "pred_sql": "SELECT 3"}))
    flags = "--solutions", files.solutions.path, "--pred", home / "pred.jsonl", "--json"
    done = run_command(home, "eval", files.tasks.path, *flags, data=home, workers=1)
    assert (done.returncode, "far" in done.stderr) == (0, False), done.stderr
    summary = json.loads(done.stdout)["summary"]
    assert summary["statuses"] == {"passed": 1, "invalid_task": 1}
    assert summary["by"]["category"]["local"]["accuracy"]["percent"] == 100
