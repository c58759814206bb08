"""The home is private, and one that the first release made opens whole."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from sandbox.home import make_private
from tests.support.service import Service, Shop

FIRST_HOME = Path(__file__).parent / "first_home"


def open_to_others(folder):
    """What another user can read or list, if they know its name."""
    for path in folder.iterdir():
        try:
            mode = path.lstat().st_mode
            if mode & (stat.S_IRGRP | stat.S_IROTH) and not stat.S_ISLNK(mode):
                yield str(path)
            if stat.S_ISDIR(mode) and mode & (stat.S_IXGRP | stat.S_IXOTH):
                yield from open_to_others(path)
        except FileNotFoundError:
            continue


def test_nothing_in_a_home_in_use_is_open_to_others(shop):
    path = f"/v1/templates/{shop.fields['dialect']}/secret"
    assert shop.service.http.put(path, content="CREATE TABLE t (n INT)").is_success
    assert list(open_to_others(shop.service.home)) == []
    shop.service.http.delete(path)


def test_an_open_home_is_closed_and_what_is_not_ours_is_left(home):
    slot = "engines/postgresql/local/0"
    for name in ("uploads/sqlite/a", "digests/b", f"{slot}/built/c", f"{slot}/servers/1/d", "mine"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    for path in home.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    make_private(home)
    assert list(open_to_others(home)) == [str(home / "mine")]


@pytest.mark.slow
def test_a_home_of_the_first_release_opens_whole(home):
    shutil.copytree(FIRST_HOME / "uploads", home / "uploads")
    (home / "runs").mkdir()
    with closing(sqlite3.connect(home / "runs/store.sqlite")) as store:
        store.executescript((FIRST_HOME / "runs.sql").read_text())
    with Service(home) as service:
        for path, then in json.loads((FIRST_HOME / "replies.json").read_text()).items():
            assert_holds(service.http.get(path).json(), then, path)
        assert Shop(service, "sqlite", "pets").rows("SELECT SUM(age) FROM pet") == [[8]]
        assert Shop(service, "sqlite", "towns").rows("SELECT name FROM town") == [["Oslo"]]
        assert list(open_to_others(home)) == []


def assert_holds(now, then, place):
    """A reply may have gained fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        for each_now, each_then in zip(now, then, strict=True):
            assert_holds(each_now, each_then, place)
    else:
        assert now == then, place
