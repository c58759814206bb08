"""Which binaries the local runtime takes. The servers here are fakes that only give a version."""

import asyncio
import json
import os
from dataclasses import replace

import pytest

import dialects
from dialects.errors import EngineUnavailable
from sandbox.runtimes import conda_settings
from sandbox.runtimes.local_search import FINISHED, PROGRAMS, find_installation
from sandbox.settings import EngineSettings, Settings
from sandbox.task_sets import intake
from sandbox.workers.grader import Grader
from tests.support.service import DATA, run_command

POSTGRESQL = dialects.get("postgresql")


def fake_server(prefix, version, finished=True):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/postgres").write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {version}'\n")
    (prefix / "bin/postgres").chmod(0o755)
    if finished:
        (prefix / FINISHED).write_text(str(prefix.resolve()))
    return prefix / "bin"


@pytest.fixture
def find(home, monkeypatch):
    """On a machine whose only other server is a 15.3 on the PATH."""
    program = replace(POSTGRESQL.recipe.program, usual_folders=())
    monkeypatch.setattr(type(POSTGRESQL), "recipe", replace(POSTGRESQL.recipe, program=program))
    monkeypatch.setenv("PATH", str(fake_server(home / "machine", "15.3")))
    return lambda **own: (
        find_installation(
            POSTGRESQL, Settings(home=home, engines={"postgresql": EngineSettings(**own)})
        ).version
    )


def test_the_default_comes_first_then_what_was_installed_then_the_path(home, find):
    folder = home / PROGRAMS / "postgresql"
    fake_server(folder / "17.1", "17.1", finished=False)
    assert find() == "15.3"
    for version in ("15.2", "16.9", "16.10"):
        fake_server(folder / version, version)
    assert find() == "16.10"
    fake_server(folder / "14.12", "14.12")
    found = [find(version=each) for each in (None, "16", "16.9", "15", "15.3")]
    assert found == ["14.12", "16.10", "16.9", "15.2", "15.3"]
    for absent in ("14.1", "17"):
        with pytest.raises(EngineUnavailable, match=f"engines install postgresql@{absent}`"):
            find(version=absent)


def test_a_folder_that_is_set_wins_unless_it_has_another_version(home, find):
    fake_server(home / PROGRAMS / "postgresql/14.12", "14.12")
    assert find(bin=home / "machine/bin") == "15.3"
    with pytest.raises(EngineUnavailable, match=r"has postgres 15\.3, not 16"):
        find(bin=home / "machine/bin", version="16")


def test_an_install_that_was_moved_is_not_used(home, find):
    fake_server(home / "elsewhere", "14.12")
    (home / PROGRAMS / "postgresql").mkdir(parents=True)
    (home / "elsewhere").rename(home / PROGRAMS / "postgresql/14.12")
    assert find() == "15.3"


def test_a_wrong_name_stops_the_command_before_any_download(home):
    result = run_command(home, "engines", "install", "mysql", "postgresql@../16")
    assert (result.returncode, "in numbers" in result.stderr) == (2, True)
    assert not (home / PROGRAMS).exists()


def test_a_template_of_another_version_is_built_again(home):
    task = {"dialect": "sqlite", "db_id": "shop", "gold_sql": "SELECT COUNT(*) FROM digit"}

    async def grade():
        async with Grader(Settings(home=home, data=[DATA], workers=1)) as grader:
            return await grader.grade(intake.either({**task, "pred_sql": "SELECT 10"}))

    asyncio.run(grade())
    [record] = home.glob("engines/sqlite/**/built/*.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"engine": "SQLite 2.8"}))
    verdict = asyncio.run(grade())
    assert verdict.status == "passed"
    assert json.loads(record.read_text())["engine"] == verdict.provenance.engine


@pytest.fixture
def condarc(tmp_path, monkeypatch):
    monkeypatch.setattr(conda_settings, "_FOLDERS", ("~",))
    for name in [name for name in os.environ if name.startswith(("CONDA", "MAMBA"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def read(text):
        (tmp_path / ".condarc").write_text(text)
        return conda_settings.read_conda_settings()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: https://m.invalid/c/",
        "\ufeffchannel_alias: https://no.invalid\r\ncustom_channels:\r\n  conda-forge: https://m.invalid/c",
        "custom_channels: {conda-forge: 'https://m.invalid/c/conda-forge'}",
        "channels: [defaults, 'https://m.invalid/c/conda-forge/']\nproxy_servers:",
        "mirrored_channels: {conda-forge: ['https://m.invalid/c/conda-forge']}",
    ],
)
def test_the_users_mirror_is_followed(condarc, text):
    assert condarc(text)[0] == "https://m.invalid/c/conda-forge"


def test_condas_other_settings(condarc):
    channel, config = condarc("proxy_servers: {https: 'http://p.invalid:1'}\nssl_verify: false")
    assert (channel, config.proxy_https, config.tls_no_verify) == (
        "conda-forge",
        "http://p.invalid:1/",
        True,
    )
    assert not condarc("")[1].tls_no_verify
    with pytest.raises(EngineUnavailable, match=r"\.condarc, line 1") as refusal:
        condarc("channel_alias: secret: [")
    assert "secret" not in str(refusal.value)
