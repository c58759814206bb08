"""The official evaluators, from checkouts, on the same engine versions and two workers.

They run from a temporary copy, with their fixed hosts and passwords pointed at a private server.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from operator import itemgetter
from pathlib import Path

import dialects
from bench import data, overhead
from bench.commands import evaluation
from bench.rig import Caller, Figure, Inputs, Json, bare_server, serving, show, timed
from dialects.host import Server
from dialects.mysql.link import Link
from sandbox.runtimes.local_search import find_installation
from sandbox.settings import Settings
from tests.support.service import run_command, scratch_home

_WORKERS = 2
_CRITIC_TARGETS = {"postgresql": ("20x", "30x", "30x"), "mysql": ("", "", "15x")}
_MINI_DEV_TARGETS = {
    "sqlite": ("1.1x", "1.5x"),
    "postgresql": ("1.8x", "3x"),
    "mysql": ("1.1x", "3x"),
}
_REDIRECT = """
import builtins, sys
real_import = builtins.__import__
def redirecting(name, *arguments, **keywords):
    module = real_import(name, *arguments, **keywords)
    if name in ("psycopg2", "pymysql") and hasattr(module, "connect") and not hasattr(module, "moved"):
        connect, module.moved = module.connect, True
        module.connect = lambda *dsn, **given: connect(*dsn, **{**given, **%r[name]})
    return module
builtins.__import__ = redirecting
"""


class _Peer:
    """A folder from which an evaluator reaches `server`."""

    def __init__(self, folder: Path, source: Path, dialect: str, server: Server | None) -> None:
        self.folder = folder
        shutil.copytree(source, folder / "src")
        (folder / "bin").mkdir()
        (folder / "bin/python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
        if server:
            self._redirect(dialect, server)
        for program in (folder / "bin").iterdir():
            program.chmod(0o755)
        self.replace("/app/", f"{folder}/")

    def replace(self, old: str, new: str) -> None:
        for file in (self.folder / "src").glob("*.py"):
            file.write_text(file.read_text().replace(old, new))

    def run(self, script: str, *arguments: object) -> tuple[float, str]:
        paths = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "PYTHONPATH": str(self.folder)}
        command = [sys.executable, f"src/{script}", *map(str, arguments)]
        options = {"cwd": self.folder, "env": os.environ | paths, "stderr": subprocess.DEVNULL}
        return timed(lambda: subprocess.check_output(command, text=True, **options))

    def _redirect(self, dialect: str, server: Server) -> None:
        socket, password = server.address.socket or "", server.address.password
        place = socket.rpartition("/")[0]
        logins = {
            "psycopg2": {"host": place, "user": "postgres", "password": password},
            "pymysql": {"unix_socket": socket, "password": password, "ssl_disabled": True},
        }
        (self.folder / "sitecustomize.py").write_text(_REDIRECT % logins)
        tools = find_installation(dialects.get(dialect), Settings()).folder
        lines = dict.fromkeys(("psql", "createdb", "dropdb"), f'"$@" -h {place} -U postgres')
        lines["mysql"] = f'"$@" --protocol=socket -h localhost -S {socket} -p{password}'
        for name, arguments in lines.items():
            script = f"#!/bin/sh\nPGPASSWORD={password} exec {tools / name} {arguments}\n"
            (self.folder / "bin" / name).write_text(script)


def _faster(workload: str, ours: float, theirs: float, agreement: str, target: str) -> Figure:
    measured = f"{show(ours)} against {show(theirs)}; {agreement}".removesuffix("; ")
    return Figure(workload, measured, f"{theirs / ours:.1f}x faster", target)


def _warm(call: Caller, items: list[Json], field: str) -> tuple[float, list[Json]]:
    """The middle of three passes. Spaces in front make the answers new each time."""

    def spaced(sql: str | list[str], count: int) -> str | list[str]:
        return " " * count + sql if isinstance(sql, str) else [" " * count + each for each in sql]

    batches = ([{**item, field: spaced(item[field], n)} for item in items] for n in (2, 3, 4))
    passes = [timed(partial(call.batch, batch)) for batch in batches]
    return sorted(passes, key=itemgetter(0))[1]


def _own_sql(verdicts: list[Json], seconds: float) -> Figure:
    """No grader can be quicker than its answers' own SQL."""
    least = sum(verdict["timings_ms"].get("pred", 0) for verdict in verdicts) / 1000 / _WORKERS
    label = "The same: the part that is the answers' own first run"
    return Figure(label, f"{show(least)} of {show(seconds)}", f"{least / seconds:.0%}")


def _start_every_server(call: Caller, dialect: str) -> None:
    """MySQL starts another when more tasks write to one database at once than ever before."""
    if dialect == "mysql":
        task = {"dialect": dialect, "db_id": data.DATABASES[0], "gold_sql": "SELECT 1"}
        call.batch([{**task, "pred_sql": "SELECT 1"}] * 2 * _WORKERS)
        call.batch([{**task, "pred_sql": "DO SLEEP(2)"}] * _WORKERS)


def critic(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    if inputs.critic is None:
        return
    items, dumps = data.critic(inputs.shared, dialect), inputs.shared / "databases" / dialect
    with serving(data=dumps.parent) as (call, _):
        call.batch(items)
        _start_every_server(call, dialect)
        call.batch([{**item, "pred_sqls": item["sol_sql"]} for item in items])
        ours, verdicts = _warm(call, items, "pred_sqls")
    passed = {verdict["id"]: verdict["status"] == "passed" for verdict in verdicts}
    title = f"{len(items)} critic tasks on {dialect}"
    with evaluation(inputs, [{**item, "dialect": dialect} for item in items], "pred_sqls") as whole:
        first, later = whole.first_and_later()
    with bare_server(dialect) as server, tempfile.TemporaryDirectory() as folder:
        peer = _Peer(Path(folder), inputs.critic / "evaluation/src", dialect, server)
        (peer.folder / "mysql_table_dumps").mkdir()
        for name in data.DATABASES:
            shutil.copy(
                dumps / f"{name}.sql", peer.folder / f"mysql_table_dumps/{name}_template_dump.sql"
            )
            if dialect == "postgresql":
                for database in (name, f"{name}_template"):
                    overhead.load(server, database, (dumps / f"{name}.sql").read_bytes())
            else:
                _load_mysql(server, name, (dumps / f"{name}.sql").read_text())
        (peer.folder / "tasks.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
        arguments = ("--jsonl_file", "tasks.jsonl", "--num_threads", _WORKERS, "--mode", "pred")
        run = partial(
            peer.run, f"wrapper_evaluation_{dialect}.py", *arguments, "--logging", "false"
        )
        theirs, _ = run()
        lines = map(json.loads, (peer.folder / "tasks_output_with_status.jsonl").open())
        same = sum(passed[line["instance_id"]] == (line["status"] == "success") for line in lines)
        peer.replace("time.sleep(1)", "pass")
        without_sleep, _ = run()
    agreement, targets = f"{same} verdicts agree", _CRITIC_TARGETS[dialect]
    yield _faster(f"`eval` of {title}, new home", first, theirs, "", targets[0])
    yield _faster("The same, second time", later, theirs, "", targets[1])
    yield _faster("The same, warm service", ours, theirs, agreement, targets[2])
    yield _faster("The same, to the evaluator without its sleep", ours, without_sleep, "", "")
    yield _own_sql(verdicts, ours)


def mini_dev(inputs: Inputs, dialect: str) -> Iterator[Figure]:
    if inputs.mini_dev is None:
        return
    databases = inputs.shared / "databases"
    with serving(data=databases) as (call, _):
        items = data.mini_dev(inputs.shared, dialect, call)
        ours, verdicts = _warm(call, items, "pred_sql")
    numbered = [{**item, "question_id": n} for n, item in enumerate(items)]
    with evaluation(inputs, numbered, "pred_sql") as whole:
        first, later = whole.first_and_later()
    title = f"{len(items)} mini_dev answers on {dialect}"
    with ExitStack() as stack:
        server = None if dialect == "sqlite" else stack.enter_context(bare_server(dialect))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peer = _Peer(folder, inputs.mini_dev / "evaluation", dialect, server)
        shutil.copytree(databases / "sqlite", folder / "databases", copy_function=shutil.copyfile)
        if server:
            _load_bird(dialect, server, databases / dialect)
        theirs, output = peer.run("evaluation_ex.py", *_mini_dev_arguments(folder, items, dialect))
    score = f"{100 * sum(v['status'] == 'passed' for v in verdicts) / len(verdicts):.2f}"
    agreement = f"EX {score} against {re.findall(r'(?m)^EX .*', output)[-1].split()[-1]}"
    targets = _MINI_DEV_TARGETS[dialect]
    yield _faster(f"`eval` of {title}, new home", first, theirs, "", "")
    yield _faster("The same, second time", later, theirs, "", targets[0])
    yield _faster("The same, warm service", ours, theirs, agreement, targets[1])
    yield _own_sql(verdicts, ours)


def spider(inputs: Inputs) -> Iterator[Figure]:
    """Each side's whole command, from its start to its exit. They take turns, three times."""
    if inputs.spider is None:
        return
    files = inputs.shared / "spider"
    gold, pred = files / "dev_gold.sql", files / "predictions/dail-sql_gpt-4.txt"
    with tempfile.TemporaryDirectory() as folder:
        peer = _Peer(Path(folder), inputs.spider, "sqlite", None)
        # NLTK's model of sentences is a download, and leaving it out only saves the evaluator time.
        peer.replace("word_tokenize(string)", "word_tokenize(string, preserve_line=True)")
        databases = peer.folder / "databases"
        shutil.copytree(files / "database", databases, copy_function=shutil.copyfile)
        arguments = ("eval", files / "dev.json", "--pred", pred, "--data", databases, "--json")
        rounds = []
        for _ in range(3):
            with scratch_home() as home:
                ours = partial(run_command, home, *arguments, workers=_WORKERS)
                (cold, _), (warm, done) = timed(ours), timed(ours)
            done.check_returncode()
            theirs, output = peer.run(
                "evaluation.py", "--gold", gold, "--pred", pred, "--db", databases
            )
            rounds.append((cold, warm, theirs))
    cold, warm, theirs = map(statistics.median, zip(*rounds, strict=True))
    total = json.loads(done.stdout)["summary"]["total"]
    score = re.findall(r"(?m)^execution .*", output)[-1].split()[-1]
    agreement = f"EX {total['passed'] / total['answers']:.3f} against {score}"
    title = f"The whole eval of {total['answers']} Spider answers, to the official evaluator"
    yield _faster(title, warm, theirs, agreement, "3x")
    yield _faster("The same, in a new home", cold, theirs, agreement, "3x")


def _load_bird(dialect: str, server: Server, dumps: Path) -> None:
    script = b"\n".join((dumps / f"{name}.sql").read_bytes() for name in data.DATABASES)
    if dialect == "postgresql":
        return overhead.load(server, "bird", script)
    return _load_mysql(server, "BIRD", script.decode())


def _load_mysql(server: Server, database: str, script: str) -> None:
    statements = dialects.get("mysql").split(script)
    with closing(Link(server.address)) as link:
        for sql in (f"CREATE DATABASE {database}", f"USE {database}", *statements):
            link.run(sql)
        for (table,) in link.rows("SHOW TABLES"):
            link.run(f"ANALYZE TABLE `{table}`")


def _mini_dev_arguments(folder: Path, items: list[Json], dialect: str) -> list[object]:
    answers = {n: item["pred_sql"] + data.MARK + item["db_id"] for n, item in enumerate(items)}
    golds = (
        f"{' '.join(item['SQL'].splitlines()).expandtabs(1)}\t{item['db_id']}\n" for item in items
    )
    (folder / "pred.json").write_text(json.dumps(answers))
    (folder / "gold.sql").write_text("".join(golds))
    (folder / "tasks.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return [
        *("--predicted_sql_path", "pred.json", "--ground_truth_path", "gold.sql"),
        *(
            "--db_root_path",
            "databases/",
            "--diff_json_path",
            "tasks.jsonl",
            "--num_cpus",
            _WORKERS,
        ),
        *("--sql_dialect", dialects.get(dialect).title, "--output_log_path", "log.txt"),
    ]
