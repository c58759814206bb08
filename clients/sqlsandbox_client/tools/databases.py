"""Tools over the service's databases. None of them can reach a task set or a run."""

from collections.abc import Callable

from sqlsandbox_client import text
from sqlsandbox_client.clients import Client, Sandbox
from sqlsandbox_client.errors import UsageError

_MOST_ROWS = 1000
_SANDBOX_LIFE_S = 3600


class DatabaseTools:
    def __init__(self, client: Client) -> None:
        self._client = client

    def all(self) -> list[Callable[..., str]]:
        return [
            *(self.list_databases, self.read_schema, self.open_sandbox, self.run_sql),
            *(self.explain, self.checkpoint, self.restore, self.close_sandbox),
        ]

    def list_databases(self) -> str:
        """List the databases. One for sqlite can also be opened in any other dialect."""
        rows = [(each["dialect"], each["db_id"]) for each in self._client.templates()]
        return text.table_text(["dialect", "db_id"], rows)

    def read_schema(self, dialect: str, db_id: str, table: str = "") -> str:
        """Read a database's tables with sample rows and descriptions, or only one table's."""
        tables = self._client.schema(dialect, db_id)["tables"]
        names = ", ".join(each["name"] for each in tables)
        chosen = [each for each in tables if table.lower() in ("", each["name"].lower())]
        if table and not chosen:
            raise UsageError(f"There is no table {table}. The tables are: {names}")
        described = [text.table_schema_text(each, descriptions=True) for each in chosen]
        return "\n\n".join(described if table else [f"Tables: {names}", *described])

    def open_sandbox(self, dialect: str, db_id: str) -> str:
        """Open a private copy of a database, which is safe to change. Gives its sandbox_id."""
        return self._client.open_sandbox(dialect=dialect, db_id=db_id, ttl_s=_SANDBOX_LIFE_S).id

    def run_sql(self, sandbox_id: str, sql: str, max_rows: int = 50) -> str:
        """Run SQL in a sandbox. Changes and open transactions stay for the next call."""
        answer = self._sandbox(sandbox_id).execute(sql, max_rows=min(max_rows, _MOST_ROWS))
        lost = f"Lost: {', '.join(answer['lost'])}.\n" if answer["lost"] else ""
        return lost + text.execution_text(answer)

    def explain(self, sandbox_id: str, sql: str) -> str:
        """Show a query's plan without running it. DDL before it, such as CREATE INDEX, does run."""
        return text.plans_text(self._sandbox(sandbox_id).plan(sql))

    def checkpoint(self, sandbox_id: str, name: str) -> str:
        """Save a sandbox's committed data under a name."""
        lost = self._sandbox(sandbox_id).checkpoint(name)["lost"]
        return f"Saved {name}." + (f" The connection lost its {', '.join(lost)}." if lost else "")

    def restore(self, sandbox_id: str, name: str) -> str:
        """Put a sandbox back as it was at a checkpoint."""
        return f"Restored {self._sandbox(sandbox_id).restore(name)['name']}."

    def close_sandbox(self, sandbox_id: str) -> str:
        """Delete a sandbox that is no longer needed."""
        self._sandbox(sandbox_id).close()
        return "Closed."

    def _sandbox(self, sandbox_id: str) -> Sandbox:
        return Sandbox(self._client, sandbox_id)
