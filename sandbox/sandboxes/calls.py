"""A sandbox's jobs. One that holds a copy has a worker to itself, which keeps the connection."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from dialects.base import Mode
from dialects.errors import ConnectionLost, NeedsPrivateCopy, SqlError
from dialects.results import EVERYTHING
from dialects.values import Row
from sandbox.copies.connection import Connection
from sandbox.copies.database import Database
from sandbox.copies.outcome import Error, ScriptFailed
from sandbox.grading.task import ExecuteRequest, PlanRequest, Request
from sandbox.workers.execution import (
    Execution,
    Plans,
    plan_statements,
    run_statements,
    status_of,
)

SESSION = ("temporary_objects", "settings")

_OWN_SQL_S = 60

_held: list[Connection] = []
_resumed: dict[Hashable, list[str]] = {}
"""What a file's session was resumed with, under the token that it has until it changes."""


@dataclass
class SandboxExecution(Execution):
    in_transaction: bool = False
    lost: list[str] = field(default_factory=list)
    """What a timeout or a lost connection cost: `transaction`, `temporary_objects`, `settings`."""


def try_reading(
    request: ExecuteRequest | PlanRequest, database: Database
) -> Execution | Plans | None:
    """None if the SQL needs a copy of the sandbox's own."""
    if not all(map(database.dialect.looks_harmless, database.statements(request.sql))):
        return None
    try:
        with database.reader(request.now) as connection:
            before = connection.change_token()
            answer = _answer(request, database, connection, finish=False)
            return answer if connection.change_token() == before else None
    except NeedsPrivateCopy:
        return None


def hold(request: Request, database: Database) -> Error | None:
    let_go(request, database)
    copy = database.keep()
    _held.append(copy.connection)
    try:
        copy.set_up()
    except ScriptFailed as failure:
        return failure.error
    return None


def let_go(request: Request, database: Database) -> None:
    _resumed.clear()
    if _held:
        if _held[0].copy.path:  # Its next session may come at once, and must not find it locked.
            _held[0].disconnect(wait=True)
        database.give_back(_held.pop())


def run(request: ExecuteRequest | PlanRequest, database: Database) -> Execution | Plans:
    [connection] = _held
    losses, was_open = connection.sessions_lost, _in_transaction(connection)
    answer = _answer(request, database, connection, finish=was_open)
    if answer.status == "timeout":  # PostgreSQL would refuse all else until this is done.
        was_open = was_open or _in_transaction(connection)
        try:
            connection.end_transaction(request.timeout_s, commit=False)
        except (SqlError, ConnectionLost):
            connection.disconnect()
    if isinstance(answer, SandboxExecution):
        disconnected = connection.sessions_lost > losses
        if was_open and (disconnected or answer.status == "timeout"):
            answer.lost.append("transaction")
        answer.lost += SESSION if disconnected else ()
        answer.in_transaction = _in_transaction(connection)
    return answer


def is_in_transaction(request: Request, database: Database) -> bool:
    return _in_transaction(_held[0])


def disconnect(request: Request, database: Database) -> None:
    _held[0].disconnect()


def step_aside(request: Request, database: Database) -> None:
    """Leave the copy to the caller's own drivers, until the next call."""
    _held[0].disconnect(wait=_held[0].copy.path is not None)


def session_state(request: Request, database: Database) -> list[str] | None:
    def ask(sql: str) -> list[Row]:
        return _held[0].run(sql, EVERYTHING, Mode.STATEMENT, _OWN_SQL_S).rows

    try:
        known = _resumed.get(_held[0].change_token()) if _resumed else None
        return database.dialect.session_state(ask) if known is None else known
    except SqlError:
        return None


def resume(request: Request, database: Database) -> bool:
    """Run what `session_state` gave, which comes as the set-up."""
    try:
        for sql in request.preprocess_sql:
            _held[0].run(sql, EVERYTHING, Mode.STATEMENT, _OWN_SQL_S)
        if _held[0].copy.path:
            _resumed[_held[0].change_token()] = list(request.preprocess_sql)
    except SqlError:
        return False
    return True


def _answer(
    request: ExecuteRequest | PlanRequest,
    database: Database,
    connection: Connection,
    *,
    finish: bool,
) -> Execution | Plans:
    copy, statements = database.resume(connection), database.statements(request.sql)
    answer: Execution | Plans
    if isinstance(request, ExecuteRequest):
        # Stopping a statement would undo the transaction around it.
        finish = finish or len(statements) > 1
        ran = run_statements(copy, statements, request.max_rows, finish_last=finish)
        answer = SandboxExecution(**vars(ran))
    else:
        try:
            answer = plan_statements(copy, statements, analyze=request.analyze)
        except ScriptFailed as failure:
            answer = Plans(status=status_of(failure.error), error=failure.error)
    answer.id, answer.warnings = request.id, database.notes.warnings
    return answer


def _in_transaction(connection: Connection) -> bool:
    try:
        return connection.in_transaction()
    except (SqlError, ConnectionLost):
        return False
