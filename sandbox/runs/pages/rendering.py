"""The Jinja environment."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandbox import __version__

if TYPE_CHECKING:
    import jinja2

STATIC = Path(__file__).with_name("static")
_PARTS_A_WRITE = 500


@cache
def environment() -> "jinja2.Environment":
    import jinja2

    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.globals |= {"version": __version__, "asset": _asset}
    found.filters |= {
        "percent": "{:.2f}".format,
        "grouped": "{:,}".format,
        "words": lambda code: str(code).replace("_", " "),
        "pretty": lambda value: json.dumps(value, indent=2),
    }
    return found


def render(template: str, **context: Any) -> Iterator[str]:
    stream = environment().get_template(template).stream(context)
    stream.enable_buffering(_PARTS_A_WRITE)
    return iter(stream)


def _asset(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")
