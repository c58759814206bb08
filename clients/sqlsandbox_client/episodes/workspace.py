"""Where an episode's SQL runs. It is given no gold and no test, so it can show neither."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlsandbox_client import routes, text
from sqlsandbox_client.calls import Call, Flow
from sqlsandbox_client.errors import RequestRefused, SandboxError
from sqlsandbox_client.rewards.tasks import PLACE_FIELDS
from sqlsandbox_client.shapes import Execution

_LIFE_S = 3600
_NO_ROOM, _GONE, _NOT_ALLOWED = 429, 404, (401, 403)


class Workspace:
    """A sandbox, for as long as the service has one to give.

    Only a few sandboxes can hold a copy of their own, and a trainer may run hundreds of episodes
    that write. Without one, each turn gets a pristine copy with the earlier turns run again.
    """

    def __init__(self, row: Mapping[str, Any]) -> None:
        self._place = {name: value for name, value in row.items() if name in PLACE_FIELDS}
        set_up = self._place.get("preprocess_sql", ())
        self._set_up: list[str] = [set_up] if isinstance(set_up, str) else list(set_up)
        self._turns: list[str] = []
        self._sandbox: str | None = None

    def describe(self) -> Flow[list[str]]:
        place = self._place
        dialect = place.get("dialect", "sqlite")
        parts = [f"# A {dialect} database"]
        if script := text.lines_of(place.get("db_sql", place.get("sql_context", ""))):
            parts.append(script)
        elif db_id := place.get("db_id") or place.get("selected_database") or place.get("db"):
            with suppress(RequestRefused):  # The task's fault, which its grading will report.
                tables = (yield from routes.schema(dialect, db_id, 0))["tables"]
                parts += [text.table_schema_text(table, descriptions=True) for table in tables]
        return parts + ["# This has already been run on it", *self._set_up] * bool(self._set_up)

    def open(self) -> Flow[None]:
        body = {**self._place, "ttl_s": _LIFE_S}
        try:
            self._sandbox = (
                yield Call("POST", "/v1/sandboxes", body, waits_for_room=False)
            ).json()["id"]
        except SandboxError as error:
            if error.status != _NO_ROOM and not _is_the_requests_fault(error):
                raise

    def run(self, sql: str, max_rows: int) -> Flow[str]:
        try:
            answer = yield from self._execute(sql, max_rows)
        except RequestRefused as refusal:
            if not _is_the_requests_fault(refusal):
                raise
            return f"Error: {refusal}"
        if answer["status"] == "ok":
            self._turns.append(sql)
        return text.execution_text(answer)

    def close(self) -> Flow[None]:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            yield from routes.close_sandbox(sandbox)

    def _execute(self, sql: str, max_rows: int) -> Flow[Execution]:
        if self._sandbox:
            path, body = (
                f"/v1/sandboxes/{self._sandbox}/execute",
                {"sql": sql, "max_rows": max_rows},
            )
            try:
                call = Call("POST", path, body, changes_state=True, waits_for_room=False)
                answer: Execution = (yield call).json()
                return answer
            except SandboxError as error:
                if error.status not in (_NO_ROOM, _GONE):
                    raise
            yield from self.close()
        place = {**self._place, "preprocess_sql": self._set_up + self._turns}
        return (yield from routes.execute(sql, **place, max_rows=max_rows))


def _is_the_requests_fault(error: SandboxError) -> bool:
    return isinstance(error, RequestRefused) and error.status not in _NOT_ALLOWED
