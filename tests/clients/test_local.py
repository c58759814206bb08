"""`SQLSANDBOX_URL=local`."""

import os
import subprocess
import sys
import tempfile

import pytest

from sqlsandbox_client import Client, SandboxError
from tests.support.service import DATA, environment, processes_of, wait_until

# Once its input ends, it leaves a fork behind, which grades for as long as it is given lines.
TRAINER = """
import os, sys
from sqlsandbox_client.rewards.trl import execution_reward
def grade():
    print(execution_reward(["?"], ["SELECT 3"], db_id="shop", sql="SELECT COUNT(*) FROM sale"), flush=True)
grade()
if os.fork() == 0:
    for line in sys.stdin:
        grade()
"""


def variables(home, **settings):
    return {**environment(home, url="local", workers=1, **settings), "TMPDIR": str(home)}


def services(home):
    """A child that is about to become a worker has the same command, and is left out."""
    found = {each.pid: each for each, command in processes_of(home) if "--users" in command}
    return [each for each in found.values() if each.info["ppid"] not in found]


@pytest.mark.slow
def test_trainers_share_one_service_which_ends_with_their_last_fork(home):
    def grades_again(trainer):
        print(file=trainer.stdin, flush=True)
        return trainer.stdout.readline() == "[1.0]\n"

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, own = [sys.executable, "-c", TRAINER], variables(home, data=DATA)
    with subprocess.Popen(command, env=own, **pipes) as first:
        with subprocess.Popen(command, env=own, **pipes) as second:
            for trainer in (first, second):
                assert (trainer.stdout.readline(), trainer.wait()) == ("[1.0]\n", 0)
            [service] = services(home)
            assert not service.net_connections("inet")
            [path] = home.glob("*/*.sock")
            assert (path.stat().st_mode & 0o077, path.parent.stat().st_mode & 0o077) == (0, 0)
        assert grades_again(first)
        assert services(home) == [service]
        service.kill()
        wait_until(lambda: not services(home), "the service is dead")
        assert grades_again(first)
    wait_until(lambda: not processes_of(home), "the service has ended")
    assert not path.exists()


@pytest.mark.slow
def test_a_wrong_setting_is_named(home):
    own = variables(home, data=home / "nowhere")
    ended = subprocess.run([sys.executable, "-c", TRAINER], env=own, capture_output=True, text=True)
    assert "did not start: --data" in ended.stderr


def test_a_folder_that_others_can_enter_is_refused(home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    (folder := home / f"sqlsandbox-local-{os.geteuid()}").mkdir()
    folder.chmod(0o777)
    with pytest.raises(SandboxError, match="not this user's alone"):
        Client("local")


def test_a_fork_has_connections_of_its_own(client, monkeypatch):
    parents = client._transport.http
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert client._transport.http is not parents
