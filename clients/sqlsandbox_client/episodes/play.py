"""The rules of an episode, as flows, so that they are written once for both clients."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlsandbox_client.calls import Flow
from sqlsandbox_client.episodes.workspace import Workspace
from sqlsandbox_client.extraction import extract_sql, read_reply
from sqlsandbox_client.rewards.scoring import grading
from sqlsandbox_client.rewards.tasks import check_keywords, row_of, task_of
from sqlsandbox_client.rewards.weights import GivenWeights, Weights, parts_of
from sqlsandbox_client.shapes import Json, Verdict
from sqlsandbox_client.text import clipped, lines_of

RULES = (
    "To try a query and see its result, reply with <sql>...</sql>. To finish, reply with"
    " <answer>...</answer>. Your answer will run on a fresh copy of the database."
)

_LONGEST_SCHEMA = 20_000


@dataclass(frozen=True)
class Step:
    """Only `observation` is for the model. `verdict` may hold rows of the gold."""

    observation: str
    reward: float | None
    """0 until the episode is done, and then None if the task is at fault."""
    done: bool
    turn: int
    parts: dict[str, float] | None = None
    verdict: Verdict | None = field(default=None, repr=False)


class Play:
    def __init__(
        self,
        *,
        max_turns: int = 5,
        max_rows: int = 20,
        max_chars: int = 2000,
        weights: GivenWeights = None,
        **defaults: Any,
    ) -> None:
        if min(max_turns, max_rows, max_chars) < 1:
            raise ValueError("max_turns, max_rows and max_chars must each be 1 or more")
        check_keywords(defaults)
        self._max_turns, self._max_rows, self._max_chars = max_turns, max_rows, max_chars
        self._weights = Weights.of(weights)
        self._defaults = defaults
        self._row: Json = {}
        self._workspace: Workspace | None = None
        self._turn = 0

    def reset(self, task: Mapping[str, Any], rules: str) -> Flow[str]:
        yield from self.close()
        self._row, self._turn = row_of(self._defaults, task), 0
        self._workspace = workspace = Workspace(self._row)
        yield from workspace.open()
        schema = clipped("\n\n".join((yield from workspace.describe())), _LONGEST_SCHEMA)
        turns = f"{rules} You have {_turns(self._max_turns)}."
        return "\n\n".join([schema, *_wanted(self._row), turns])

    def step(self, reply: str) -> Flow[Step]:
        sql, final = read_reply(reply)
        return self.submit(sql) if final or self._turn + 1 >= self._max_turns else self.run(sql)

    def run(self, sql: str) -> Flow[Step]:
        workspace = self._under_way()
        if self._turn + 1 >= self._max_turns:
            return Step("No turn is left for trying. Give your answer.", 0.0, False, self._turn)
        self._turn += 1
        seen = (yield from workspace.run(sql, self._max_rows)) if sql else "That held no SQL."
        left = f"[{_turns(self._max_turns - self._turn)} left.]"
        return Step(f"{clipped(seen, self._max_chars)}\n{left}", 0.0, False, self._turn)

    def submit(self, sql: str) -> Flow[Step]:
        self._under_way()
        yield from self.close()
        task = task_of(sql.strip(), self._row)
        [verdict] = yield from grading([task])
        parts = parts_of(task["pred_sql"], verdict)
        return Step("", self._weights.reward(parts), True, self._turn + 1, parts, verdict)

    def close(self) -> Flow[None]:
        workspace, self._workspace = self._workspace, None
        if workspace:
            yield from workspace.close()

    def _under_way(self) -> Workspace:
        if self._workspace is None:
            raise RuntimeError("No episode is under way; call reset(task).")
        return self._workspace


def _turns(count: int) -> str:
    return f"{count} turn{'s' * (count != 1)}"


def _query(row: Json) -> str:
    """It is the question in BIRD-CRITIC's and LiveSQLBench's records, and the gold in others."""
    query = lines_of(row.get("query", ""))
    is_theirs = "selected_database" in row or "sol_sql" in row or "issue_sql" in row
    sql = extract_sql(query)
    return query if is_theirs and not (sql and query.lstrip().startswith(sql)) else ""


def _wanted(row: Json) -> list[str]:
    shown = {
        "What is wanted": row.get("question", row.get("sql_prompt") or _query(row)),
        "Worth knowing": row.get("evidence", ""),
        "The SQL to repair": row.get("issue_sql", row.get("error_sql", "")),
    }
    texts = {heading: lines_of(value) for heading, value in shown.items()}
    return [f"# {heading}\n\n{text}" for heading, text in texts.items() if text]
