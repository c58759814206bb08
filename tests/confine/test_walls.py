import pytest

from sandbox.confine import forkserver
from sandbox.confine.forkserver import ForkServer
from sandbox.confine.support import why_unconfined


@pytest.fixture(scope="module")
def attempt(missing):
    if reason := why_unconfined():
        missing(reason)
    server = ForkServer("tests.support.confined:run_sources")

    def attempt(source, **limits):
        with server.spawn(memory_bytes=2**27, **limits) as child:
            child.channel.send(source.encode())
            return child.channel.receive().decode()

    yield attempt
    server.close()


def test_a_child_has_the_standard_library_and_no_environment(attempt):
    assert attempt("import fractions, os, sqlite3, zlib\nanswer = dict(os.environ)") == "{}"


@pytest.mark.parametrize(
    ("source", "refusal"),
    [
        ("import socket; socket.socket()", "PermissionError"),
        ("import os; os.fork()", "PermissionError"),
        ("import os; os.kill(os.getppid(), 0)", "PermissionError"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "ValueError"),
        ("import pytest", "ModuleNotFoundError"),
        ("bytearray(2**28)", "MemoryError"),
    ],
)
def test_a_child_has_no_way_out(attempt, source, refusal):
    assert attempt(source) == refusal


def test_a_child_reaches_only_its_own_folder(attempt, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "secret").write_text("x")
    assert attempt("answer = open('f', 'w').write('ab')", folder=tmp_path / "own") == "2"
    for mode in "rw":
        assert attempt(f"open('../secret', '{mode}')", folder=tmp_path / "own") == "PermissionError"


def test_the_way_of_starting_a_child_on_macos(attempt, monkeypatch, tmp_path):
    monkeypatch.setattr(forkserver, "AWAITS_RECEIPT", True)
    assert [attempt(f"answer = {n}", folder=tmp_path) for n in range(3)] == ["0", "1", "2"]


def test_memory_is_watched_where_the_kernel_does_not_limit_it(attempt, monkeypatch):
    """Linux's own limit holds here too, so the watcher is given a quarter of it."""
    watch = forkserver.watch_memory
    monkeypatch.setattr(forkserver, "KERNEL_LIMITS_MEMORY", False)
    monkeypatch.setattr(forkserver, "watch_memory", lambda pid, n, end: watch(pid, n // 4, end))
    assert attempt("answer = len(b'x' * 2**20)") == str(2**20)
    with pytest.raises(EOFError):
        attempt("import time; held = b'x' * 2**26; time.sleep(120)")
