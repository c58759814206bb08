"""A copy's login, for libpq and the drivers that follow it."""

from dataclasses import replace
from pathlib import PurePosixPath

from dialects.dsn import ClientCommand, Dsn, passed_on, url_of
from dialects.host import Address


def dsn_of(address: Address) -> Dsn:
    query = passed_on(address, "sslmode")
    if address.socket:
        socket = PurePosixPath(address.socket)
        query |= {"host": str(socket.parent), "port": socket.name.rpartition(".")[2]}
        address = replace(address, host=None, port=None)
    return Dsn(*(url_of(scheme, address, query) for scheme in ("postgresql", "postgresql+psycopg")))


def client_command(address: Address) -> ClientCommand:
    url = dsn_of(replace(address, password="")).dsn
    return ClientCommand((url,), {"PGPASSWORD": address.password})
