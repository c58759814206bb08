"""How a caller's own driver, or the engine's own client, is told where a copy is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from dialects.host import Address


@dataclass(frozen=True, slots=True)
class Dsn:
    dsn: str = field(repr=False)
    """What the engine's usual driver takes."""
    sqlalchemy_url: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ClientCommand:
    arguments: tuple[str, ...]
    """After the program's name. All users can see these, so the password is never one."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


def url_of(scheme: str, address: Address, query: Mapping[str, str]) -> str:
    login = ":".join(quote(part, safe="") for part in (address.user, address.password))
    url = f"{scheme}://{login}@{host_and_port(address)}/{quote(address.database or '', safe='')}"
    return f"{url}?{urlencode(query, safe='/', quote_via=quote)}" if query else url


def host_and_port(address: Address) -> str:
    host = address.host or ""
    return (f"[{host}]" if ":" in host else host) + (f":{address.port}" if address.port else "")


def passed_on(address: Address, *names: str) -> dict[str, str]:
    """These of its parameters. The administrator's others may hold secrets."""
    return {name: value for name, value in address.parameters.items() if name.lower() in names}
