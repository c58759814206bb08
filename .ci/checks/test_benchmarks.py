import json
import re
from statistics import fmean

import pytest

from sandbox.files.records import InputFile
from sandbox.task_sets.predictions import answer_from_files
from sandbox.task_sets.subtasks import subtask_scores
from sandbox.task_sets.tasks import TaskFiles, read_tasks
from tests.support.service import run_command


@pytest.mark.parametrize(
    ("name", "official"), [("postgresql", ["53.57", "55.65"]), ("sqlite", ["59.29", "64.63"])]
)
def test_eval_prints_the_official_scores(shared, home, name, official):
    def scores(tasks, pred):
        result = run_command(
            home,
            "eval",
            shared / "mini_dev" / tasks,
            "--pred",
            pred,
            "--data",
            shared / "databases",
            "--timeout-s",
            10,
        )
        assert result.returncode == 0, result.stderr
        return re.search(r"total +140 +(\S+) +(\S+)", result.stdout).groups()

    answers = shared / f"mini_dev/predictions/gpt-4_{name}.json"
    (home / "sorted.json").write_text(json.dumps(json.loads(answers.read_text()), sort_keys=True))
    assert list(scores(f"mini_dev_{name}.json", answers)) == official
    assert list(scores(f"mini_dev_{name}_gold.sql", home / "sorted.json")) == official
    assert scores(f"mini_dev_{name}.json", "gold") == ("100.00", "100.00")


def test_the_public_critic_split_loads(shared):
    task_set = read_tasks(TaskFiles(InputFile.at(shared / "critic/public/open.jsonl")))
    answer_from_files(
        task_set, [InputFile.at(shared / "critic/public/open_predictions.jsonl")], False
    )
    assert (len(task_set), len(task_set.dialects())) == (600, 4)


def test_beavers_gold_against_its_own_annotations(shared):
    scores = [
        subtask_scores(entry.gold_sql, entry.dialect, entry.hints)
        for name in ("dw", "nw")
        for entry in read_tasks(TaskFiles(InputFile.at(shared / f"beaver/dev_{name}.json")))
    ]
    means = {
        part: fmean(s[f"{part}_f1"] for s in scores if f"{part}_f1" in s)
        for part in ("table", "join_key", "column")
    }
    print(means)
    assert means["table"] >= 0.95
