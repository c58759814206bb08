"""How to get an optional library."""

import shlex
import sys


def pip_command(*requirements: str) -> str:
    """A command that installs into this Python, whether or not its environment is activated."""
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
