"""Link the schema, classify, write in steps, and correct against the engine (after DIN-SQL)."""

import re

from sqlsandbox_client.generation.workbench import Workbench

_CORRECTIONS = 2
_STEPS = {
    "single": "It needs one table. Write the query.",
    "joined": "Write down each join's condition first, and then the query.",
    "nested": "Split it into smaller questions, write a query for each, and put them together.",
}


def answer(bench: Workbench) -> str:
    links = bench.ask(
        "link",
        bench.briefing(),
        "Write no SQL yet. List each table, column, join key and literal that the answer needs.",
    )
    mentioned = set(re.findall(r"[\w$]+", links.lower()))
    tables = [
        t for t in bench.tables if mentioned.issuperset(re.findall(r"[\w$]+", t["name"].lower()))
    ]
    briefing = f"{bench.briefing(tables)}\n\n# What it needs\n\n{links}"
    said = bench.ask(
        "classify",
        briefing,
        "Reply with one word: single if one table is enough, joined if it needs joins only,"
        " or nested if it needs subqueries, set operations or several statements.",
    )
    kind = [*re.findall("|".join(_STEPS), said.lower())[-1:], "nested"][0]
    sql = bench.write_sql("write", briefing, _STEPS[kind])
    for number in range(1, _CORRECTIONS + 1):
        if not (outcome := bench.run(sql))["error"]:
            break
        sql = bench.revise(f"correct {number}", bench.briefing(), sql, outcome)
    return sql
