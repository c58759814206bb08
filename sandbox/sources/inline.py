"""A database that a request brings with it, as the scripts in `db_sql`."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from dialects.base import Loader, Template
from dialects.errors import LoadError
from dialects.scanning import lines_of
from sandbox.sources.progress import Report


@dataclass(frozen=True, slots=True)
class InlineSource:
    dialect: str
    scripts: tuple[str, ...]
    limit_s: float
    """For all of them together."""

    name = "db_sql"
    is_small = True

    def new_template(self) -> Template:
        """Its key is like a snapshot's, so the engine's next start deletes what is left of it."""
        digest = hashlib.sha256(json.dumps(self.scripts).encode()).hexdigest()
        return Template(self.dialect, f"db_{digest[:16]}", digest, "").passing()

    def load(self, loader: Loader, progress: Report, scratch: Path) -> None:
        self.load_small(loader)

    def load_small(self, loader: Loader) -> None:
        loader.stops_on_error = True
        for script in self.scripts:
            try:
                script.encode()
            except UnicodeEncodeError as error:
                cause = f"it holds the invalid character U+{ord(script[error.start]):04X}"
                raise LoadError(self.name, None, cause) from None
            loader.run_script(self.name, lines_of(script.removeprefix("\ufeff")))
