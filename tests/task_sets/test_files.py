import csv
import io
import json
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.files.record import BadFile
from sandbox.files.records import InputFile
from sandbox.task_sets.predictions import answer_from_files
from sandbox.task_sets.subtasks import subtask_scores
from sandbox.task_sets.tasks import TaskFiles, read_tasks, require_solutions

TASKS = [
    {
        "id": "a",
        "db_id": "shop",
        "question": 'Message "é", twice;\nplease',
        "gold_sql": "SELECT 1, 2",
    },
    {"id": "b", "db_id": "shop", "question": "Why?", "gold_sql": "SELECT ';'"},
]
LINES = "".join(json.dumps(task, ensure_ascii=False) + "\n" for task in TASKS)
BIRD = [
    {"question_id": 5, "db_id": "shop", "SQL": f"SELECT {n}", "evidence": ""} for n in range(12)
]


def as_csv(tasks, header=str, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(
        [map(header, tasks[0]), *(task.values() for task in tasks)]
    )
    return text.getvalue()


def source(folder, name, content):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return InputFile(folder / name, name)


def read(folder, name, content, **more):
    return read_tasks(TaskFiles(source(folder, name, content), **more))


def gist(task_set):
    return [(entry.id, entry.db_id, entry.question, entry.gold_sql) for entry in task_set]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", LINES.encode("utf-8-sig")),
        ("t.jsonl", LINES.replace("}\n", "}\r\n\r\n").encode("utf-16")),
        ("t.jsonl", json.dumps(TASKS, indent=2)),
        ("t.csv", as_csv(TASKS)),
        ("t.csv", as_csv(TASKS, str.upper, delimiter=";").encode("utf-8-sig")),
        ("t.csv", "My tasks\r\n\r\n" + as_csv(TASKS, lambda name: name.replace("_", " ").title())),
        ("t.tsv", as_csv(TASKS, delimiter="\t").encode("utf-16")),
    ],
)
def test_a_file_as_people_save_it(tmp_path, name, content):
    assert gist(read(tmp_path, name, content)) == gist(read(tmp_path, "clean.jsonl", LINES))


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(TASKS), tmp_path / "t.parquet")
    task_set = read_tasks(TaskFiles(InputFile.at(tmp_path / "t.parquet")))
    assert gist(task_set) == gist(read(tmp_path, "clean.jsonl", LINES))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "no tasks"),
        (LINES + '{"id": "c", "db_id"', "line 3"),
        (LINES + '{"id": "c"}', "line 3: no db_id"),
        (LINES + LINES, "2 repeated ids: a, b"),
        (LINES.encode("latin-1"), "line 1: the text is not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(BadFile, match=f"t.jsonl.*{message}"):
        read(tmp_path, "t.jsonl", content)


@given(
    st.sampled_from([LINES, as_csv(TASKS), json.dumps(TASKS)]),
    st.integers(0, 250),
    st.integers(0, 9),
    st.binary(max_size=4),
)
def test_a_damaged_file_is_read_or_refused_in_words(text, at, gone, added):
    with tempfile.TemporaryDirectory() as folder:
        content = text.encode()[:at] + added + text.encode()[at + gone :]
        try:
            assert len(read(Path(folder), "t.csv", content)) >= 1
        except BadFile as error:
            assert str(error).startswith("t.csv")


def test_bird_answers_are_joined_by_their_keys_number(tmp_path):
    task_set = read(tmp_path, "dev_mysql.json", BIRD)
    answers = {key: f"SELECT {key}\t----- bird -----\tshop" for key in sorted(map(str, range(12)))}
    answer_from_files(
        task_set, [source(tmp_path, "p.json", {**answers, "3": 0})], ignore_unknown=False
    )
    assert [answer.sql for answer in task_set.answers()] == [
        [f"SELECT {n}"] if n != 3 else [] for n in range(12)
    ]
    assert (task_set.dialects(), task_set[0].fields["profile"]) == ({"mysql": 12}, "bird")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([{"id": "a", "pred_sql": "x"}] * 2, "1 repeated id: a"),
        ([{"id": "z", "pred_sql": "x"}], "no task has: z"),
        ([{"id": "a", "db_id": "zoo", "pred_sql": "x"}], "another database"),
        ([{"pred_sql": "x"}], "1 record with 2 tasks: the records have no id"),
        ([{"id": "a", "predicted": "x"}], "no pred_sql"),
    ],
)
def test_answers_are_never_paired_by_luck(tmp_path, answers, message):
    with pytest.raises(BadFile, match=message):
        answer_from_files(
            read(tmp_path, "t.jsonl", LINES), [source(tmp_path, "p.json", answers)], False
        )


def test_a_public_critic_file_needs_its_solutions(tmp_path):
    public = [{"instance_id": 7, "dialect": "PostgreSQL", "db_id": "shop", "issue_sql": ["x"]}]
    with pytest.raises(BadFile, match="--solutions"):
        require_solutions(read(tmp_path, "open.jsonl", public))
    solutions = source(
        tmp_path, "s.jsonl", [{"instance_id": "7", "sol_sql": ["y"], "test_cases": ["z"]}]
    )
    task = read(tmp_path, "open.jsonl", public, solutions=solutions)[0].task()
    assert (task.id, task.profile, task.gold_sql, task.test_cases) == (7, "critic", ("y",), ("z",))


def test_a_sample_is_seeded_and_in_proportion(tmp_path):
    tasks = [
        {"id": n, "db_id": "shop", "gold_sql": "x", "difficulty": "ab"[n % 4 == 0]}
        for n in range(100)
    ]

    def sample(seed):
        task_set = read(tmp_path, "t.json", tasks)
        task_set.keep_sample(20, seed)
        return [entry.id for entry in task_set]

    assert sample(1) == sample(1) != sample(2)
    assert (len(sample(1)), sum(n % 4 == 0 for n in sample(1))) == (20, 5)


def test_subtask_scores_see_through_aliases_and_ctes():
    sql = """WITH c AS (SELECT id AS k, name FROM Item UNION SELECT id, name FROM Item)
        SELECT name, SUM(s.price) FROM c JOIN sale s ON s.item_id = c.k GROUP BY name"""
    hints = {
        "tables": ["dw#sep#ITEM", "dw#sep#SALE", "dw#sep#OTHER"],
        "join_keys": [["SALE.ITEM_ID", "ITEM.ID"]],
        "column_mapping": {"what": ["ITEM.NAME", "ITEM.ID"], "cost": ["SALE.PRICE"]},
    }
    scores = subtask_scores([sql], "mysql", hints)
    assert [scores[f"{part}_f1"] for part in ("table", "join_key", "column")] == [0.8, 1, 1]
    assert subtask_scores(["SELECT ("], "mysql", hints)["table_f1"] == 0
