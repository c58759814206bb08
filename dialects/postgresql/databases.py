"""Which of a dump's databases the template is, and the settings that the dump gave it."""

import re
from collections import defaultdict

from dialects.errors import several_databases

NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'

# These change what a query means. The rest tune a server, or are fixed so that verdicts hold.
_KEPT_SETTINGS = re.compile(
    r"search_path|timezone(_abbreviations)?|datestyle|default_text_search_config|lc_(monetary"
    r"|numeric|time)|transform_null_equals|array_nulls|xmlbinary|xmloption|bytea_output|\w+\.[\w.]+",
    re.A,
)
_UNNAMED = ""


def plain(name: str) -> str:
    return name[1:-1].replace('""', '"') if name[0] == '"' else name.lower()


def is_kept(setting: str) -> bool:
    return bool(_KEPT_SETTINGS.fullmatch(setting))


class Databases:
    """The draft holds the first that has tables, until the one that `db_id` names comes."""

    def __init__(self, db_id: str) -> None:
        self.created: set[str] = set()
        self.settings: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._db_id = db_id
        self._held = self._current = _UNNAMED
        self._passed_over: dict[str, None] = {}

    @property
    def elsewhere(self) -> bool:
        return self._current != self._held

    def connect(self, name: str, *, has_tables: bool) -> bool:
        """Whether the draft must be emptied, because it now stands for another database."""
        self._current = name or self._current
        if not self.elsewhere or self._is_wanted(self._held):
            return False
        wanted = self._is_wanted(name)
        # A script starts in the database that it later connects to, unless it creates that one.
        same = self._held == _UNNAMED and (wanted or name not in self.created)
        if same or wanted or not has_tables:
            self._held = name
            return not same
        return False

    def drop(self, name: str) -> bool:
        """Whether the draft must be emptied. No session can drop the database that it is in."""
        if name != self._current:
            self.settings.pop(name, None)
            self._passed_over.pop(name, None)
        return self.elsewhere and name == self._held

    def pass_over_table(self) -> None:
        self._passed_over[self._current] = None

    def check(self, file: str) -> None:
        if self._passed_over and not self._is_wanted(self._held):
            names = dict.fromkeys([self._held or "one with no name", *self._passed_over])
            raise several_databases(file, self._db_id, list(names))

    def own_settings(self) -> dict[str, str]:
        """A script that never connects may call its database by any name."""
        if self._held != _UNNAMED:
            return self.settings[self._held]
        names = [name for name in self.settings if self._is_wanted(name)] or list(self.settings)
        return self.settings[names[0]] if len(names) == 1 else {}

    def _is_wanted(self, name: str) -> bool:
        return name.lower() == self._db_id.lower()
