"""A server that the user runs, reached through a DSN."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from dialects.host import Address, Recipe
from sandbox.runtimes.base import RuntimeHost
from sandbox.settings import Settings


class ExternalHost(RuntimeHost):
    runtime = "external"
    starts_servers = False

    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        self._address = _address(dialect, settings)
        super().__init__(dialect, settings)
        self.exclusive = self.engine_settings.exclusive

    @classmethod
    def check(cls, dialect: Dialect, settings: Settings, *, fetch: bool = False) -> str:
        return f"the server at {_place(_address(dialect, settings))}"

    def server(self, recipe: Recipe, name: str = "main", *, keep: bool = True) -> "ExternalServer":
        server = ExternalServer(self._address, recipe)
        server.restart()
        return server


@dataclass(frozen=True, slots=True)
class ExternalServer:
    address: Address
    recipe: Recipe
    tools: None = None

    def alive(self) -> bool:
        return True

    def restart(self) -> None:
        """It is not ours to restart, so only see that a login works."""
        try:
            self.recipe.probe(self.address)
        except Exception as error:
            cause = " ".join(str(error).split())
            if self.address.password:
                cause = cause.replace(self.address.password, "***")
            raise EngineUnavailable(
                f"Cannot log in to the server at {_place(self.address)}: {cause}"
            ) from None

    def stop(self) -> None:
        """It is not ours to stop."""


def _address(dialect: Dialect, settings: Settings) -> Address:
    setting = f"SQLSANDBOX_{dialect.name.upper()}_DSN"
    form = f"{dialect.name}://user:password@host:port/database"
    dsn = settings.engine(dialect.name).dsn
    if dsn is None:
        raise EngineUnavailable(f"The external runtime needs {setting}, such as {form}.")
    try:
        return _parse(dsn.get_secret_value())
    except ValueError:  # its text may quote the password
        raise EngineUnavailable(
            f"{setting} must look like {form}, or end in ?socket=/path/to/file in place of a"
            " host, with any of @ / ? # % in the password percent-encoded."
        ) from None


def _parse(dsn: str) -> Address:
    url = urlsplit(dsn.strip())
    parameters = dict(parse_qsl(url.query))
    socket = parameters.pop("socket", None)
    password = parameters.pop("password", unquote(url.password or ""))
    if not (url.scheme and url.username and (url.hostname or socket)):
        raise ValueError("a part is missing")
    if url.fragment or "@" in url.path or any("@" in name for name in parameters):
        raise ValueError("the password is not percent-encoded")
    return Address(
        user=unquote(url.username),
        password=password,
        host=None if socket else url.hostname,
        port=url.port,
        socket=socket,
        database=unquote(url.path.removeprefix("/")) or None,
        parameters=parameters,
    )


def _place(address: Address) -> str:
    return address.socket or f"{address.host}{f':{address.port}' if address.port else ''}"
