"""A copy's login, for libpq and the drivers that follow it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from dialects.dsn import ClientCommand, Dsn, passed_on, url_of
from dialects.host import Address


def dsn_of(address: Address, options: str) -> Dsn:
    query = passed_on(address, "sslmode") | ({"options": options} if options else {})
    if address.socket:
        socket = PurePosixPath(address.socket)
        query |= {"host": str(socket.parent), "port": socket.name.rpartition(".")[2]}
        address = replace(address, host=None, port=None)
    return Dsn(*(url_of(scheme, address, query) for scheme in ("postgresql", "postgresql+psycopg")))


def client_command(address: Address, options: str) -> ClientCommand:
    url = dsn_of(replace(address, password=""), options).dsn
    return ClientCommand((url,), {"PGPASSWORD": address.password})


def as_options(settings: Mapping[str, str]) -> str:
    return " ".join(
        f"-c {name}=" + re.sub(r"([\s\\])", r"\\\1", value) for name, value in settings.items()
    )


def is_custom(setting: str) -> bool:
    """A module's or an application's, and not the server's own."""
    return "." in setting
