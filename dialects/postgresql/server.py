"""How a PostgreSQL server is started, and logged in to."""

import signal
from pathlib import PurePosixPath
from typing import Any

from dialects.host import Address, Image, Layout, Program, Recipe

ADMIN = "postgres"

_SETTINGS = {
    # Every database here can be built again, so nothing needs to survive a power cut.
    "fsync": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    # Either would make the same query give another answer, or another cost, later.
    "autovacuum": "off",
    "max_parallel_workers": "0",
    "max_connections": "300",
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
    "log_checkpoints": "off",
}
_ARGUMENTS = tuple(part for name, value in _SETTINGS.items() for part in ("-c", f"{name}={value}"))

# Text sorts as in the benchmarks only in en_US.UTF-8. Many machines have just its source.
_WITH_LOCALE = """
if ! locale -a | grep -qix 'en_US.utf-*8'; then
    if [ ! -d "$0/en_US.UTF-8" ] && mkdir -p "$0" && localedef -i en_US -f UTF-8 "$0/draft"; then
        mv "$0/draft" "$0/en_US.UTF-8"
    fi
    [ -d "$0/en_US.UTF-8" ] && export LOCPATH="$0"
fi 2>/dev/null
exec "$@"
"""


def connection_arguments(address: Address) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "host": address.host,
        "port": address.port or 5432,
        "user": address.user,
        "password": address.password,
        "dbname": address.database or "postgres",
        "connect_timeout": 30,
        "client_encoding": "UTF8",
        "gssencmode": "disable",
        **address.parameters,
    }
    if address.socket:
        socket = PurePosixPath(address.socket)
        arguments |= {"host": str(socket.parent), "port": socket.name.rpartition(".")[2]}
    return arguments


def _probe(address: Address) -> None:
    import psycopg

    psycopg.connect(**connection_arguments(address)).close()


def _initialize(layout: Layout) -> list[str]:
    return [
        *("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256"),
        *(f"--username={ADMIN}", f"--pwfile={layout.run / 'password'}", str(layout.data)),
    ]


def _serve(layout: Layout) -> list[str]:
    place = ("-D", str(layout.data), "-k", str(layout.run), "-p", "5432")
    with_locale = ("sh", "-c", _WITH_LOCALE, str(layout.shared / "locales"))
    return [*with_locale, "postgres", *place, "-c", "listen_addresses=", *_ARGUMENTS]


RECIPE = Recipe(
    admin_user=ADMIN,
    probe=_probe,
    version="14.12",
    program=Program(
        binary="postgres",
        usual_folders=(
            "/usr/lib/postgresql/*/bin",
            "/usr/pgsql-*/bin",
            "/opt/homebrew/opt/postgresql*/bin",
            "/usr/local/opt/postgresql*/bin",
            "/Applications/Postgres.app/Contents/Versions/*/bin",
        ),
        packages=("postgresql",),
        initialize=_initialize,
        serve=_serve,
        socket_name=".s.PGSQL.5432",
        files=lambda layout: {"password": layout.password},
        stop_signal=signal.SIGINT,
        limit_each_process=True,
    ),
    image=Image(
        name="postgres:{version}",
        port=5432,
        data_path="/var/lib/postgresql/data",
        environment=lambda password: {
            "POSTGRES_PASSWORD": password,
            "POSTGRES_INITDB_ARGS": "--no-sync",
            "PGDATA": "/var/lib/postgresql/data",
        },
        arguments=("postgres", *_ARGUMENTS),
        tool_user="postgres",
        capabilities=("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"),
    ),
)
