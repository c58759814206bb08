"""Gives things names that the engine accepts, and keeps them apart."""

import itertools
import re
import string
from collections.abc import Collection, Iterable

from dialects.base import Storage

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def same(name: str) -> str:
    """Equal for names that are one name to SQLite."""
    return name.translate(_ASCII_LOWER)


def folded(name: str, storage: Storage) -> str:
    """Queries leave plain names unquoted, so these take the case that the engine folds to."""
    return storage.fold_name(name) if _PLAIN.fullmatch(name) else name


class Names:
    """One namespace: a table's columns, or a database's tables, views and indexes."""

    def __init__(self, storage: Storage, reserved: Collection[str] = ()) -> None:
        self._storage = storage
        self._taken = {self._key(folded(name, storage)) for name in reserved}
        self.given: dict[str, str] = {}
        """By `same` of the source's name."""

    def __getitem__(self, name: str) -> str:
        return self.given[same(name)]

    def add(self, names: Iterable[str]) -> dict[str, str]:
        """Returns those that had to change. A name that can stay has the first claim."""
        changed = []
        for name in names:
            wanted = folded(name, self._storage)
            if self._fitted(wanted) == wanted and self._take(wanted):
                self.given[same(name)] = wanted
            else:
                changed.append(name)
        for name in changed:
            self.given[same(name)] = self.fresh(name)
        return {name: self[name] for name in changed}

    def is_free(self, name: str) -> bool:
        return self._key(name) not in self._taken

    def fresh(self, name: str) -> str:
        endings = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        forms = (folded(self._fitted(name, ending), self._storage) for ending in endings)
        return next(filter(self._take, forms))

    def _fitted(self, name: str, ending: str = "") -> str:
        room = self._storage.longest_name - len(ending)
        name = re.sub(self._storage.unfit_in_names, "_", name) or "unnamed"
        if self._storage.names_in_bytes:
            name = name.encode()[:room].decode(errors="ignore")
        return re.sub(self._storage.unfit_in_names, "_", name[:room] + ending)

    def _key(self, name: str) -> str:
        return name.casefold() if self._storage.ignores_name_case else name

    def _take(self, name: str) -> bool:
        free = self.is_free(name)
        self._taken.add(self._key(name))
        return free
