import ast
import inspect
import re
import runpy
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.service import DATA, Service, environment, processes_of, wait_until

ROOT = Path(__file__).resolve().parents[2]


def installed(folder, *what):
    """A new environment that holds only `what`."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [
        folder / "venv/bin/pip",
        "install",
        "--quiet",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
    ]
    subprocess.run([*pip, *what], check=True)
    return folder / "venv/bin"


def wheel_of(project, folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, project], check=True
    )
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_service_runs_its_demo(home, form):
    programs = installed(home, wheel_of(ROOT, home) if form == "wheel" else f"git+{ROOT.as_uri()}")
    demo = subprocess.run(
        [programs / "sqlsandbox", "demo"],
        cwd=home,
        env=environment(home),
        capture_output=True,
        text=True,
    )
    assert (demo.returncode, demo.stdout.count("passed  ")) == (0, 5), demo.stderr


def test_the_clients_wheel_grades_alone(home):
    programs = installed(home, wheel_of(ROOT / "clients", home), "pytest")
    test = "def test_it(sqlsandbox): assert sqlsandbox.dsn.endswith('.sqlite')"
    (home / "test_plugin.py").write_text(test)
    program = "from sqlsandbox_client.rewards.verl import compute_score as f; print(f('', 'SELECT 1', 'SELECT 1', db_id='shop'))"
    with Service(home) as service:
        output = subprocess.check_output(
            [programs / "python", "-c", program], cwd=home, env=environment(home, url=service.url)
        )
        tests = [programs / "pytest", "-o", "sqlsandbox_db_id=shop", "test_plugin.py"]
        subprocess.run(tests, cwd=home, env=environment(home, url=service.url), check=True)
    assert b"'score': 1.0" in output
    subprocess.run([programs / "sqlsandbox-client", "--version"], check=True)


def test_the_two_packages_give_rewards_with_no_service_started_by_hand(home):
    programs = installed(home, ROOT, ROOT / "clients")
    program = """
from contextlib import suppress
from functools import partial
from sqlsandbox_client.rewards.trl import execution_reward
reward = partial(execution_reward, dialect="postgresql", db_id="shop")
replies = ["```sql\\nSELECT 3::int\\n```", "SELECT 2"]
print(reward(replies, replies, gold_sql=["SELECT COUNT(*) FROM sale"] * 2), flush=True)
input()
"""
    variables = {**environment(home, url="local", data=DATA, workers=1), "TMPDIR": str(home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [programs / "python", "-c", program]
    with subprocess.Popen(command, cwd=home, env=variables, **pipes) as trainer:
        assert trainer.stdout.readline() == "[1.0, 0.0]\n"
        found = processes_of(home)
        assert any(command[0].endswith("postgres") for _, command in found)
        started = [process for process, _ in found]
        service = next(process for process, command in found if "--users" in command)
        with suppress(psutil.NoSuchProcess):
            started += service.children(recursive=True)
        trainer.communicate("\n")
    wait_until(lambda: not any(map(is_alive, started)), "no process is left")
    # The service has its own copy of the client's one file that it needs.
    check = "from sandbox.task_sets.extraction import extract_sql"
    subprocess.run([programs / "python", "-c", check], cwd=home, check=True)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_verls_own_loader_finds_the_documented_reward(home, monkeypatch):
    """verl's trainer needs torch, so its loader's two parts are taken from its files."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", home]
    subprocess.run([*pip, "verl==0.9.1"], check=True)
    utils = SimpleNamespace(**runpy.run_path(home / "verl/utils/import_utils.py"))
    monkeypatch.setitem(sys.modules, "verl.utils.import_utils", utils)
    source = ast.parse((home / "verl/trainer/ppo/reward.py").read_text())
    functions = [ast.unparse(node) for node in source.body if isinstance(node, ast.FunctionDef)]
    loader = {"inspect": inspect, "partial": partial}
    exec("\n".join(["from __future__ import annotations", *functions]), loader)

    page = (ROOT / "docs/training.md").read_text()
    section, key, path = re.search(r" (\w+)\.(\w+)\.path=(\S+)", page).groups()
    setting = {"path": path, "name": "compute_score", "reward_kwargs": {"db_id": "shop"}}
    reward = loader["get_custom_reward_fn"](SimpleNamespace(**{section: {key: setting}}))
    with Service(home) as service:
        monkeypatch.setenv("SQLSANDBOX_URL", service.url)
        row = {"ground_truth": "SELECT 1", "extra_info": {"num_turns": None}}
        assert reward(data_source="x", solution_str="SELECT 1", **row)["score"] == 1
