"""A source's scripts, and the files that they include. They can include nothing else."""

import codecs
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from dialects.errors import LoadError
from dialects.scanning import lines_of
from dialects.scripts import Script
from sandbox.sources.formats import Format, head_of
from sandbox.sources.parts import Part
from sandbox.sources.text import encoding_of, read_blocks


class Scripts:
    def __init__(self, db_id: str, parts: Sequence[Part], command: re.Pattern[str] | None) -> None:
        self._db_id = db_id
        self._parts = {part.name: part for part in parts}
        self._command = command
        self._named: dict[Part, list[str]] = {}

    def outermost(self) -> list[Part]:
        """The parts to load, which bring in the rest.

        A script that has the database's name and includes others is the whole installer: beside it
        lie its variants and its tests.
        """
        parts = list(self._parts.values())
        if len(parts) == 1:
            return parts
        namesakes = [part for part in parts if part.stem.lower() == self._db_id.lower()]
        for part in sorted(namesakes, key=lambda part: part.name.count("/"))[:1]:
            if self.included_by(part) and not self._is_included(part):
                return [part]
        inner = {other for part in parts for other in self.included_by(part)}
        outer = [part for part in parts if part not in inner] or parts[:1]
        uses = Counter(other for part in outer for other in self.included_by(part))
        for shared in (other for other in uses if uses[other] > 1):
            rivals = ", ".join(part.name for part in outer if shared in self.included_by(part))
            cause = f"several scripts include it ({rivals:.500})"
            raise LoadError(shared.name, None, f"{cause}; name the one to run {self._db_id}.sql")
        return outer

    def included_by(self, outer: Part) -> list[Part]:
        """At any depth."""
        found = [outer]
        for part in found:
            others = (self._find(name, part, outer) for name in self._names_in(part))
            found += [other for other in dict.fromkeys(others) if other and other not in found]
        return found[1:]

    def open(
        self,
        part: Part,
        advance: Callable[[int], None] | None = None,
        *,
        without: Collection[int] = (),
        only: Collection[int] = (),
        outer: Part | None = None,
    ) -> Script:
        """Blank lines stand in for those that are left out, so that errors name the right line."""

        def beside(name: str) -> Script | None:
            other = self._find(name, part, outer or part)
            return self.open(other, advance, outer=outer or part) if other else None

        blocks = read_blocks(part.name, part.path, advance, script=True)
        if without or only:
            lines = enumerate((line for block in blocks for line in lines_of(block)), 1)
            blocks = ("\n" if n in without or (only and n not in only) else t for n, t in lines)
        head = head_of(part.path)
        marked = head.startswith(codecs.BOM_UTF8) or encoding_of(head) != "utf-8-sig"
        return Script(part.name, blocks, beside, is_decoded=marked)

    def _is_included(self, part: Part) -> bool:
        return any(part in self.included_by(other) for other in self._parts.values())

    def _names_in(self, part: Part) -> list[str]:
        if self._command is None or part.format is not Format.SCRIPT:
            return []
        if part not in self._named:
            blocks = read_blocks(part.name, part.path, script=True)
            commands = (found for block in blocks for found in self._command.finditer(block))
            self._named[part] = list(dict.fromkeys(found["file"] for found in commands))
        return self._named[part]

    def _find(self, name: str, part: Part, outer: Part) -> Part | None:
        """From the file that names it, or from where its client may have been started."""
        name = name.strip("'\"").replace("\\", "/")
        starts = [posixpath.dirname(part.name), posixpath.dirname(outer.name)]
        starts.append(outer.name.partition("/")[0])
        paths = (posixpath.normpath(posixpath.join(start, name)) for start in starts)
        names = (each for path in paths for each in (path, path.removesuffix(".gz")))
        return next((self._parts[each] for each in names if each in self._parts), None)
