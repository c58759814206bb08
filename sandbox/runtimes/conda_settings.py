"""The user's own conda, mamba and pixi settings: mirrors, proxies and certificates."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rattler
import yaml
from rattler.exceptions import ConfigError

from dialects.errors import EngineUnavailable

CHANNEL = "conda-forge"

# From the weakest to the strongest, as in conda.
_FOLDERS = (
    *("/etc/conda", "/var/lib/conda", "$CONDA_ROOT", "$MAMBA_ROOT_PREFIX"),
    *("$XDG_CONFIG_HOME/conda", "~/.config/conda", "~/.conda", "~", "$CONDA_PREFIX"),
)
_FILES = (".condarc", "condarc", "condarc.d/*.y*ml", ".mambarc")
_KINDS: dict[str, Any] = {
    "channel_alias": str,
    "channels": list,
    "custom_channels": dict,
    "custom_multichannels": dict,
    "mirrored_channels": dict,
    "proxy_servers": dict,
    "ssl_verify": str | bool,
}


def read_conda_settings() -> tuple[str, rattler.Config]:
    """The channel's name or URL, and the settings for the network."""
    settings = _merged()
    try:
        config = rattler.Config.load_from_default_locations("pixi")
        for scheme, proxy in settings.get("proxy_servers", {}).items():
            if scheme in ("http", "https") and proxy:
                config.set(f"proxy-config.{scheme}", str(proxy))
        verify = os.path.expanduser(str(settings.get("ssl_verify", "")))  # noqa: PTH111 (text)
        if verify.lower() == "false":
            config.set("tls-no-verify", json.dumps(True))
        elif Path(verify).is_file():
            os.environ["SSL_CERT_FILE"] = verify  # rattler has no setting for it
    except ConfigError as error:
        raise EngineUnavailable(f"A setting of conda's or pixi's is wrong: {error}") from None
    return os.path.expandvars(_channel(settings)), config


def _channel(settings: dict[str, Any]) -> str:
    for key in ("custom_multichannels", "mirrored_channels"):
        if mirrors := settings.get(key, {}).get(CHANNEL):
            return str(mirrors[0] if isinstance(mirrors, list) else mirrors)
    listed = (str(each).rstrip("/") for each in settings.get("channels", ()))
    base = (
        settings.get("custom_channels", {}).get(CHANNEL)
        or next((each for each in listed if each.endswith(f"/{CHANNEL}")), None)
        or settings.get("channel_alias")
    )
    return f"{str(base).rstrip('/').removesuffix(f'/{CHANNEL}')}/{CHANNEL}" if base else CHANNEL


def _merged() -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in _files():
        for key, value in _read(path).items():
            if isinstance(value, dict):
                merged[key] = merged.get(key, {}) | value
            else:
                merged[key] = value + merged.get(key, []) if isinstance(value, list) else value
    for key in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            merged[key] = value
    return merged


def _files() -> Iterator[Path]:
    for name in _FOLDERS:
        if (folder := Path(os.path.expandvars(name)).expanduser()).is_absolute():
            for pattern in _FILES:
                yield from filter(Path.is_file, sorted(folder.glob(pattern)))
    named = (Path(os.environ.get(name, "")).expanduser() for name in ("CONDARC", "MAMBARC"))
    yield from filter(Path.is_file, named)


def _read(path: Path) -> dict[str, Any]:
    try:
        found = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        # Its own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise EngineUnavailable(f"{place}: conda's settings are not valid YAML.") from None
    if not isinstance(found, dict):
        raise EngineUnavailable(f"{path}: conda's settings must be names with values.")
    wanted = {key: found[key] for key in _KINDS if found.get(key) is not None}
    for key, value in wanted.items():
        if not isinstance(value, _KINDS[key]):
            raise EngineUnavailable(f"{path}: {key} does not have the form that conda gives it.")
    return wanted
