"""Pins SQLite's clock, by standing in for its date functions, in views and triggers too."""

import sqlite3
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
_TIME_ARGUMENTS = {
    **dict.fromkeys(("date", "time", "datetime", "julianday", "unixepoch"), (0,)),
    "strftime": (1,),
    "timediff": (0, 1),
}
_SUBSECOND = ("subsec", "subsecond")
_CALLS_REMEMBERED = 4096


def pin(connection: sqlite3.Connection, now: datetime) -> None:
    """The work is still SQLite's own, done on a second connection."""
    plain = sqlite3.connect(":memory:", check_same_thread=False)
    known = dict(plain.execute("SELECT name, narg FROM pragma_function_list"))
    # The Z says that it is in UTC already, as the modifier 'utc' knows of 'now'.
    moment = now.replace(tzinfo=None).isoformat(" ", "milliseconds") + "Z"

    @lru_cache(_CALLS_REMEMBERED, typed=True)
    def call(name: str, *given: Any) -> Any:
        arguments, places = list(given), _TIME_ARGUMENTS[name]
        if len(arguments) == places[0]:
            arguments.append("now")
        for place in places[: max(len(arguments) - places[0], 0)]:
            text = str(arguments[place]).lower()
            if text == "now":
                arguments[place] = moment
            elif text in _SUBSECOND and name != "timediff":
                arguments[place : place + 1] = moment, text
        marks = ", ".join("?" * len(arguments))
        return plain.execute(f"SELECT {name}({marks})", arguments).fetchone()[0]

    for name in _TIME_ARGUMENTS.keys() & known.keys():
        connection.create_function(name, known[name], partial(call, name), deterministic=True)
    for keyword, name in _KEYWORDS.items():
        connection.create_function(keyword, 0, partial(call, name))
