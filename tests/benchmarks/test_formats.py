import json

import pytest

from sandbox.files.records import InputFile
from sandbox.task_sets.tasks import TaskFiles, read_tasks

SPIDER = {"db_id": "shop", "question": "Why?", "query": "SELECT 1"}
GRETEL = {"sql_context": "", "sql": "SELECT 1", "sql_prompt": "Why?", "sql_complexity": "basic SQL"}


@pytest.mark.parametrize(
    ("record", "format", "gold", "difficulty"),
    [
        (SPIDER, "spider", "SELECT 1", "easy"),
        ({**SPIDER, "sql": {"select": []}, "query_toks": []}, "spider", "SELECT 1", "easy"),
        ({**SPIDER, "sql": "SELECT 2"}, "plain", "SELECT 2", None),
        ({**SPIDER, "gold_sql": "SELECT 2"}, "plain", "SELECT 2", None),
        ({**SPIDER, "SQL": "SELECT 2", "difficulty": "simple"}, "bird", "SELECT 2", "simple"),
        ({**GRETEL, "sql_context": "CREATE TABLE t (x)"}, "gretel", "SELECT 1", "basic SQL"),
    ],
)
def test_a_record_tells_its_format(tmp_path, record, format, gold, difficulty):
    (tmp_path / "t.json").write_text(json.dumps([record]))
    with read_tasks(TaskFiles(InputFile.at(tmp_path / "t.json"))) as task_set:
        [entry] = task_set
    assert (task_set.format.name, entry.gold_sql, entry.difficulty) == (format, [gold], difficulty)
    assert entry.question == "Why?"
