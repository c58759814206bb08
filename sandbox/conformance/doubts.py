"""What a maker's documentation leaves in doubt, so that a run on the real engine settles it."""

from contextlib import closing

from dialects.base import Mode
from dialects.probes import Capability
from sandbox.conformance.check import Lacking, check, expect, refusal
from sandbox.conformance.rig import ALL_ROWS, PATIENCE_S, Rig

_NO_DOUBT = "nothing of this kind is in doubt on this engine"
_DEADLINE_S = 2


@check()
def the_makers_own_scripts_load(rig: Rig) -> None:
    if not (script := rig.probes.doubts.script):
        raise Lacking(_NO_DOUBT)
    with rig.unbuilt_template() as template:
        with rig.engine.build(template) as loader:
            rig.load(loader, script.statements)
        with rig.copy(template=template) as copy, rig.connect(copy) as connection:
            expect(script.question, connection.rows(script.question), [(1,)])
            for table in connection.catalog().tables:  # It may list parts that cannot be read.
                connection.checksum(table)


@check(Capability.NATIVE_TYPES)
def loaded_cells_lose_nothing(rig: Rig) -> None:
    if not (cells := rig.probes.doubts.cells):
        raise Lacking(_NO_DOUBT)
    names = [f"c{number}" for number in range(len(cells))]
    columns = ", ".join(f"{name} {cell.type}" for name, cell in zip(names, cells, strict=True))
    with rig.unbuilt_template() as template:
        with rig.engine.build(template) as loader:
            loader.execute(f"CREATE TABLE cell ({columns})")
            loader.insert("cell", names, [tuple(cell.given for cell in cells)])
        with rig.copy(template=template) as copy, rig.connect(copy) as connection:
            [row] = connection.rows("SELECT * FROM cell")
    for cell, found in zip(cells, row, strict=True):
        expect(f"{cell.given} in a column of type {cell.type}", found, cell.stored)


@check(Capability.PLANS, Capability.TRANSACTIONS)
def a_plan_does_not_wait_for_its_own_transaction(rig: Rig) -> None:
    with rig.private() as connection:
        connection.send_all((*rig.probes.begin, rig.probes.add_column))
        connection.plan("SELECT e FROM digit", PATIENCE_S)
        expect("the new column", connection.rows("SELECT COUNT(e) FROM digit"), [(0,)])


@check()
def a_burst_of_logins_is_accepted(rig: Rig) -> None:
    if not (logins := rig.probes.doubts.logins):
        raise Lacking(_NO_DOUBT)
    with rig.copy() as copy:
        for _ in range(logins):
            with closing(rig.host.connect(copy)) as session:
                result = session.run("SELECT COUNT(*) FROM digit", ALL_ROWS, Mode.STATEMENT)
                expect("the rows", result.rows, [(10,)])


@check(Capability.CANCEL)
def a_timeout_needs_no_kill(rig: Rig) -> None:
    if not rig.probes.doubts.cancel_is_polled:
        raise Lacking(_NO_DOUBT)
    with rig.private() as connection:
        slow = rig.probes.slow
        error = refusal(slow, connection.run, slow, ALL_ROWS, Mode.STATEMENT, _DEADLINE_S)
        expect("the kind of error", error.kind, "timeout")
        expect("the next statement", connection.count("digit"), 10)
        expect("sessions lost", connection.sessions_lost, 0)
