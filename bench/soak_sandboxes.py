"""What the soak does beside its tasks: sandboxes whose commits it checks, builds and resets."""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import httpx

from bench.soak_tasks import DIALECTS

_SANDBOXES_A_DIALECT = 3
_PAUSE_S = 0.05
_SAFE_TO_REPEAT = (429, 503)
_ROWS = "INSERT INTO part VALUES (1);\n" * 100
_PAUSES = {"postgresql": "SELECT pg_sleep(1)", "mysql": "DO SLEEP(1)"}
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
        self._threads: list[threading.Thread] = []
        self._sandboxes: dict[tuple[str, int], _Sandbox] = {}

    def start(self, killing: Callable[[], None]) -> None:
        steps = self._use_a_sandbox, self._upload
        for work in (killing, *(partial(self._repeat, step) for step in steps)):
            self._threads.append(threading.Thread(target=work, daemon=True))
            self._threads[-1].start()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
        self._http.close()

    def in_a_build(self, dialect: str, kill: Callable[[], None]) -> None:
        dump = f"{_ROWS}{_PAUSES[dialect]};\n{_ROWS}-- {random.random()}\n"
        with self._noting_faults("a killed build", dialect), ThreadPoolExecutor(1) as sender:
            building = sender.submit(self._build, dialect, "killed", dump)
            if wait([building], random.uniform(0.1, 1.5)).not_done:
                kill()
            building.result()

    def in_a_reset(self, dialect: str, kill: Callable[[], None]) -> None:
        """A copy is reset, or dropped and cloned, as soon as its task has ended."""
        asked = {"dialect": dialect, "db_id": "shop", "sql": "DROP TABLE sale; DELETE FROM digit"}
        with self._noting_faults("a killed reset", dialect):
            before = self._http.post("/v1/execute", json=asked)
            kill()
            for reply in (before, self._http.post("/v1/execute", json=asked)):
                assert reply.json().get("status") == "ok", reply.text

    @contextmanager
    def _noting_faults(self, what: str, dialect: str) -> Iterator[None]:
        try:
            yield
        except (AssertionError, httpx.HTTPError) as fault:
            self.faults.append(f"{what} on {dialect}: {fault}")
            print(self.faults[-1], flush=True)

    def _repeat(self, step: Callable[[str, int], None]) -> None:
        for number, dialect in enumerate(itertools.cycle(DIALECTS), 10):
            if self._ended.wait(_PAUSE_S):
                return
            with self._noting_faults(step.__name__, dialect):
                step(dialect, number)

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
        if dialect != "mysql" and number % 5 == 0:  # MySQL limits recursion by itself.
            with suppress(httpx.TimeoutException):
                self._http.put(f"/v1/templates/{dialect}/built", content=_ENDLESS, timeout=0.3)
        self._build(dialect, "built", f"{_ROWS}{_ROWS}-- {number}\n")

    def _build(self, dialect: str, db_id: str, rows: str) -> None:
        """A template is whole, or the earlier one stays."""
        dump = f"CREATE TABLE part (n INT);\n{rows}"
        built = self._http.put(f"/v1/templates/{dialect}/{db_id}", content=dump)
        was_killed = built.status_code in _SAFE_TO_REPEAT or "engine" in built.text
        assert built.is_success or was_killed, built.text
        asked = {"dialect": dialect, "db_id": db_id, "sql": "SELECT COUNT(*) FROM part"}
        reply = self._http.post("/v1/execute", json=asked)
        if built.is_success or reply.is_success:
            assert reply.json().get("rows") == [[200]], reply.text
            self.counts["builds checked"] += 1
