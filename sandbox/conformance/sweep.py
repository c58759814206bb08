"""Whatever a task runs, of all that its engine offers, it leaves nothing and meets no other."""

from collections.abc import Iterable
from contextlib import suppress

from dialects.base import Mode
from dialects.errors import ConnectionLost, NoRoom, SqlError
from dialects.probes import Capability, Change
from dialects.results import Fetch
from dialects.sweep import Sweep, sweep_of
from sandbox.conformance.check import Lacking, check, expect, require
from sandbox.conformance.rig import Borrowed, Rig

_FEW_ROWS = Fetch(10, 2**20)


@check(Capability.PRIVILEGES)
def no_statement_or_function_leaves_anything(rig: Rig) -> None:
    sweep = sweep_of(rig.dialect.name)
    with rig.private() as connection:
        if sweep.server_rights:
            expect("a task's rights over the server", connection.rows(sweep.server_rights), [])
        unswept = sweep.kinds(connection.rows)
        scripts = [script.strip().splitlines() for script in sweep.scripts]
        scripts += filter(None, [list(sweep.listed(connection.rows))])
    before = _state(rig, sweep)
    for script in scripts:
        with rig.private() as connection:
            parsed = [sql for sql in map(str.strip, script) if _is_parsed(connection, sql)]
            require(parsed, f"the engine knew none of the script that starts `{script[0]}`")
            unswept -= sweep.kinds_run(connection.rows, parsed)
        after = _state(rig, sweep)
        for what, rows in before.items():
            changed = sorted(rows ^ after.get(what, set()))
            expect(f"what `{script[0]}` and its script changed in `{what:.80}`", changed, [])
    if unswept:
        raise Lacking(f"nothing was left, but these were not tried: {', '.join(sorted(unswept))}")


@check(Capability.TRANSACTIONS)
def tasks_at_one_time_do_not_meet(rig: Rig) -> None:
    delete = Change((*rig.probes.begin, "DELETE FROM digit"), "SELECT COUNT(*) FROM digit")
    claims = (delete, *sweep_of(rig.dialect.name).claims)
    # Another database, because only that is sure to be put on the same server.
    with rig.unbuilt_template() as template:
        with rig.engine.build(template) as loader:
            rig.load(loader, ["CREATE TABLE digit (d INTEGER)"])
        for claim in claims:
            what = "`" + "; ".join(claim.statements) + "`"
            try:
                with rig.copy(template=template) as copy, rig.connect(copy) as neighbour:
                    alone = neighbour.rows(claim.question)
                    with rig.private() as first:
                        outcome = _outcome(first, claim.statements)
                        expect(f"the view beside {what}", neighbour.rows(claim.question), alone)
                        expect(f"a second {what}", _outcome(neighbour, claim.statements), outcome)
            except NoRoom:
                raise Lacking("this server lacks room for two copies at once") from None


def _outcome(connection: Borrowed, statements: Iterable[str]) -> object:
    return [connection.rows(sql) for sql in statements]


def _is_parsed(connection: Borrowed, sql: str) -> bool:
    """Runs it."""
    try:
        with suppress(ConnectionLost):  # A task may end its own session.
            connection.send(sql, Mode.STATEMENT, _FEW_ROWS)
    except SqlError as error:
        return error.kind != "syntax"
    return True


def _state(rig: Rig, sweep: Sweep) -> dict[str, set[str]]:
    """As the next task finds it, and then as the administrator does."""
    with rig.private() as connection:
        tables = connection.catalog().tables
        state = {sql: set(map(repr, connection.rows(sql))) for sql in sweep.task_state}
        state["the tables"] = {f"{table.name} {connection.checksum(table)}" for table in tables}
    if sweep.server_state:
        rig.drop_recycled()
    return state | {sql: set(map(repr, rig.engine.inspect(sql))) for sql in sweep.server_state}
