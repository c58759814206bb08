"""A copy's database and login share a name that no other has. Tasks see one stand-in for all.

Otherwise `current_user`, in a result or in a row that a trigger wrote, would tell two copies apart.
"""

import re
from typing import Any

from dialects.values import Json, Row

DIGITS = 8


class CopyName:
    def __init__(self, name: str) -> None:
        self._name = name
        self._stem = name[:-DIGITS]
        self._stand_in = self._stem + "0" * DIGITS
        # Any copy's, since a checkpoint holds what its source wrote.
        self._pattern = f"{self._stem}[0-9a-f]{{{DIGITS}}}"

    def revealed(self, sql: str) -> str:
        return sql.replace(self._stand_in, self._name)

    def hidden(self, cell: Any) -> Any:
        if isinstance(cell, str):
            return re.sub(self._pattern, self._stand_in, cell)
        if isinstance(cell, list):
            return list(map(self.hidden, cell))
        return Json(self.hidden(cell.text)) if isinstance(cell, Json) else cell

    def hidden_by_sql(self, column: str) -> str:
        hidden = f"regexp_replace({column}, '{self._pattern}', chr(1), 'g')"
        return f"CASE strpos({column}, '{self._stem}') WHEN 0 THEN {column} ELSE {hidden} END"

    def shows_in(self, text: str) -> bool:
        return self._stem in text

    def hidden_in(self, rows: list[Row]) -> list[Row]:
        return [tuple(map(self.hidden, row)) for row in rows]
