"""What is known of each built template, kept beside its engine so that listing starts nothing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from dialects.base import Template

_FOLDER = "built"


@dataclass(frozen=True)
class BuildRecord:
    """Only a cache: without its record, a template is counted again."""

    dialect: str
    db_id: str
    digest: str
    key: str
    engine: str
    row_counts: dict[str, int | None]
    notes: list[str] = field(default_factory=list)

    @property
    def template(self) -> Template:
        return Template(self.dialect, self.db_id, self.digest, self.key)


class Records:
    """Those of one engine, whose folder nobody else writes to. Any thread may call it."""

    def __init__(self, engine_folder: Path) -> None:
        self._folder = engine_folder / _FOLDER
        self._templates: dict[str, set[Template]] = {}
        for record in filter(None, map(_read, self._folder.glob("*.json"))):
            self._templates.setdefault(record.db_id, set()).add(record.template)

    def get(self, template: Template) -> BuildRecord | None:
        is_known = template in self._templates.get(template.db_id, ())
        return _read(self._folder / f"{template.key}.json") if is_known else None

    def templates_of(self, db_id: str) -> list[Template]:
        return list(self._templates.get(db_id, ()))

    def put(self, record: BuildRecord) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / f"{record.key}.new"
        draft.write_text(json.dumps(asdict(record)))
        draft.replace(draft.with_suffix(".json"))
        self._templates.setdefault(record.db_id, set()).add(record.template)

    def remove(self, template: Template) -> None:
        self._templates.get(template.db_id, set()).discard(template)
        (self._folder / f"{template.key}.json").unlink(missing_ok=True)


def records_under(home: Path) -> Iterator[BuildRecord]:
    """Those of every engine, runtime and slot."""
    for pattern in (f"*/*/*/{_FOLDER}/*.json", f"*/*/*/kept/*/{_FOLDER}/*.json"):
        yield from filter(None, map(_read, (home / "engines").glob(pattern)))


def _read(path: Path) -> BuildRecord | None:
    with suppress(OSError, ValueError, TypeError):
        return BuildRecord(**json.loads(path.read_text()))
    return None
