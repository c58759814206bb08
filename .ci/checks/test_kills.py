"""After a kill at any step of a build, a copy, a reset or a removal, the next start recovers.

Each round is a process on the same home, which kills itself one step later than the last did.
"""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import dialects
from dialects.base import Access, Mode, Template
from dialects.postgresql.admin import Admin
from dialects.results import EVERYTHING
from dialects.scanning import lines_of
from sandbox.runtimes.choose import choose
from sandbox.settings import Settings

SCRIPT = (
    "CREATE TABLE digit (d INTEGER);\n",
    "INSERT INTO digit VALUES (1);\n",
    "INSERT INTO digit VALUES (2);\n",
)
# MySQL's own statements are no steps here: a killed owner's servers start again on new data.
FILE_STEPS = {"os.mkdir", "os.remove", "os.rename", "os.chmod", "shutil.rmtree", "subprocess.Popen"}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql", "mysql"])
def test_the_next_start_recovers(name, home):
    for step in itertools.count(1):
        command = [sys.executable, __file__, name, home, str(step)]
        ended = subprocess.run(command, capture_output=True, text=True)
        if ended.returncode != -signal.SIGKILL:
            break
    assert ended.returncode == 0, f"in round {step}: {ended.stderr}"
    assert step > 2 * len(SCRIPT)
    print(f"{step - 1} kills")


class Steps:
    def __init__(self):
        self.left = None
        run = Admin.run
        Admin.run = lambda *arguments, **options: self.take() or run(*arguments, **options)
        sys.addaudithook(lambda event, _: event in FILE_STEPS and self.take())

    def take(self):
        if self.left:
            self.left -= 1
            if not self.left:
                os.kill(os.getpid(), signal.SIGKILL)


def one_round(name, home, last_step):
    dialect, template, steps = dialects.get(name), Template(name, "shop", "0", "0" * 16), Steps()

    def use_a_copy():
        copy = engine.clone(template, Access.PRIVATE)
        with closing(dialect.connect(copy)) as session:
            assert session.run("SELECT d FROM digit", EVERYTHING, Mode.CURSOR).rows == [(1,), (2,)]
            for sql in ("DELETE FROM digit", "COMMIT"):
                if sql != "COMMIT" or session.in_transaction():
                    session.run(sql, EVERYTHING, Mode.STATEMENT)
            usage = session.usage()
        engine.recycle(copy, usage)

    settings = Settings(home=home, runtime="local")
    host = choose(dialect, settings)[0](dialect, settings)
    with closing(host), closing(dialect.start(host)) as engine:
        if engine.has(template):
            use_a_copy()
            engine.remove(template)
        assert not leftovers(name, host, engine)
        steps.left = last_step
        with engine.build(template) as loader:
            for line in SCRIPT:
                steps.take()
                loader.run_script("shop.sql", lines_of(line))
        use_a_copy()
        engine.remove(template)
        steps.left = None
        assert not engine.has(template)


def leftovers(name, host, engine):
    if name == "postgresql":
        names = "SELECT datname AS n FROM pg_database UNION SELECT rolname FROM pg_roles"
        return engine.inspect(f"SELECT n FROM ({names}) t WHERE n ~ '^{host.prefix}_[ct]_'")
    if name == "mysql":
        return engine.inspect(f"SELECT user FROM mysql.user WHERE user LIKE '{host.prefix}%'")
    return [path for path in host.folder.glob("*/*/*") if path.is_file()]


if __name__ == "__main__":
    one_round(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
