import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.benchmarks.base import Format
from sandbox.files.record import BadFile
from sandbox.files.records import InputFile
from sandbox.task_sets.predictions import answer_from_files
from tests.task_sets.test_files import read, source

MARK = "\t----- bird -----\t"
SQL = ["SELECT 0", "SELECT 1", "SELECT 2"]


def bird(ids, databases=("shop",) * 9):
    return [
        {"question_id": n, "db_id": db_id, "question": f"What is {n}?", "SQL": "SELECT 'gold'"}
        for n, db_id in zip(ids, databases, strict=False)
    ]


TASKS = bird([70, 50, 90])
PAIRS = [[task["question"], sql] for task, sql in zip(TASKS, SQL, strict=True)]


def paired(folder, name, content, tasks=TASKS, ignore_unknown=False):
    with read(folder, "tasks.json", tasks) as task_set:
        answer_from_files(task_set, [source(folder, name, content)], ignore_unknown)
        found = [answer.sql and " ".join(answer.sql) for answer in task_set.answers()]
        return found, task_set.pairing[0]


@pytest.mark.parametrize(
    ("name", "content", "how"),
    [
        ("p.txt", "\n".join(SQL), "in order"),
        ("p.TXT", ("\r\n".join(SQL) + "\r\n\r\n").encode("utf-16"), "in order"),
        ("p.sql", "\n\n".join(SQL).encode("utf-8-sig"), "in order"),
        ("gold.sql", "".join(f"{sql}\tshop\n" for sql in SQL), "in order"),
        ("p.txt", "".join(f"{sql}{MARK}shop\n" for sql in SQL), "in order"),
        ("p.json", SQL, "in order"),
        ("p.json", PAIRS, "checked by their questions"),
        ("p.json", [[f"Write SQL. {q}", sql] for q, sql in PAIRS], "checked by their questions"),
        ("p.json", PAIRS[::-1], "paired by their questions"),
        ("p.json", [[n, SQL[n]] for n in (2, 0, 1)], "as positions"),
        ("p.json", [{"output_seq": "SELECT 'gold'", "pred_sqls": [s]} for s in SQL], "in order"),
        ("p.json", [{"SQL": "SELECT 'gold'", "generated_sql": s} for s in SQL], "in order"),
        ("p.json", [{"idx": n, "pred": sql} for n, sql in enumerate(SQL, 1)], "in order"),
        ("p.json", [{"sql_prompt": q, "pred": s} for q, s in PAIRS[::-1]], "by their questions"),
        ("p.csv", "Predicted SQL\n" + "\n".join(SQL), "in order"),
        ("p.json", {"50": SQL[1], "70": SQL[0], "90": {"pred_sql": SQL[2]}}, "the tasks' ids"),
    ],
)
def test_answers_in_each_shape(tmp_path, name, content, how):
    found, said = paired(tmp_path, name, content)
    assert found == SQL
    assert how in said


def test_a_folder_of_answers(tmp_path):
    (tmp_path / "answers").mkdir()
    for task, sql in zip(TASKS, SQL, strict=True):
        source(tmp_path / "answers", f"{task['question_id']}.sql", sql)
    task_set = read(tmp_path, "tasks.json", TASKS)
    answer_from_files(task_set, [InputFile.at(tmp_path / "answers")], False)
    assert [answer.sql for answer in task_set.answers()] == [[sql] for sql in SQL]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", "a\nb\n", "2 lines with 3 tasks: an answer was left out"),
        ("p.txt", "a\nb\nc\nd\n", "4 lines with 3 tasks: an answer may span several lines"),
        ("p.txt", "a\n\n\nb\n", "2 lines with 3 tasks: it also has 2 blank lines"),
        ("p.txt", "\n", "no answers"),
        ("p.json", SQL * 2, "6 answers with 3 tasks: .*--ignore-unknown"),
        ("p.json", ["a", 1, "c"], "expected SQL in a string, found 1"),
        ("p.json", [["Who?", "a"], ["Why?", "b"], ["How?", "c"]], "3 questions that no task has"),
        ("p.json", [PAIRS[0], PAIRS[0], PAIRS[2]], "answered twice"),
        ("p.json", {"0": "a", "70": "b"}, "mix ids and positions"),
        ("p.json", {"1": "a", "2": "b", "3": "c"}, "3 answers with 3 tasks: 1 key that no task"),
        ("p.json", [{"output_seq": sql} for sql in SQL], "no pred_sql"),
        ("p.json", TASKS, "no pred_sql.*--pred gold"),
        ("p.json", [{"pred": "a", "prediction": "b"}] * 3, "could each be the answer"),
        ("p.json", [{"pred_sql": "a"}, {"id": 50, "pred_sql": "b"}], "the first record has none"),
        ("p.csv", "idx,pred_sql\n2,a\n0,b\n1,c\n", "idx numbers them in another order"),
        ("p.json", [{"qid": n, "pred": "a"} for n in (50, 70, 90)], "qid numbers them"),
        ("p.json", [f"a{MARK}zoo"] * 3, "another database"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, name, content, message):
    with pytest.raises(BadFile, match=message):
        paired(tmp_path, name, content)


@pytest.mark.parametrize("label", ["id", "position", None])
def test_an_answer_to_another_tasks_question_is_refused(tmp_path, label):
    tasks, asked = bird([0, 1, 2]), ["What is 1?", "What is 0?", ""]
    content = [{"question": question, "pred_sql": "x"} for question in asked]
    content = [each | ({label: n} if label else {}) for n, each in enumerate(content)]
    with pytest.raises(BadFile, match="with task 0, but has the question of task 1"):
        paired(tmp_path, "p.json", content, tasks)


def test_two_swapped_prompts_are_not_taken_for_reworded_ones(tmp_path):
    content = [[f"Write SQL. What is {n}?", "x"] for n in (0, 2, 1, 3, 4)]
    with pytest.raises(BadFile, match="cannot pair"):
        paired(tmp_path, "p.json", content, bird(range(5)))


def test_pairs_that_no_question_can_check_must_look_right(tmp_path):
    tasks = [{"db_id": "shop", "SQL": "SELECT 'gold'"}] * 3
    assert paired(tmp_path, "p.json", PAIRS, tasks)[0] == SQL
    with pytest.raises(BadFile, match="begins with SQL"):
        paired(tmp_path, "p.json", [[sql, "SELECT 'gold'"] for sql in SQL], tasks)
    with pytest.raises(BadFile, match="in another order"):
        paired(tmp_path, "p.json", [[n, "x"] for n in "201"], tasks)


def test_a_field_called_query_never_displaces_a_gold(tmp_path):
    task = {"db_id": "a", "db_name": "a", "question": "?", "query": "model's", "gold_sql": "gold"}
    assert read(tmp_path, "t.json", [task])[0].gold_sql == ["gold"]


def test_a_blank_line_is_an_empty_answer_unless_it_ends_a_session(tmp_path, monkeypatch):
    assert paired(tmp_path, "p.txt", "a\n\nc\n\n")[0] == ["a", [], "c"]
    assert paired(tmp_path, "p.txt", "a\nb\n\n")[0] == ["a", "b", []]
    monkeypatch.setattr(Format, "blank_lines_end_sessions", True)
    monkeypatch.setattr(Format, "answers_end_at_tab", True)
    assert paired(tmp_path, "p.txt", "a\n\nb\tany\nc\n")[0] == ["a", "b", "c"]
    with pytest.raises(BadFile, match="2 lines with 3 tasks"):
        paired(tmp_path, "p.txt", "a\n\nc\n")


def test_keys_that_fit_ids_and_positions_need_the_databases_to_decide(tmp_path):
    tasks = bird([1, 2, 3], ["a", "b", "c"])
    with pytest.raises(BadFile, match="fit both"):
        paired(tmp_path, "p.json", {"1": "x", "2": "y"}, tasks)
    assert paired(tmp_path, "p.json", {"1": f"x{MARK}a"}, tasks)[0] == ["x", None, None]
    assert paired(tmp_path, "p.json", {"1": f"x{MARK}b"}, tasks)[0] == [None, "x", None]


@given(st.lists(st.integers(0, 7), min_size=1, max_size=7, unique=True), st.integers(0, 1))
def test_any_part_of_a_set_gets_its_own_answers_from_the_whole(ids, shape):
    whole = [f"SELECT {n}" for n in range(8)]
    content = [
        [[f"What is {n}?", sql] for n, sql in enumerate(whole)],
        [{"question_id": n, "pred_sql": sql} for n, sql in enumerate(whole)],
    ][shape]
    with tempfile.TemporaryDirectory() as folder:
        with pytest.raises(BadFile, match=f"8 .* {len(ids)} task.*--ignore-unknown"):
            paired(Path(folder), "p.json", content, bird(ids))
        found, _ = paired(Path(folder), "p.json", content, bird(ids), ignore_unknown=True)
    assert found == [whole[n] for n in ids]


def marked(keys):
    return {n: f"SELECT {n}{MARK}shop" for n in keys}


@pytest.mark.parametrize(
    ("ids", "content"),
    [
        ([397, 346], [f"SELECT {n}" for n in range(1534)]),
        ([397, 346], marked(range(1534))),
        ([397, 346], marked(range(1, 1534))),
        ([399, 345], marked(range(0, 1500, 3))),
        ([0, 1, 2], marked(range(6))),
        ([3, 4, 5], marked(range(6))),
    ],
)
def test_numbers_that_show_themselves_to_be_ids(tmp_path, ids, content):
    found, _ = paired(tmp_path, "p.json", content, bird(ids), ignore_unknown=True)
    assert found == [f"SELECT {n}" for n in ids]


@pytest.mark.parametrize(
    ("ids", "content"),
    [
        ([346, 347], ["x"] * 500),
        ([498, 499], ["x"] * 500),
        ([498, 499], dict.fromkeys(range(500), "x")),
        ([346, 347], marked(range(500))),
        ([346, 347], marked(range(1, 501))),
        ([346, 347], marked(range(250, 500))),
        ([346, 347, 900], marked(n for n in range(500) if n != 7)),
        ([346, 347], [{"pred_sql": "x"}] * 500),
        ([346, 347], [{"position": n, "pred_sql": "x"} for n in range(500)]),
    ],
)
def test_places_in_a_larger_set_are_not_taken_for_ids(tmp_path, ids, content):
    with pytest.raises(BadFile, match=r"give .*id"):
        paired(tmp_path, "p.json", content, bird(ids), ignore_unknown=True)


@pytest.mark.parametrize(
    "content",
    [SQL * 2, dict(enumerate(SQL * 2)), [{"id": n, "pred_sql": "x"} for n in (1, 2, 3)]],
)
def test_ignoring_unknown_answers_never_pairs_by_luck(tmp_path, content):
    without_ids = [{"db_id": "shop", "SQL": "x"}] * 3
    for tasks in (TASKS, without_ids):
        with pytest.raises(BadFile):
            paired(tmp_path, "p.json", content, tasks, ignore_unknown=True)


def test_sampled_replies_are_several_answers_and_not_one_script(tmp_path):
    content = [{"responses": ["r", "r"], "pred_sqls": [sql, "x"]} for sql in SQL]
    assert paired(tmp_path, "p.json", content)[0] == [SQL[0], "x", SQL[1], "x", SQL[2], "x"]


def test_evalbench_tasks_in_the_chosen_dialect(tmp_path):
    def task(n, *dialects):
        return {
            "id": n,
            "nl_prompt": "Why?",
            "database": "shop",
            "dialects": dialects,
            "golden_sql": {name: [f"gold {name}", "another"] for name in dialects},
            "setup_sql": {name: [f"set up {name}"] for name in dialects},
        }

    tasks = [task(0, "sqlite"), task(1, "sqlite", "bigquery", "postgres")]
    [entry] = read(tmp_path, "t.json", tasks, dialect="postgresql")
    found = entry.task()
    assert (found.id, found.db_id, entry.question) == (1, "shop", "Why?")
    assert (found.gold_sql, found.preprocess_sql) == (("gold postgres",), ("set up postgres",))


def test_corrections_in_birds_shape(tmp_path):
    platinum = source(tmp_path, "c.json", [{**TASKS[1], "SQL": "SELECT 'better'"}])
    task = read(tmp_path, "t.json", TASKS, platinum=platinum)[1].task()
    assert (task.gold_sql, task.platinum_sql) == (("SELECT 'gold'",), ("SELECT 'better'",))


def test_a_misspelt_column_and_deep_json_are_refused(tmp_path):
    with pytest.raises(BadFile, match=r"line 2: Preproces SQL: .*did you mean preprocess_sql"):
        read(tmp_path, "t.csv", "DB ID,Gold SQL,Preproces SQL\nshop,a,b\n")
    with pytest.raises(BadFile, match="nested more than"):
        read(tmp_path, "t.json", '{"db_id": "a", "x": ' + "[" * 600 + "]" * 600 + "}")
