import pytest

from sandbox.files.record import BadFile
from sandbox.files.records import InputFile
from sandbox.task_sets.tasks import TaskFiles, read_tasks
from sandbox.task_sets.writing import TaskWriter

ONE = """id: 010
db_id: shop
gold_sql: |
  SELECT 1
  FROM item
checks:
  - sql: SELECT 2
    rows: [[NO, 12:30, 2024-03-01, 1e3, null, true]]
"""
TOML = """db_id = "shop"
[[task]]
id = "010"
gold_sql = '''
SELECT 1
FROM item
'''
checks = [{ sql = "SELECT 2", rows = [["NO", "12:30", 2024-03-01, 1e3, "", true]] }]
"""
LISTED = "- " + ONE.replace("\n", "\n  ")


def tasks_in(path):
    with read_tasks(TaskFiles(InputFile.at(path))) as task_set:
        return [entry.task() for entry in task_set]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", ONE),
        ("a.YML", f"---\n{LISTED}\n---\n"),
        ("a.yaml", f"tasks:\n{LISTED}"),
        ("a.toml", TOML),
    ],
)
def test_the_forms_give_one_task(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    [task] = tasks_in(tmp_path / name)
    assert (task.id, task.db_id, task.profile) == ("010", "shop", "strict")
    assert task.gold_sql == ("SELECT 1\nFROM item\n",)
    assert task.checks[0].rows[0][:4] == ["NO", "12:30", "2024-03-01", 1000]


def test_a_folder_is_read_in_the_order_of_its_names(tmp_path):
    (tmp_path / "b.yaml").write_text(ONE.replace("010", "b"))
    (tmp_path / "a.toml").write_text(TOML)
    (tmp_path / "schema.sql").write_text("SELECT 1")
    assert [task.id for task in tasks_in(tmp_path)] == ["010", "b"]


def test_what_is_kept_reads_the_same(tmp_path):
    (tmp_path / "a.yaml").write_text(ONE + "category: '1e3'")
    read = read_tasks(TaskFiles(InputFile.at(tmp_path / "a.yaml")))
    with read as task_set, TaskWriter(tmp_path / "b.yaml") as writer:
        writer.add(task_set[0], task_set.format)
    assert tasks_in(tmp_path / "b.yaml") == tasks_in(tmp_path / "a.yaml")


GROWING = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", ONE + "db_id: again", "line 9: db_id is given twice"),
        ("a.yaml", "id: 1\ngold_sql: SELECT a: b", "line 2: mapping values"),
        ("a.yaml", "id: !!python/name:os.sep ''", "constructor"),
        ("a.yaml", "id: &a [*a]", "too deeply"),
        ("a.yaml", GROWING, "aliases"),
        ("a.yaml", "# nothing yet", "no tasks"),
        ("a.yaml", ONE.replace("checks", "cheks"), "entry 1: cheks: unknown field"),
        ("a.toml", "id = 1\ngold_sql = SELECT", "line 2"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadFile, match=cause):
        tasks_in(tmp_path / name)
