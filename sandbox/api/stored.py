"""What the routes over the run store share."""

import json
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from sandbox.api.requests import parse_model, read_model, settings_of
from sandbox.files.records import InputFile
from sandbox.runs.service import RunService
from sandbox.runs.store import Store

M = TypeVar("M", bound=BaseModel)

LARGEST_NUMBER = 2**31 - 1
_FILES_A_FORM = 64


def service_of(request: Request) -> RunService:
    service: RunService = request.app.state.runs
    return service


async def _store(request: Request) -> Store:
    return await service_of(request).store()


Stored = Annotated[Store, Depends(_store)]
Offset = Annotated[int, Query(ge=0, le=LARGEST_NUMBER)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Files:
    """A request's files by field, whether they came as parts of a form or inside its JSON."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sources: dict[str, list[InputFile]] = {}

    def all(self, field: str) -> list[InputFile]:
        return self._sources.get(field, [])

    def one(self, field: str) -> InputFile | None:
        return next(iter(self.all(field)), None)

    def add(self, field: str, name: str) -> Path:
        path = self._folder / str(sum(map(len, self._sources.values())))
        self._sources.setdefault(field, []).append(InputFile(path, name))
        return path

    def add_json(self, field: str, name: str, content: Any) -> None:
        self.add(field, name).write_text(json.dumps(content))


@asynccontextmanager
async def read_with_files(
    request: Request, model: type[M], *fields: str
) -> AsyncIterator[tuple[M, Files]]:
    scratch = settings_of(request).home / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        files = Files(Path(folder))
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            body = await _read_form(request, model, files)
        else:
            body = await read_model(request, model)
            for field in fields:
                if isinstance(content := getattr(body, field), list | dict):
                    files.add_json(field, field, content)
        yield body, files


async def _read_form(request: Request, model: type[M], files: Files) -> M:
    texts = {}
    async with request.form(max_files=_FILES_A_FORM) as form:
        for field, part in form.multi_items():
            if not isinstance(part, UploadFile):
                texts[field] = part
            elif part.filename or part.size:
                name = PureWindowsPath(part.filename or field).name[:200]
                with files.add(field, name).open("wb") as file:
                    await run_in_threadpool(shutil.copyfileobj, part.file, file)
    return parse_model(model, {name: text for name, text in texts.items() if text})
