"""A real `sqlsandbox serve` in a process of its own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

DATA = Path(__file__).parents[1] / "data"
COMMAND = str(Path(sys.executable).with_name("sqlsandbox"))
# By its module, since an editable install may be older than the entry point.
PLUGIN = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "sqlsandbox_client.pytest_plugin",
}
SLOW = (
    "SELECT SUM(a.d * b.d + c.d * e.d + f.d * g.d + h.d * i.d + j.d * k.d + l.d * m.d) FROM"
    " digit a, digit b, digit c, digit e, digit f, digit g, digit h, digit i, digit j, digit k,"
    " digit l, digit m"
)


def wait_until(condition, what, patience_s=120):
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def scratch_home():
    """Engines run as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="sqlsandbox-test-", ignore_cleanup_errors=True) as home:
        Path(home).chmod(0o755)
        yield Path(home)


def environment(home, **settings):
    own = {f"SQLSANDBOX_{name.upper()}": str(value) for name, value in settings.items()}
    defaults = {"SQLSANDBOX_HOME": str(home), "SQLSANDBOX_RUNTIME": "local", "COLUMNS": "200"}
    return {**os.environ, **defaults, **own}


def run_command(home, *arguments, **settings):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **settings), capture_output=True, text=True
    )


def processes_of(home):
    """The living processes that have `home` in their command, with their commands."""
    found = []
    for process in psutil.process_iter(["cmdline", "ppid"]):
        command = process.info["cmdline"] or []
        if any(str(home) in part for part in command):
            found.append((process, command))
    return found


class Service:
    def __init__(self, home, command=COMMAND, **settings):
        port = free_port()
        self.home, self.url = home, f"http://127.0.0.1:{port}"
        settings = {"data": DATA, "workers": 2, "port": port, **settings}
        self.process = subprocess.Popen([command, "serve"], env=environment(home, **settings))
        key = settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=200, trust_env=False)
        wait_until(self._answers, "the service is up")

    def post(self, path, expect=200, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == expect, response.text
        return response.json()

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith(f"sqlsandbox_{name}")
        )

    def descendants(self, sign):
        """Those of its own processes whose command holds `sign`."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if sign in " ".join(process.cmdline()) and process.name() != "sh":
                    found.append(process)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()

    def _answers(self):
        assert self.process.poll() is None, "the service ended"
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success
        return False


class Shop:
    """The service, with a dialect and a database filled in."""

    def __init__(self, service, dialect, db_id="shop"):
        self.service = service
        self.fields = {"dialect": dialect, "db_id": db_id}

    def post(self, path, expect=200, **body):
        return self.service.post(path, expect, **{**self.fields, **body})

    def execute(self, sql, **body):
        return self.post("/v1/execute", sql=sql, **body)

    def rows(self, sql, **body):
        answer = self.execute(sql, **body)
        assert answer["status"] == "ok", answer
        return answer["rows"]

    def compare(self, gold, pred, **body):
        return self.post("/v1/compare", gold_sql=gold, pred_sql=pred, **body)

    def run_tests(self, pred, *bodies, **body):
        tests = list(map(source_of, bodies))
        return self.post("/v1/test-cases", pred_sql=pred, test_cases=tests, **body)

    def batch(self, tasks):
        items = [{**self.fields, **task} for task in tasks]
        return self.service.post("/v1/batch", items=items)["verdicts"]

    def findings(self, gold, **body):
        found = self.post("/v1/validate", gold_sql=gold, **body)["findings"]
        return sorted(finding["code"] for finding in found)


def source_of(test_body):
    head = "def test_case(pred_sqls, sol_sqls, db_name, conn, conditions=None):\n    "
    return head + test_body.strip().replace("\n", "\n    ")


def outcome(verdict):
    return verdict["status"], verdict["reason"]
