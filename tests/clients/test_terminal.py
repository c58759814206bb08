import subprocess
import sys

import pytest

from dialects import installing
from sqlsandbox_client import terminal
from sqlsandbox_client.generation.running import report


def test_an_id_sends_no_escape_code_to_the_terminal(capsys):
    report(["\x1b[2J"], "\x9b\ud800")
    assert capsys.readouterr().err == r"1 task (\x1b[2J): \x9b\ud800" + "\n"


@pytest.mark.parametrize("module", [installing, terminal])
def test_an_install_hint_reaches_this_python_whole_through_a_shell(module):
    echoed = subprocess.check_output(
        f"printf '%s\\n' {module.pip_command('a[b]>=2,<3')}", shell=True, text=True
    )
    assert echoed.splitlines() == [sys.executable, "-m", "pip", "install", "a[b]>=2,<3"]
