"""The engines' own clients, on servers of their own: what a loaded dump is measured against."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psycopg

import dialects
from dialects.mysql.link import Link
from dialects.postgresql.admin import Admin
from dialects.postgresql.server import connection_arguments
from sandbox.runtimes.local import LocalHost
from sandbox.runtimes.local_search import find_installation
from sandbox.settings import Settings
from tests.support.service import scratch_home


class OwnClient:
    def __init__(self, folder, server=None, programs=None):
        self.folder, self.server, self.programs = folder, server, programs

    def call(self, program, *arguments, script=None, variables=()):
        """What it prints. It starts in its script's folder."""
        found = shutil.which(program, path=self.programs) or shutil.which(program)
        assert found, f"{program} is not installed"
        with Path(script or os.devnull).open("rb") as stdin:
            done = subprocess.run(
                [found, *map(str, arguments)],
                stdin=stdin,
                cwd=script and script.parent,
                env={**os.environ, **dict(variables)},
                capture_output=True,
            )
        assert not done.returncode, done.stderr.decode(errors="replace")
        return done.stdout


class SQLiteShell(OwnClient):
    def load(self, database, script):
        (self.folder / database).unlink(missing_ok=True)
        self.run("sqlite3", "-bail", self.folder / database, script=script)

    def run(self, program, *arguments, script=None):
        return self.call(program, *arguments, script=script)

    def rows(self, database, sql):
        with closing(sqlite3.connect(self.folder / database)) as connection:
            return connection.execute(sql).fetchall()


class Psql(OwnClient):
    def load(self, database, script):
        self.renew(database)
        self.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", database, script=script)

    def renew(self, database):
        with closing(Admin(self.server)) as admin:
            admin.run(f"DROP DATABASE IF EXISTS {database}")
            admin.run(f"CREATE DATABASE {database}")

    def run(self, program, *arguments, script=None):
        address = self.server.address
        login = {"PGUSER": address.user, "PGPASSWORD": address.password, "PGPORT": "5432"}
        login |= {"PGHOST": str(Path(address.socket).parent), "PGCLIENTENCODING": "UTF8"}
        return self.call(program, *arguments, script=script, variables=login)

    def rows(self, database, sql):
        address = replace(self.server.address, database=database)
        with psycopg.connect(**connection_arguments(address)) as connection:
            return connection.execute(sql).fetchall()


class MySQLClient(OwnClient):
    def load(self, database, script):
        self.rows(None, f"DROP DATABASE IF EXISTS {database}")
        self.rows(None, f"CREATE DATABASE {database}")
        self.run("mysql", database, script=script)

    def run(self, program, *arguments, script=None):
        address = self.server.address
        login = ("--no-defaults", "-u", address.user, "-S", address.socket)
        arguments = (*login, "--default-character-set=utf8mb4", *arguments)
        return self.call(
            program, *arguments, script=script, variables={"MYSQL_PWD": address.password}
        )

    def rows(self, database, sql):
        with closing(Link(replace(self.server.address, database=database))) as link:
            return link.rows(sql)


@contextmanager
def own_client(name):
    dialect = dialects.get(name)
    with scratch_home() as home:
        if dialect.recipe is None:
            yield SQLiteShell(home)
            return
        settings = Settings(home=home)
        programs = find_installation(dialect, settings).folder
        with closing(LocalHost(dialect, settings)) as host:
            server = host.server(dialect.recipe)
            yield {"postgresql": Psql, "mysql": MySQLClient}[name](home, server, programs)
