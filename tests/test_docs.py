import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox.cli.demo import DATABASES
from sandbox.settings import EngineSettings, Settings
from sqlsandbox_client import cli
from tests.support.endpoint import say, scripted
from tests.support.service import PLUGIN, Service, environment, scratch_home

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RECIPES = re.findall(
    r"## ([^\n]+)\n(?:(?!\n## ).)*?```(sh|python)\n(?!>>>)(.*?)```",
    (ROOT / "docs/clients.md").read_text(),
    re.S,
)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    names = {*Settings.model_fields, *EngineSettings.model_fields} - {"engines"}
    assert [name for name in names if f"`{name.upper()}`" not in page] == []


def test_every_warning_is_documented():
    code = "".join(path.read_text() for path in ROOT.glob("sandbox/**/*.py"))
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in re.findall(r'\.warn\("(\w+)"', code) if f"`{name}`" not in page] == []


def test_the_readme_and_the_engines_page_have_one_table():
    tables = {
        re.search(r"\| Capability.*?\n\n", page.read_text(), re.S)[0]
        for page in (PAGES[0], ROOT / "docs/engines.md")
    }
    assert len(tables) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not heading or f"# {heading}" in re.sub(
            r"(?<=\w) ", "-", target.read_text().lower().replace("`", "")
        )


@pytest.fixture(scope="module")
def demo():
    with scratch_home() as home, Service(home, data=DATABASES) as service:
        yield service


@pytest.mark.parametrize(
    ("title", "language", "code"), RECIPES, ids=[recipe[0] for recipe in RECIPES]
)
def test_a_recipe_runs(demo, tmp_path, title, language, code):
    (tmp_path / "test_recipe.py").write_text(code)
    variables = environment(demo.home, url=demo.url)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    python = [sys.executable, *["-m", "pytest"] * (title == "pytest"), "test_recipe.py"]
    variables |= PLUGIN
    subprocess.run(
        ["sh", "-ec", code] if language == "sh" else python, cwd=tmp_path, env=variables, check=True
    )


@pytest.mark.parametrize("page", ["clients.md", "training.md"])
def test_a_session_gives_the_output_that_is_shown(demo, monkeypatch, page):
    monkeypatch.setenv("SQLSANDBOX_URL", demo.url)
    path = str(ROOT / "docs" / page)
    failed, tried = doctest.testfile(path, module_relative=False, optionflags=doctest.ELLIPSIS)
    assert tried and not failed


def test_the_generation_example_gives_the_output_that_is_shown(demo, tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/generation.md").read_text()
    (tmp_path / "tasks.json").write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
    command, shown = re.search(r"```console\n\$ (.*?)\n(.*?)```", page, re.S).groups()
    monkeypatch.chdir(tmp_path)
    with scripted(lambda body: say("SELECT COUNT(id) FROM sale")) as url, pytest.raises(SystemExit):
        monkeypatch.setattr(sys, "argv", [*command.split(), "--url", demo.url, "--base-url", url])
        cli.main()
    assert capsys.readouterr().out.startswith(shown)


def graded_pairs(demo, text, **fields):
    """The verdicts of its tables' rows, and those that it shows."""
    rows = re.findall(
        r"^\| `(.+?)` \| `(.+?)` \| (?:`(\{.*\})` )?\| `(\w+)` \|$",
        text,
        re.M,
    )
    items = [
        {
            "db_id": "demo",
            "gold_sql": gold,
            "pred_sql": pred,
            "options": json.loads(options or "{}"),
            **fields,
        }
        for gold, pred, options, _ in rows
    ]
    return demo.post("/v1/batch", items=items)["verdicts"], [row[3] for row in rows]


@pytest.mark.parametrize("page", ["grading.md", "schema-changes.md"])
def test_each_pair_gets_the_verdict_that_is_shown(demo, page):
    verdicts, shown = graded_pairs(demo, (ROOT / "docs" / page).read_text())
    assert len(shown) > 10
    assert [each["reason"] or each["status"] for each in verdicts] == shown


@pytest.mark.parametrize("profile", ["spider", "spider2", "defog"])
def test_each_pair_gets_its_benchmarks_verdict(demo, profile):
    page = (ROOT / "docs/benchmarks.md").read_text()
    section = page.partition(f"## `{profile}`")[2].partition("\n## ")[0]
    verdicts, shown = graded_pairs(demo, section, profile=profile)
    assert shown and [each["status"] for each in verdicts] == shown


def part_of(whole, shown):
    if not isinstance(shown, dict):
        return whole
    return {key: part_of(whole[key], value) for key, value in shown.items()}


@pytest.mark.parametrize(
    "page",
    ["../README.md", "api.md", "grading.md", "schema-changes.md", "test-cases.md"],
)
def test_a_request_gets_the_reply_that_is_shown(demo, page):
    calls = re.findall(
        r"\$ curl -s localhost:8000(\S+) -d '(.*?)'\n(.*?)(?=```|\$ )",
        (ROOT / "docs" / page).read_text(),
        re.S,
    )
    assert calls
    for path, request, reply in calls:
        shown = json.loads(re.sub(r",\s+\.\.\.", "", reply))
        assert part_of(demo.post(path, **json.loads(request)), shown) == shown
