"""A stand-in for Oracle: seerdb's protocol server in front of PostgreSQL with orafce.

Run as a module, this is that server.
"""

import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg

import dialects
from dialects.errors import ConnectionLost
from dialects.host import Address
from dialects.postgresql.server import connection_arguments
from sandbox.runtimes.local import LocalHost
from sandbox.settings import EngineSettings, Settings
from tests.support.service import free_port, wait_until

USER, PASSWORD = "SYSTEM", "Mirror1"


def postgresql_with_orafce():
    controls = sorted(Path("/usr/share/postgresql").glob("*/extension/orafce.control"))
    return Path("/usr/lib/postgresql", controls[-1].parts[-3], "bin") if controls else None


@contextmanager
def oracle_stand_in(home):
    """Yields its DSN."""
    postgresql, port = dialects.get("postgresql"), free_port()
    settings = Settings(
        home=home, engines={"postgresql": EngineSettings(bin=postgresql_with_orafce())}
    )
    with closing(LocalHost(postgresql, settings)) as host:
        backend = psycopg.conninfo.make_conninfo(
            **connection_arguments(host.server(postgresql.recipe).address)
        )
        with psycopg.connect(backend, autocommit=True) as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS orafce")
        arguments = ["--host", "127.0.0.1", "--port", str(port), "--log-level", "ERROR", "postgres"]
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, *arguments, backend, "--auth-conninfo", backend],
            env={**os.environ, "MIRROR_USERS": f"{USER}:{PASSWORD}"},
            cwd=Path(__file__).parents[2],
        )

        def answers():
            assert server.poll() is None, "the stand-in ended"
            with suppress(ConnectionLost):
                dialects.get("oracle").recipe.probe(Address(USER, PASSWORD, "127.0.0.1", port))
                return True
            return False

        try:
            wait_until(answers, "the stand-in takes a login", 60)
            yield f"oracle://{USER}:{PASSWORD}@127.0.0.1:{port}/FREEPDB1"
        finally:
            server.kill()
            server.wait()


def _without_needless_quotes(sql):
    """To Oracle "SALE" is sale. The stand-in would take it for another name."""
    from sqlalchemy.dialects.oracle.base import RESERVED_WORDS

    def bare(found):
        return found[1] if found[1] and found[1] not in RESERVED_WORDS else found[0]

    return re.sub(r"""'[^']*'|"([A-Z][A-Z0-9_]*)"|"[^"]*\"""", bare, sql)


if __name__ == "__main__":
    from seerdb.server import launcher
    from seerdb.server.backends import postgres

    # Two of its snippets need a newer PostgreSQL and orafce than Debian 12 has.
    for name, text in list(vars(postgres).items()):
        if isinstance(text, str):
            text = text.replace("$1 IS JSON END", "true END")
            setattr(
                postgres,
                name,
                text.replace("orafce.oracle_compatibility_date_limit", "mirror.unused"),
            )
    first_rewrite = postgres._plain_quoting
    postgres._plain_quoting = lambda sql: _without_needless_quotes(first_rewrite(sql))
    sys.exit(launcher.main())
