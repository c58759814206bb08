"""Every setting. Each is a `SQLSANDBOX_*` variable; docs/settings.md describes them."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from pydantic_settings import PydanticBaseSettingsSource as Source

import dialects

Runtime = Literal["auto", "docker", "local", "external"]
MIB = 2**20
VERSION_PATTERN = r"[0-9]+(\.[0-9]+)*"

_AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _separated_by(separator: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        if isinstance(value, str):
            return [part.strip() for part in value.split(separator) if part.strip()]
        return value

    return BeforeValidator(split)


def _version(text: str) -> str:
    if not re.fullmatch(VERSION_PATTERN, text):
        raise ValueError("give it in numbers, such as 16 or 8.4.0")
    return text


def _default_home() -> Path:
    # Engines run as another user, who cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/lib/sqlsandbox")
    return platformdirs.user_data_path("sqlsandbox")


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _default_copies(given: dict[str, Any]) -> int:
    """Each is a connection too, and our PostgreSQL takes 300."""
    return min(max(64, 8 * int(given.get("workers", 1))), 256)


class _FromEnvironment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True)

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type, *, init_settings: Source, env_settings: Source, **__: Source
    ) -> tuple[Source, ...]:
        """Each source takes milliseconds, even with no file to read."""
        return init_settings, env_settings


class EngineSettings(_FromEnvironment):
    """`SQLSANDBOX_<DIALECT>_*`, such as `SQLSANDBOX_POSTGRESQL_BIN`."""

    runtime: Runtime | None = None
    version: Annotated[str, AfterValidator(_version)] | None = None
    bin: _AbsolutePath | None = None
    image: str | None = None
    dsn: SecretStr | None = None
    exclusive: bool = False
    memory_mb: PositiveInt = 2048
    extensions: Annotated[tuple[str, ...], NoDecode, _separated_by(",")] = ("postgis",)
    accept_eula: bool = False


def _engines_from_environment() -> dict[str, EngineSettings]:
    def read(prefix: str) -> EngineSettings:
        if any(variable.upper().startswith(prefix) for variable in os.environ):
            return EngineSettings(_env_prefix=prefix)
        return EngineSettings.model_construct()

    return {name: read(f"SQLSANDBOX_{name.upper()}_") for name in dialects.NAMES}


class Settings(_FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="SQLSANDBOX_")

    home: _AbsolutePath = Field(default_factory=_default_home)
    data: Annotated[tuple[_AbsolutePath, ...], NoDecode, _separated_by(os.pathsep)] = ()
    runtime: Runtime = "auto"
    engines: dict[str, EngineSettings] = Field(default_factory=_engines_from_environment)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, _separated_by(",")] = ()

    log_format: Literal["text", "json"] = "text"
    ray: str | None = None
    store_url: SecretStr | None = None

    workers: PositiveInt = Field(default_factory=_cores)
    max_queue: PositiveInt = 10_000
    max_copies: int = Field(default_factory=_default_copies, ge=2)
    max_copies_bytes: PositiveInt | None = None
    max_sandboxes: PositiveInt = 1024
    max_held_sandboxes: PositiveInt = 16
    max_checkpoints: PositiveInt = 16
    cache_bytes: int = Field(64 * MIB, ge=0)
    shortcuts: bool = True

    max_sql_bytes: PositiveInt = MIB
    max_body_bytes: PositiveInt = 16 * MIB
    max_upload_bytes: PositiveInt = 8192 * MIB
    max_batch_items: PositiveInt = 1000
    max_result_rows: PositiveInt = 1_000_000
    max_result_bytes: PositiveInt = 256 * MIB
    max_copy_growth_bytes: PositiveInt = 2048 * MIB
    max_task_s: PositiveFloat = 300
    max_build_s: PositiveFloat = 4 * 3600
    max_copy_s: PositiveFloat = 600
    max_test_bytes: PositiveInt = 512 * MIB

    def engine(self, dialect: str) -> EngineSettings:
        return self.engines.get(dialect) or _engines_from_environment()[dialect]

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.host)

    def without_secrets(self) -> Self:
        engines = {name: own.model_copy(update={"dsn": None}) for name, own in self.engines.items()}
        return self.model_copy(update={"api_key": None, "store_url": None, "engines": engines})


def environment_has_secrets() -> bool:
    fields = {**Settings.model_fields, **EngineSettings.model_fields}
    secret = tuple(name for name in fields if SecretStr in get_args(fields[name].annotation))
    given = (name.lower() for name, value in os.environ.items() if value)
    return any(name.startswith("sqlsandbox_") and name.endswith(secret) for name in given)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
