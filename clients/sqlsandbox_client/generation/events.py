"""The event log: one JSON line for each call. It is also what a resumed run reads."""

import fcntl
import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.shapes import Json


class EventLog:
    def __init__(self, path: Path, settings: Json) -> None:
        """Refuses a log that other `settings` began, since its replies answer other prompts."""
        self._lock = threading.Lock()
        self._events: dict[tuple[str, str, str], Json] = {}
        self._file = path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another process is writing {path}.") from None
        self._file.seek(0)
        line = b"\n"
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError):  # A kill may have cut a line short.
                event = json.loads(line)
                self._events[event["event"], event["task"], event["step"]] = event
        if not line.endswith(b"\n"):
            self._file.write(b"\n")
        began = self.find("start", "") or self.add("start", "", settings=settings)
        if changed := [name for name in settings if began["settings"].get(name) != settings[name]]:
            raise UsageError(f"{path} was begun with another {changed[0]}; use another --out.")

    def find(self, event: str, task: str, step: str = "") -> Json | None:
        return self._events.get((event, task, step))

    def add(self, event: str, task: str, step: str = "", **details: Any) -> Json:
        entry = {"event": event, "task": task, "step": step, **details}
        with self._lock:
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()
            self._events[event, task, step] = entry
        return entry

    def tokens(self) -> tuple[int, int]:
        """Sent and received, over all calls."""
        calls = [each for each in self._events.values() if each["event"] == "call"]
        return sum(c["prompt_tokens"] or 0 for c in calls), sum(
            c["completion_tokens"] or 0 for c in calls
        )

    def close(self) -> None:
        self._file.close()
