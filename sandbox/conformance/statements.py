"""Running statements: results, modes, errors and values."""

from dialects.base import Mode
from dialects.errors import ErrorKind
from dialects.probes import Capability, cross_join
from dialects.results import Fetch
from sandbox.conformance.check import check, expect, given, refusal, require
from sandbox.conformance.rig import ALL_ROWS, PARENTS, PATIENCE_S, Rig

_ADD_DIGIT = "INSERT INTO digit VALUES (10)"
_DUPLICATE = "INSERT INTO parent VALUES (1, 'again', 0)"
_PORTABLE_ERRORS: dict[str, ErrorKind] = {
    "SELECT d FROM digit WHERE (d = ": "syntax",
    "SELECT * FROM nowhere": "undefined_object",
    "SELECT nowhere FROM digit": "undefined_object",
    _DUPLICATE: "constraint",
    "INSERT INTO parent VALUES (9, NULL, 0)": "constraint",
}


@check()
def query_gives_columns_and_rows(rig: Rig) -> None:
    with rig.private() as connection:
        result = connection.send("SELECT id, name, score FROM parent ORDER BY id")
        expect("the rows", result.rows, PARENTS)
        expect("the row count", (result.row_count, result.truncated), (3, False))
        columns = result.columns or ()
        expect("the names", [column.name.lower() for column in columns], ["id", "name", "score"])
        require(all(column.type for column in columns), "a column has no type")
        empty = connection.send("SELECT id, name FROM parent WHERE id < 0")
        expect("an empty result", (len(empty.columns or ()), empty.rows), (2, []))


@check()
def write_gives_no_result_set(rig: Rig) -> None:
    with rig.private() as connection:
        deleted = connection.send("DELETE FROM digit WHERE d < 4")
        expect("DELETE", (deleted.columns, deleted.rows, deleted.row_count), (None, [], 4))
        for sql in ("CREATE TABLE extra (n INTEGER)", "DROP TABLE extra"):
            expect(f"the columns of {sql}", connection.send(sql).columns, None)


@check()
def text_reaches_the_engine_untouched(rig: Rig) -> None:
    text = "x;y -- 100% %s :a ? $1 {b}"
    with rig.private() as connection:
        for mode in Mode:
            rows = connection.send(f"SELECT '{text}' FROM digit WHERE d = 0", mode).rows
            expect(f"as {mode.name}", rows, [(text,)])


@check()
def script_is_split_into_statements(rig: Rig) -> None:
    parts = ("INSERT INTO parent VALUES (4, 'a;b', 0)", "SELECT name /* ; */ FROM parent")
    script = "".join(sql + rig.probes.statement_end for sql in parts) + "-- the end;\n"
    with rig.private() as connection:
        results = [connection.send(sql) for sql in rig.dialect.split(script)]
    expect("the number of statements", len(results), 2)
    require(("a;b",) in results[1].rows, "the second statement did not see the first one's row")


@check(Capability.TRANSACTIONS)
def statement_commits_unless_a_transaction_began(rig: Rig) -> None:
    with rig.private() as connection:
        connection.send(_ADD_DIGIT)
        connection.end_transaction(PATIENCE_S, commit=False)
        expect("rows after a lone statement", connection.count("digit"), 11)
        connection.send_all([*rig.probes.begin, "DELETE FROM digit"])
        expect("rows inside the transaction", connection.count("digit"), 0)
        connection.send("ROLLBACK")
        expect("rows after ROLLBACK", connection.count("digit"), 11)


@check(Capability.TRANSACTIONS)
def item_is_committed_or_rolled_back(rig: Rig) -> None:
    with rig.private() as connection:
        connection.send(_ADD_DIGIT, Mode.ITEM)
        refusal("a duplicate key", connection.send, _DUPLICATE, Mode.ITEM)
        connection.end_transaction(PATIENCE_S, commit=False)
        counted = connection.send("SELECT COUNT(*) FROM digit", Mode.ITEM)
        expect("the rows", list(rig.dialect.benchmark_rows(counted)), [(11,)])


@check(Capability.TRANSACTIONS)
def cursor_leaves_its_transaction_open(rig: Rig) -> None:
    with rig.private() as connection:
        for commit, rows in ((False, 10), (True, 11)):
            connection.send(_ADD_DIGIT, Mode.CURSOR)
            connection.end_transaction(PATIENCE_S, commit=commit)
            connection.end_transaction(PATIENCE_S, commit=False)
            expect(f"rows after commit={commit}", connection.count("digit"), rows)


@check(Capability.PARAMETERS)
def cursor_takes_parameters(rig: Rig) -> None:
    sql = f"SELECT id FROM parent WHERE name = {rig.probes.placeholder}"
    with rig.private() as connection:
        for name, rows in (("bob", [(2,)]), ("' OR 'a' = 'a", [])):
            expect(name, connection.send(sql, Mode.CURSOR, parameters=(name,)).rows, rows)


@check()
def result_is_cut_only_past_its_limits(rig: Rig) -> None:
    sql = f"SELECT t0.d, 'some text' FROM {cross_join(3)}"
    with rig.private() as connection:
        for finish in (False, True):
            for limit in (0, 999, 1000):
                result = connection.send(sql, fetch=Fetch(limit, ALL_ROWS.max_bytes, finish))
                cut = len(result.rows), result.truncated
                expect(f"{limit} of 1000 rows", cut, (limit, limit < 1000))
        result = connection.send(sql, fetch=Fetch(1000, 500))
        require(result.truncated and len(result.rows) < 100, "the limit on bytes was ignored")


@check(Capability.STREAMING)
def endless_result_is_cut_early(rig: Rig) -> None:
    with rig.private() as connection:
        result = connection.send(rig.probes.endless, fetch=ALL_ROWS._replace(max_rows=3))
        expect("the cut", (len(result.rows), result.truncated), (3, True))
        expect("the next statement", connection.count("digit"), 10)


@check(Capability.ERROR_CODES)
def errors_have_kinds_and_spare_the_session(rig: Rig) -> None:
    with rig.private() as connection:
        for sql, kind in {**_PORTABLE_ERRORS, **rig.probes.errors}.items():
            error = refusal(sql, connection.send, sql)
            expect(f"the kind of `{sql}` ({error})", error.kind, kind)
            require(error.message and error.code, f"`{sql}` gave no message or no code")
            expect(f"rows after `{sql}`", connection.count("parent"), 3)
        expect("sessions lost", connection.sessions_lost, 0)


@check(Capability.NATIVE_TYPES)
def values_lose_nothing(rig: Rig) -> None:
    with rig.private() as connection:
        for expression, value in given(rig.probes.values, "values").items():
            [(cell,)] = connection.rows(f"SELECT {expression} FROM digit WHERE d = 0")
            both_nan = cell != cell and value != value
            require(
                type(cell) is type(value) and (both_nan or cell == value),
                f"{expression}: expected {value!r:.200}, got {cell!r:.200}",
            )
