"""A copy's login, for MySQL's drivers and its own client."""

from dataclasses import replace

from dialects.dsn import ClientCommand, Dsn, url_of
from dialects.host import Address


def dsn_of(address: Address) -> Dsn:
    query = {}
    if address.socket:
        query = {"unix_socket": address.socket}
        address = replace(address, host="localhost", port=None)
    return Dsn(*(url_of(scheme, address, query) for scheme in ("mysql", "mysql+pymysql")))


def client_command(address: Address) -> ClientCommand:
    place = [f"--socket={address.socket}"]
    if not address.socket:
        place = ["--protocol=tcp", f"--host={address.host}", f"--port={address.port or 3306}"]
    # An option file's password would come before the variable's.
    start = ("--no-defaults", "--default-character-set=utf8mb4")
    login = (f"--user={address.user}", f"--database={address.database}")
    return ClientCommand((*start, *place, *login), {"MYSQL_PWD": address.password})
