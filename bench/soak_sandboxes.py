"""What the soak does beside its tasks: sandboxes whose commits are checked, and builds."""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from bench.soak_tasks import DIALECTS

_SANDBOXES_A_DIALECT = 3
_PAUSE_S = 0.05
_SAFE_TO_REPEAT = (429, 503)
_DUMP = "CREATE TABLE part (n INT);\n" + "INSERT INTO part VALUES (1);\n" * 200
_ENDLESS = (
    "CREATE TABLE t AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
    " SELECT MAX(i) AS i FROM n"
)


@dataclass
class _Sandbox:
    path: str
    committed: set[int] = field(default_factory=set)
    """Those that were answered with `ok`. One that failed may be there too."""
    tried: set[int] = field(default_factory=set)


class Bystanders:
    def __init__(self, url: str, ended: threading.Event) -> None:
        self.faults: list[str] = []
        self.counts: Counter[str] = Counter()
        self._http = httpx.Client(base_url=url, timeout=600, trust_env=False)
        self._ended = ended
        self._threads = [
            threading.Thread(target=self._repeat, args=(step,), daemon=True)
            for step in (self._use_a_sandbox, self._upload)
        ]
        self._sandboxes: dict[tuple[str, int], _Sandbox] = {}

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
        self._http.close()

    def _repeat(self, step: Callable[[str, int], None]) -> None:
        for number, dialect in enumerate(itertools.cycle(DIALECTS), 10):
            if self._ended.wait(_PAUSE_S):
                return
            try:
                step(dialect, number)
            except (AssertionError, httpx.HTTPError) as fault:
                self.faults.append(f"{step.__name__} on {dialect}: {fault}")
                print(self.faults[-1], flush=True)

    def _use_a_sandbox(self, dialect: str, number: int) -> None:
        """A commit is kept, or the sandbox is a 404 that says why."""
        place = dialect, random.randrange(_SANDBOXES_A_DIALECT)
        if place not in self._sandboxes:
            fields = {"dialect": dialect, "db_id": "shop", "ttl_s": 86400}
            opened = self._http.post("/v1/sandboxes", json=fields)
            if opened.status_code in _SAFE_TO_REPEAT:
                return
            assert opened.is_success, opened.text
            self._sandboxes[place] = _Sandbox(f"/v1/sandboxes/{opened.json()['id']}")
        sandbox = self._sandboxes[place]
        sandbox.tried.add(number)
        sql = f"INSERT INTO digit VALUES ({number}); SELECT d FROM digit WHERE d > 9"
        reply = self._http.post(f"{sandbox.path}/execute", json={"sql": sql, "max_rows": 10**6})
        if reply.status_code == httpx.codes.NOT_FOUND:
            del self._sandboxes[place]
            assert "was lost when" in reply.text, reply.text
            self.counts["sandboxes lost"] += 1
        elif reply.status_code not in _SAFE_TO_REPEAT:
            assert reply.is_success, reply.text
            if reply.json()["status"] == "ok":
                sandbox.committed.add(number)
                found = {row[0] for row in reply.json()["rows"]}
                assert sandbox.committed <= found <= sandbox.tried, f"{sandbox} holds {found}"
                self.counts["commits checked"] += 1

    def _upload(self, dialect: str, number: int) -> None:
        """Engines are killed in these builds too. A template is whole, or the earlier one stays."""
        path = f"/v1/templates/{dialect}/built"
        if dialect != "mysql" and number % 5 == 0:  # MySQL limits recursion by itself.
            with suppress(httpx.TimeoutException):
                self._http.put(path, content=_ENDLESS, timeout=0.3)
        built = self._http.put(path, content=f"{_DUMP}-- {number}\n")
        was_killed = built.status_code in _SAFE_TO_REPEAT or "engine" in built.text
        assert built.is_success or was_killed, built.text
        asked = {"dialect": dialect, "db_id": "built", "sql": "SELECT COUNT(*) FROM part"}
        reply = self._http.post("/v1/execute", json=asked)
        if built.is_success or reply.is_success:
            assert reply.json().get("rows") == [[200]], reply.text
            self.counts["builds checked"] += 1
