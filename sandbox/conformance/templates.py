"""Building, publishing and removing templates."""

from collections.abc import Sequence

from dialects.base import Template
from dialects.errors import LoadError
from dialects.probes import Capability
from sandbox.conformance.check import Failed, check, expect, given, require
from sandbox.conformance.rig import SCRIPT, Rig

_TABLE = "CREATE TABLE note (id INTEGER, body VARCHAR(40))"


@check()
def template_is_published_only_when_whole(rig: Rig) -> None:
    require(rig.engine.version and rig.engine.method, "the engine gives no version or method")
    with rig.unbuilt_template() as template:
        with rig.engine.build(template) as loader:
            rig.load(loader, [_TABLE, "INSERT INTO note VALUES (1, 'a;b')"])
            require(not rig.engine.has(template), "it was visible while it was being built")
        require(rig.engine.has(template), "it was not published")
        with rig.copy(template=template) as copy, rig.connect(copy) as connection:
            expect("its rows", connection.rows("SELECT id, body FROM note"), [(1, "a;b")])
        rig.engine.remove(template)
        require(not rig.engine.has(template), "it was still there after its removal")


@check()
def failed_load_names_its_line_and_leaves_no_trace(rig: Rig) -> None:
    with rig.unbuilt_template() as template:
        error = _failed_load(rig, template, [_TABLE, "INSERT INTO nowhere VALUES (1)"])
        line = 1 + rig.probes.statement_end.count("\n")
        expect("the place of the error", (error.file, error.line), (SCRIPT, line))
        require(error.cause, "the error has no cause")
        with rig.engine.build(template) as loader:
            rig.load(loader, [_TABLE])  # which fails if the first try's table is still there


@check(Capability.PRIVILEGES)
def script_cannot_use_host_files(rig: Rig) -> None:
    attempt = given(rig.probes.host_files, "host_files")[0]
    with rig.unbuilt_template() as template:
        _failed_load(rig, template, ["CREATE TABLE digit (d INTEGER)", attempt])


@check()
def rows_are_inserted_as_they_are(rig: Rig) -> None:
    texts = ["it's", 'a "b"', "tab\tand\nline", "back\\slash \\N", "100% ? :a", "NULL", None]
    rows = [(n, texts[n % len(texts)]) for n in range(300)]
    with rig.unbuilt_template() as template:
        table, *columns = map(rig.dialect.quote, ("note", "id", "body"))
        with rig.engine.build(template) as loader:
            loader.execute(f"CREATE TABLE {table} ({columns[0]} INTEGER, {columns[1]} VARCHAR(40))")
            loader.insert(table, columns, iter(rows))
            counted = loader.execute(f"SELECT COUNT(*) FROM {table}")
            expect("the loader's count", counted.rows, [(len(rows),)])
        with rig.copy(template=template) as copy, rig.connect(copy) as connection:
            expect("the rows", connection.rows(f"SELECT * FROM {table} ORDER BY 1"), rows)


def _failed_load(rig: Rig, template: Template, statements: Sequence[str]) -> LoadError:
    try:
        with rig.engine.build(template) as loader:
            rig.load(loader, statements)
    except LoadError as error:
        require(not rig.engine.has(template), "a failed load was published")
        return error
    raise Failed(f"a script with `{statements[-1]}` loaded")
