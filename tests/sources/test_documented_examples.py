import re
from datetime import date
from pathlib import Path

import pytest

from dialects.errors import LoadError
from tests.sources.test_csv_tables import loaded
from tests.support.service import run_command

PAGE = (Path(__file__).parents[2] / "docs/databases.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1]


@pytest.mark.dialects("duckdb")
def test_the_first_build_says_what_is_shown(home, dialect, monkeypatch):
    monkeypatch.chdir(home)
    Path("data/sqlite").mkdir(parents=True)
    Path("data/sqlite/atlas.sql").write_text(block("sql"))
    command, shown = block("console").split("\n", 1)
    done = run_command(home / "home", *command.split()[2:])
    assert done.returncode == 0, done.stderr
    assert shown.strip() in done.stderr


def test_the_csv_file_becomes_what_is_described():
    assert loaded(block("csv")).rows == [
        (1, "NA", 1234.5, date(2024, 3, 21)),
        (2, "FR", None, date(2024, 4, 1)),
    ]


def test_an_ambiguous_date_gets_the_message_that_is_shown():
    with pytest.raises(LoadError) as refusal:
        loaded("a,b\n1,01/02/2024\n")
    assert f"```\n{refusal.value}\n```" in PAGE
