"""Explore, refine several candidates by running them, and vote by result (after ReFoRCE)."""

import re

from sqlsandbox_client.generation.workbench import Workbench
from sqlsandbox_client.text import execution_text

_PROBES = 5
_REFINEMENTS = 2


def answer(bench: Workbench) -> str:
    briefing = f"{bench.briefing()}\n\n# What the data looks like\n\n{_explore(bench)}"
    candidates = [_candidate(bench, briefing, n) for n in range(1, bench.options.candidates + 1)]
    winner = bench.client.vote(candidates, **bench.question.place)["winner"]
    return candidates[winner or 0]


def _explore(bench: Workbench) -> str:
    reply = bench.ask(
        "explore",
        bench.briefing(),
        f"Do not answer yet. Write up to {_PROBES} small queries, each in its own ```sql block,"
        " that show the values and formats of the columns that matter here.",
    )
    probes = re.findall(r"```sql\s(.*?)```", reply, re.S)[:_PROBES]
    return "\n\n".join(f"{sql.strip()}\n{execution_text(bench.run(sql))}" for sql in probes)


def _candidate(bench: Workbench, briefing: str, number: int) -> str:
    sql = bench.write_sql(f"candidate {number}", briefing)
    for refinement in range(1, _REFINEMENTS + 1):
        outcome = bench.run(sql)
        if not outcome["error"] and (outcome["rows"] or not outcome["columns"]):
            break
        sql = bench.revise(f"candidate {number}, refinement {refinement}", briefing, sql, outcome)
    return sql
