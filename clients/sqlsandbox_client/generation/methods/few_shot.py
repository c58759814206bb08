"""Solved examples: fixed ones, or those like the question and a draft (after DAIL-SQL)."""

from sqlsandbox_client.generation.examples import most_alike, other_than
from sqlsandbox_client.generation.workbench import Workbench
from sqlsandbox_client.ranking import words_of


def answer(bench: Workbench) -> str:
    options, briefing = bench.options, bench.briefing()
    examples = other_than(bench.question, options.examples)
    if options.selection == "similar":
        names = (each["name"] for table in bench.tables for each in (table, *table["columns"]))
        draft = bench.write_sql("draft", briefing)
        schema_words = set(words_of(" ".join(names)))
        examples = most_alike(bench.question, examples, schema_words, draft, options.shots)
    shots = (f"{each.question}\n```sql\n{each.sql}\n```" for each in examples[: options.shots])
    return bench.write_sql(
        "write", "# Solved examples, perhaps from other databases", *shots, briefing
    )
