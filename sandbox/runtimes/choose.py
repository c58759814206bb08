"""Picks the runtime for an engine."""

from importlib import import_module

from dialects.base import Dialect
from dialects.errors import EngineUnavailable
from sandbox.runtimes.base import RuntimeHost
from sandbox.settings import Settings

# Imported on demand: the Docker SDK is slow to load.
_HOSTS = {
    "embedded": "EmbeddedHost",
    "docker": "DockerHost",
    "local": "LocalHost",
    "external": "ExternalHost",
}


def choose(
    dialect: Dialect, settings: Settings, *, fetch: bool = False
) -> tuple[type[RuntimeHost], str]:
    """The first runtime that can run the engine, and what it would use."""
    dialect.check_driver()
    reasons = []
    for runtime in _candidates(dialect, settings):
        host: type[RuntimeHost] = getattr(
            import_module(f"sandbox.runtimes.{runtime}"), _HOSTS[runtime]
        )
        try:
            return host, host.check(dialect, settings, fetch=fetch)
        except EngineUnavailable as reason:
            reasons.append(str(reason))
    raise EngineUnavailable(" ".join([f"{dialect.title} is not available.", *reasons]))


def _candidates(dialect: Dialect, settings: Settings) -> tuple[str, ...]:
    if dialect.recipe is None:
        return ("embedded",)
    own = settings.engine(dialect.name)
    runtime = own.runtime or settings.runtime
    if runtime != "auto":
        return (runtime,)
    return ("external",) if own.dsn else ("docker", "local")
