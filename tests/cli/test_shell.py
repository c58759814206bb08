import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import COMMAND, DATA, environment, processes_of

SCRIPT = "DELETE FROM digit WHERE d > 5;\nSELECT 1000 + COUNT(*) FROM digit;\n"


def shell(home, script, *arguments, **variables):
    return subprocess.run(
        [COMMAND, "shell", *arguments],
        input=script,
        env=environment(home, data=DATA) | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.dialects("postgresql", "mysql")
def test_the_engines_own_client_gets_a_throwaway_copy(home, dialect):
    own_command = {"postgresql": "\\echo from its client", "mysql": "system echo from its client"}
    result = shell(home, f"{SCRIPT}{own_command[dialect]}\n", "shop", "--dialect", dialect)
    assert result.returncode == 0, result.stderr
    assert "1006" in result.stdout
    assert "from its client" in result.stdout
    assert processes_of(home) == []


def test_without_a_client_there_is_a_prompt(home):
    result = shell(home, f"{SCRIPT}SELEC; SELECT char(27) || '[red]'", "shop", PATH=str(home))
    assert (result.returncode, "syntax error" in result.stderr) == (1, True)
    assert re.search(r"\(4 rows\).*1006.*\\x1b\[red\]", result.stdout, re.S)


@pytest.mark.slow
def test_a_typed_statement_ends_at_its_semicolon(home):
    terminal, its_end = os.openpty()
    os.write(terminal, b"SELECT 1000 +\nlength(';\n');\nquit\n")
    command, variables = [COMMAND, "shell", "demo", "--simple"], environment(home)
    result = subprocess.run(command, stdin=its_end, env=variables, capture_output=True, text=True)
    os.close(terminal)
    os.close(its_end)
    assert (result.returncode, "1002" in result.stdout) == (0, True), result.stderr


def test_the_example_in_the_docs(home):
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    command, shown = re.search(r"\$ ([^\n]*sqlsandbox shell.*?)\n(.*?)```", page, re.S).groups()
    variables = environment(home) | {"PATH": str(Path(sys.executable).parent)}
    output = subprocess.check_output(["/bin/sh", "-c", command], env=variables, text=True)
    assert [line.rstrip() for line in output.splitlines()] == shown.splitlines()
