"""What the commands print."""

import re
import shlex
import sys
from typing import TextIO

# Controls but for tab and newline, marks that reorder a line, and lone surrogates.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: object, file: TextIO | None = None) -> None:
    """Print a line, with what a terminal would obey written out as an escape."""
    shown = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
    print(shown, file=file)


def pip_command(requirement: str) -> str:
    """A command that installs into this Python, whether or not its environment is activated."""
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])
