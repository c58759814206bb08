import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import Service, environment

ROOT = Path(__file__).resolve().parents[2]


def installed(folder, what):
    """A new environment that holds only `what`."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, what], check=True)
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
    assert (demo.returncode, demo.stdout.count("passed  ")) == (0, 4), demo.stderr


def test_the_clients_wheel_grades_alone(home):
    programs = installed(home, wheel_of(ROOT / "clients", home))
    program = "from sqlsandbox_client.rewards.verl import compute_score as f; print(f('', 'SELECT 1', 'SELECT 1', db_id='shop'))"
    with Service(home) as service:
        output = subprocess.check_output(
            [programs / "python", "-c", program], cwd=home, env=environment(home, url=service.url)
        )
    assert b"'score': 1.0" in output
    subprocess.run([programs / "sqlsandbox-client", "--version"], check=True)
