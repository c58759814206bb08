"""Writes a database as an Open Knowledge Format bundle."""

import json
import re
from pathlib import Path
from typing import Any

from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.shapes import Json
from sqlsandbox_client.text import cell_text, table_text

_COMMON_VALUES = 5
_STATISTICS = ("Nulls", "Distinct", "Least", "Greatest", "Most common")


def write_bundle(client: Client, dialect: str, db_id: str, folder: Path) -> int:
    """Returns the number of tables."""
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty; a bundle is never written over other files.")
    schema = client.schema(dialect, db_id)
    bundle = _Bundle(client, schema)
    pages = {
        f"tables/{bundle.files[t['name'].lower()]}": bundle.table_page(t) for t in schema["tables"]
    }
    (folder / "tables").mkdir(parents=True)
    for path, page in {"index.md": bundle.index_page(), **pages}.items():
        (folder / path).write_text(page, encoding="utf-8", errors="replace")
    return len(pages)


def _page(kind: str, title: str, description: str, *sections: str) -> str:
    # A JSON string is also a YAML one.
    fields = {"type": kind, "title": title, "description": description}
    front = "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items())
    return f"---\n{front}---\n\n# {_inline(title)}\n\n" + "\n\n".join(filter(None, sections)) + "\n"


def _inline(text: str) -> str:
    return re.sub(r"([\[\]<>`*])", r"\\\1", cell_text(text))


def _fenced(sql: str) -> str:
    mark = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", sql))])
    return f"{mark}sql\n{sql}\n{mark}"


class _Bundle:
    def __init__(self, client: Client, schema: Json) -> None:
        self._client = client
        self._schema = schema
        self.files: dict[str, str] = {}
        for number, table in enumerate(schema["tables"]):
            stem = re.sub(r"[^a-z0-9_]+", "-", table["name"].lower()).strip("-")[:80]
            taken = not stem or stem in ("index", "log") or f"{stem}.md" in self.files.values()
            self.files[table["name"].lower()] = f"{stem}-{number}.md" if taken else f"{stem}.md"

    def index_page(self) -> str:
        schema = self._schema
        tables = [f"- {self._link(t['name'], 'tables/')}: {_size(t)}" for t in schema["tables"]]
        views = [each for each in schema["objects"] if each["kind"] == "view"]
        return _page(
            "Database",
            schema["db_id"],
            f"A {schema['dialect']} database of {len(tables)} tables.",
            "\n".join(tables),
            *(
                f"## View {_inline(view['name'])}\n\n{_fenced(view['definition'])}"
                for view in views
            ),
        )

    def table_page(self, table: Json) -> str:
        columns = [
            [column["name"], column["type"], *self._statistics(table, column["name"])]
            for column in table["columns"]
        ]
        meanings = [
            f"- {_inline(column['name'])}: {' '.join(column['description'].split())}"
            for column in table["columns"]
            if column["description"]
        ]
        keys = [f"- Primary key: {_inline(', '.join(table['primary_key']))}"] * bool(
            table["primary_key"]
        )
        for key in table["foreign_keys"]:
            own, referred = (
                _inline(", ".join(key[part])) for part in ("columns", "referred_columns")
            )
            keys.append(f"- {own} refers to {self._link(key['table'])} ({referred})")
        return _page(
            "Table",
            table["name"],
            _size(table),
            "## Columns\n\n" + table_text(["Column", "Type", *_STATISTICS], columns),
            "## Meanings\n\n" + "\n".join(meanings) if meanings else "",
            "## Keys\n\n" + "\n".join(keys) if keys else "",
            "## Definition\n\n" + _fenced(table["ddl"]),
            "[Index](../index.md)",
        )

    def _link(self, table: str, folder: str = "") -> str:
        file = self.files.get(table.lower())
        return f"[{_inline(table)}]({folder}{file})" if file else _inline(table)

    def _statistics(self, table: Json, column: str) -> list[Any]:
        """A figure is left out where the column's type cannot be compared or sorted."""
        mark = "`" if self._schema["dialect"] == "mysql" else '"'
        name, source = mark + column.replace(mark, mark * 2) + mark, table["reference"]
        counts = self._rows(
            f"SELECT COUNT(*) - COUNT({name}), COUNT(DISTINCT {name}) FROM {source}"
        )
        ends = self._rows(f"SELECT MIN({name}), MAX({name}) FROM {source}")
        common = self._rows(
            f"SELECT {name}, COUNT(*) FROM {source} WHERE {name} IS NOT NULL"
            f" GROUP BY {name} HAVING COUNT(*) > 1 ORDER BY 2 DESC, 1"
        )
        listed = ", ".join(f"{value!s:.30} ({count})" for value, count in common)
        return [*(counts[0] if counts else ["", ""]), *(ends[0] if ends else ["", ""]), listed]

    def _rows(self, sql: str) -> list[list[Any]]:
        place = {name: self._schema[name] for name in ("dialect", "db_id")}
        return self._client.execute(sql, **place, max_rows=_COMMON_VALUES)["rows"]


def _size(table: Json) -> str:
    rows = "" if table["row_count"] is None else f"{table['row_count']:,} rows of "
    return f"{rows}{len(table['columns'])} columns"
