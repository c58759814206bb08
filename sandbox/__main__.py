"""Where the `sqlsandbox` command begins. Most of a short run is spent on imports."""

import gc
import os
import signal
import sys

_GRADING_COMMANDS = ("demo", "eval", "validate")
_OBJECTS_A_COLLECTION = 50_000


def main() -> None:
    try:
        _load_and_run()
    except KeyboardInterrupt:  # during the imports
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # The collections at exit would walk every module, for nothing.


def _load_and_run() -> None:
    gc.disable()  # What the imports make is kept.
    # To find its plugins, pydantic would read every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if sys.argv[2:3] != ["--help"] and any(each in _GRADING_COMMANDS for each in sys.argv[1:2]):
        from sandbox.workers.spawning import start_ahead

        start_ahead()
    from sandbox.cli.main import main as run_command

    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    gc.enable()
    run_command()


if __name__ == "__main__":
    main()
