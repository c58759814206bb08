"""The databases that tasks get copies of."""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from starlette.datastructures import UploadFile
from starlette.types import Message

from sandbox.api.replies import reply
from sandbox.api.requests import grader_of, settings_of, while_connected
from sandbox.grading.task import DialectName
from sandbox.pool.listing import TemplateInfo, list_templates
from sandbox.sources import InvalidUpload
from sandbox.workers.execution import Schema, SchemaRequest, read_schema

router = APIRouter(prefix="/v1/templates", tags=["Templates"])

_ONE = "/{dialect}/{db_id}"
_FILE = {"schema": {"type": "string", "format": "binary"}}


@dataclass
class TemplateSchema(Schema):
    notes: list[str]
    """How it differs from its source."""


class Templates(BaseModel):
    templates: list[TemplateInfo]


@router.get("", response_model=Templates)
async def list_all(request: Request) -> Response:
    """The databases under the data folders, and the uploaded ones."""
    sources, settings = grader_of(request).pool.sources, settings_of(request)
    return reply({"templates": await asyncio.to_thread(list_templates, sources, settings)})


@router.get(_ONE, response_model=TemplateInfo)
async def get(request: Request, dialect: DialectName, db_id: str) -> Response:
    """One template with its row counts. It is built first if need be."""
    pool = grader_of(request).pool
    info = await pool.describe(await while_connected(request, pool.template(dialect, db_id)))
    info.db_id = db_id
    return reply(info)


@router.put(
    _ONE,
    response_model=TemplateInfo,
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}
    },
)
async def upload(
    request: Request,
    dialect: DialectName,
    db_id: str,
    filename: Annotated[str | None, Query(description="Needed only for a lone CSV file.")] = None,
) -> Response:
    """Add or replace a template from the body: a dump, a database file, or an archive.

    Tasks that are running finish on the earlier one, which also stays if the load fails.
    """
    scratch = settings_of(request).home / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    pool = grader_of(request).pool
    with tempfile.NamedTemporaryFile(dir=scratch) as file:
        filename = await _receive(request, file, filename)
        uploading = pool.upload(dialect, db_id, filename, Path(file.name))
        return reply(await pool.describe(await while_connected(request, uploading)))


async def _receive(request: Request, file: IO[bytes], filename: str | None) -> str | None:
    """Returns the file's name, which a form may give."""
    limit_s = settings_of(request).max_task_s

    async def receive_in_time() -> Message:
        try:
            async with asyncio.timeout(limit_s):
                return await request.receive()
        except TimeoutError:
            raise InvalidUpload(f"No more of the upload has come for {limit_s:g} s.") from None

    body = Request(request.scope, receive_in_time)
    if body.headers.get("content-type", "").startswith("multipart/form-data"):
        async with body.form(max_files=1) as form:
            part = next((v for v in form.values() if isinstance(v, UploadFile)), None)
            if part is None:
                raise InvalidUpload("The form holds no file.")
            filename = filename or part.filename
            while chunk := await part.read(2**20):
                file.write(chunk)
    else:
        async for chunk in body.stream():
            file.write(chunk)
    file.flush()
    return filename


@router.delete(_ONE, status_code=204)
async def delete(request: Request, dialect: DialectName, db_id: str) -> Response:
    """Delete an upload. A database under a data folder only loses its built template."""
    await grader_of(request).pool.remove(dialect, db_id)
    return Response(status_code=204)


@router.get(f"{_ONE}/schema", response_model=TemplateSchema)
async def schema(
    request: Request,
    dialect: DialectName,
    db_id: str,
    sample_rows: Annotated[int, Query(ge=0, le=100)] = 3,
) -> Response:
    """Tables with their DDL, keys, sample rows and column descriptions."""
    grader = grader_of(request)
    asked = SchemaRequest.parse({"dialect": dialect, "db_id": db_id, "sample_rows": sample_rows})
    found = await while_connected(request, grader.submit(read_schema, asked))
    info = await grader.pool.describe(await grader.pool.template(dialect, db_id))
    source = await asyncio.to_thread(grader.pool.sources.find, dialect, db_id)
    descriptions = await asyncio.to_thread(source.descriptions)
    for table in found.tables:
        table.row_count = (info.row_counts or {}).get(table.name)
        for column in table.columns:
            column.description = descriptions.get(table.name.lower(), {}).get(column.name.lower())
    return reply(TemplateSchema(**vars(found), notes=info.notes or []))
