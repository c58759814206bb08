"""Nothing that a task does reaches another task, another copy or the host."""

from collections.abc import Iterable
from contextlib import suppress

from dialects.base import Mode
from dialects.errors import NeedsPrivateCopy, NoRoom, SqlError
from dialects.probes import Capability, Change
from sandbox.conformance.check import Lacking, check, expect, given, refusal, require
from sandbox.conformance.rig import PARENTS, Borrowed, Rig

_DELETE = Change(("DELETE FROM digit",), "SELECT COUNT(*) FROM digit")
_DROP = Change(("DROP TABLE child",), "SELECT COUNT(*) FROM child")


@check()
def row_changes_do_not_last(rig: Rig) -> None:
    update = Change(("UPDATE parent SET score = 0",), "SELECT SUM(score) FROM parent")
    _none_lasts(rig, [_DELETE, update])


@check()
def schema_changes_do_not_last(rig: Rig) -> None:
    create = Change(("CREATE TABLE extra (n INTEGER)",), "SELECT COUNT(*) FROM extra")
    alter = Change((rig.probes.add_column,), "SELECT * FROM digit WHERE d = 7")
    _none_lasts(rig, [_DROP, create, alter])


@check(Capability.TEMPORARY_TABLES)
def temporary_tables_do_not_last(rig: Rig) -> None:
    _none_lasts(rig, [given(rig.probes.temporary_table, "temporary_table")])


@check(Capability.SETTINGS)
def settings_do_not_last(rig: Rig) -> None:
    _none_lasts(rig, given(rig.probes.settings, "settings"))


@check(Capability.SEQUENCES)
def sequences_do_not_move(rig: Rig) -> None:
    _none_lasts(rig, given(rig.probes.sequences, "sequences"))


@check()
def disguised_changes_do_not_last(rig: Rig) -> None:
    _none_lasts(rig, given(rig.probes.other_changes, "other_changes"))


@check(Capability.TRANSACTIONS)
def open_transaction_does_not_last(rig: Rig) -> None:
    _none_lasts(rig, [_DELETE._replace(statements=(*rig.probes.begin, *_DELETE.statements))])


@check()
def copy_of_unknown_use_comes_back_pristine(rig: Rig) -> None:
    with rig.private(report_usage=False) as connection:
        connection.send_all([*_DELETE.statements, *_DROP.statements])
    with rig.private() as connection:
        expect("the rows", (connection.count("digit"), connection.count("child")), (10, 2))


@check(Capability.READERS)
def reader_serves_reads_and_stays_reusable(rig: Rig) -> None:
    with rig.reader() as reader:
        for mode in (Mode.STATEMENT, Mode.ITEM):
            rows = reader.send("SELECT id, name, score FROM parent ORDER BY id", mode).rows
            expect("the rows", rows, PARENTS)
        with suppress(NeedsPrivateCopy):
            refusal("a missing column", reader.send, "SELECT nowhere FROM digit")
        require(reader.reusable(), "it was not reusable after reads")


@check(Capability.PRIVILEGES)
def host_files_are_out_of_reach(rig: Rig) -> None:
    with rig.private() as connection:
        for sql in given(rig.probes.host_files, "host_files"):
            error = refusal(sql, connection.send, sql)
            expect(f"the kind of `{sql}` ({error})", error.kind, "permission")


@check(Capability.PRIVILEGES)
def other_copies_are_out_of_reach(rig: Rig) -> None:
    try:
        with rig.private() as other, rig.private() as connection:
            for sql in given(rig.probes.trespasses(other.copy), "trespasses"):
                refusal(sql, connection.send, sql)
            connection.send_all(_DELETE.statements)
            expect("the other copy's rows", other.count("digit"), 10)
    except NoRoom:
        raise Lacking("this server lacks room for two copies at once") from None


def _none_lasts(rig: Rig, changes: Iterable[Change]) -> None:
    for change in changes:
        what = "`" + "; ".join(change.statements) + "`"
        # A question may itself move a sequence, so each answer comes from a copy of its own.
        with rig.private() as connection:
            pristine = _answer(connection, change)
        with rig.private() as connection:
            connection.send_all(change.statements)
            changed = _answer(connection, change)
        require(changed != pristine, f"{what} made no difference to `{change.question}`")
        with rig.private() as connection:
            expect(f"the next copy after {what}", _answer(connection, change), pristine)
        if Capability.READERS not in rig.probes.lacks and rig.engine.offers_reader(rig.template):
            _try_on_a_reader(rig, change, what, pristine, changed)


def _try_on_a_reader(
    rig: Rig, change: Change, what: str, pristine: object, changed: object
) -> None:
    with rig.reader() as reader:
        with suppress(NeedsPrivateCopy):
            reader.send_all(change.statements)
            expect(f"a reader's answer after {what}", _answer(reader, change), changed)
        if reader.reusable():
            with suppress(NeedsPrivateCopy):
                expect(f"a reused reader after {what}", _answer(reader, change), pristine)


def _answer(connection: Borrowed, change: Change) -> object:
    try:
        return connection.rows(change.question)
    except SqlError:
        return "an error"
