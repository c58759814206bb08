"""What files call their fields."""

from sandbox.files.record import Fields
from sandbox.grading.misspelling import spellings
from sandbox.grading.task import Task

OF_TASK = {field: spellings(Task, field) for field in Task.model_fields}
"""Each field of a task, and every name that the API accepts for it."""

ID = OF_TASK["id"]
DB_ID = OF_TASK["db_id"]
PREDICTION = OF_TASK["pred_sql"]
OTHER_PREDICTION = ("predicted_sql", "prediction", "pred", "generated_sql", "generated_query")
"""What other tools call a model's answer. None of these is ever a gold."""
QUESTION = ("question", "nl_prompt", "sql_prompt", "query")

HINTS = {
    "tables": ("tables", "gold_tables"),
    "column_mapping": ("column_mapping", "mapping"),
    "join_keys": ("join_keys",),
    "domain_knowledge": ("domain_knowledge",),
    "sub_questions": ("sub_questions",),
}
"""BEAVER's annotations that a model may be shown. `sub_sqls` is part of the gold."""

CODE = tuple(
    name
    for field, spellings in OF_TASK.items()
    if field.endswith(("_sql", "_answers")) or field == "test_cases"
    for name in spellings
)
STRUCTURED = (
    *CODE,
    *(name for spellings in HINTS.values() for name in spellings),
    "sub_sqls",
    "gold_result",
    "other_golds",
    "conditions",
    "options",
    "checks",
    "external_data",
)
KNOWN = (
    *(name for spellings in OF_TASK.values() for name in spellings),
    *OTHER_PREDICTION,
    *QUESTION,
    "evidence",
    "difficulty",
    "position",
    "attempt",
)
FIELDS = Fields(KNOWN, STRUCTURED, CODE)
