"""`sqlsandbox engines install`, as a new user meets it. It downloads from conda-forge."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.service import DATA

ROOT = Path(__file__).resolve().parents[2]


def test_postgresql_is_installed_and_grades_on_two_versions(home):
    uv, programs = [sys.executable, "-m", "uv", "--quiet", "--system-certs"], home / "venv/bin"
    subprocess.run([*uv, "venv", "--python", sys.executable, home / "venv"], check=True)
    wanted = ["--constraint", "constraints.txt", "--python", programs / "python", ".[engines]"]
    subprocess.run([*uv, "pip", "install", *wanted], cwd=ROOT, check=True)
    variables = {k: v for k, v in os.environ.items() if not k.startswith("SQLSANDBOX_")}
    variables |= {"PATH": str(programs), "COLUMNS": "500", "SQLSANDBOX_HOME": str(home)}
    variables |= {"SQLSANDBOX_RUNTIME": "local", "SQLSANDBOX_DATA": str(DATA)}

    def run(*arguments, version=""):
        return subprocess.run(
            [programs / "sqlsandbox", *arguments],
            env=variables | {"SQLSANDBOX_POSTGRESQL_VERSION": version},
            cwd=home,
            capture_output=True,
            text=True,
            umask=0o077,
        )

    def grade(major, version=""):
        gold = "SELECT current_setting('server_version_num')::int / 10000, COUNT(*) FROM digit"
        task = {"id": 1, "dialect": "postgresql", "db_id": "shop", "gold_sql": gold}
        (home / "tasks.json").write_text(json.dumps([task]))
        (home / "answers.json").write_text(json.dumps({"1": f"SELECT {major}, 10"}))
        result = run(
            "eval", "tasks.json", "--pred", "answers.json", "--workers", "1", version=version
        )
        assert re.search(r"total +1 +100\.00", result.stdout), result.stdout + result.stderr
        return result.stdout

    assert "`sqlsandbox engines install postgresql@14.12`" in run("doctor", version="14.12").stdout
    assert not (home / "programs").exists()

    # What an install leaves if it is killed: a package listed as there, with its files missing.
    assert run("engines", "install", "postgresql").returncode == 0
    prefix = home / "programs/postgresql/14.12"
    for name in (".finished", "bin/initdb"):
        (prefix / name).unlink()
    assert str(prefix) not in run("doctor").stdout
    again = run("engines", "install", "postgresql", "postgresql@16")
    assert "set SQLSANDBOX_POSTGRESQL_VERSION=16" in again.stdout, again.stderr

    first = grade(14)
    assert "Graded on PostgreSQL 14.12" in first
    assert "Graded on PostgreSQL 16." in grade(16, version="16")
    stored = run("runs", "show", re.search(r"Run (\w+);", first)[1], version="16")
    assert "Graded on PostgreSQL 14.12" in stored.stdout
