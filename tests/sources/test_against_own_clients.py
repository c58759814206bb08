"""Each dump is loaded by its engine's own client and by us, and the two databases must agree."""

import io
import shutil
import tarfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from tests.support.own_clients import own_client
from tests.support.service import Shop

pytestmark = pytest.mark.slow

DUMPS = Path(__file__).with_name("dumps")
OURS = "n.nspname !~ '^(pg_|information_schema)'"
IN_OURS = f"JOIN pg_namespace n ON n.oid = c.relnamespace AND {OURS}"
CATALOG = {
    "sqlite": ["SELECT type, name, tbl_name, sql FROM sqlite_master"],
    "postgresql": [
        f"SELECT nspname::text FROM pg_namespace n WHERE {OURS}",
        f"""SELECT c.oid::regclass::text, relkind::text, relrowsecurity::text, attname::text,
            format_type(atttypid, atttypmod), attnotnull::text, pg_get_expr(adbin, adrelid)
            FROM pg_class c {IN_OURS} JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
            LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)""",
        f"""SELECT pg_get_constraintdef(c.oid) FROM pg_constraint c
            JOIN pg_namespace n ON n.oid = connamespace AND {OURS}
            UNION ALL SELECT pg_get_indexdef(c.oid) FROM pg_class c {IN_OURS} WHERE relkind = 'i'
            UNION ALL SELECT pg_get_viewdef(c.oid) FROM pg_class c {IN_OURS} WHERE relkind IN ('v', 'm')
            UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
            UNION ALL SELECT proname || prosrc FROM pg_proc
            JOIN pg_namespace n ON n.oid = pronamespace AND {OURS}""",
        "SELECT policyname::text, roles::text, cmd, qual FROM pg_policies",
        f"SELECT c.relname::text FROM pg_class c {IN_OURS} WHERE relacl::text LIKE '%clerk=r/%'",
        "SELECT sequencename::text, last_value::text FROM pg_sequences",
        "SELECT oid::text, lo_get(oid)::text FROM pg_largeobject_metadata",
        """SELECT '2024-01-02 00:00Z'::timestamptz::text,
            '01/02/2024'::date::text, current_schemas(false)::text, current_setting('app.branch', true)""",
    ],
    "mysql": [
        "SELECT @@collation_database",
        *(
            f"SELECT CAST(JSON_ARRAY({columns}) AS CHAR) FROM information_schema.{view}"
            f" WHERE {schema}_schema = DATABASE()"
            for view, schema, columns in [
                ("tables", "table", "table_name, table_type, engine, table_collation"),
                (
                    "columns",
                    "table",
                    "table_name, column_name, CAST(column_type AS CHAR), is_nullable",
                ),
                ("columns", "table", "CAST(column_default AS CHAR), collation_name, extra"),
                ("columns", "table", "CAST(column_comment AS CHAR)"),
                ("statistics", "table", "table_name, index_name, column_name, non_unique"),
                ("referential_constraints", "constraint", "constraint_name, delete_rule"),
                ("routines", "routine", "routine_name, routine_type, sql_mode"),
                ("triggers", "trigger", "trigger_name, event_object_table, action_order"),
            ]
        ),
    ],
}
COLUMNS = {
    "sqlite": """SELECT '"' || t.name || '"', 'quote("' || c.name || '")' FROM sqlite_master t,
        pragma_table_info(t.name) c WHERE t.type IN ('table', 'view')""",
    "postgresql": f"""SELECT c.oid::regclass::text, quote_ident(attname) || '::text'
        FROM pg_class c {IN_OURS} JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
        WHERE relkind IN ('r', 'v', 'm')""",
    "mysql": """SELECT table_name, CONCAT('HEX(CONCAT(`', column_name, '`))')
        FROM information_schema.columns WHERE table_schema = DATABASE()""",
}


@pytest.fixture(scope="module")
def clients():
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(own_client(name)))


@pytest.fixture
def client(clients, dialect):
    if dialect == "sqlite" and not shutil.which("sqlite3"):
        pytest.skip("the sqlite3 shell is not installed")
    return clients(dialect)


@pytest.fixture
def agree(service, dialect, client):
    """Uploads a file or a folder, and compares the result with a database of the client's."""

    def agree(db_id, source, database, *more):
        path = f"/v1/templates/{dialect}/{db_id}"
        response = service.http.put(path, content=packed(source))
        assert response.is_success, response.text
        try:
            ours = contents(dialect, Shop(service, dialect, db_id).rows, more)
        finally:
            service.http.delete(path)
        assert ours == contents(dialect, lambda sql: client.rows(database, sql), more)

    return agree


def packed(source):
    if source.is_file():
        return source.read_bytes()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.add(source, "as-shipped")
    return content.getvalue()


def contents(dialect, rows, more):
    tables = {}
    for table, column in sorted(map(tuple, rows(COLUMNS[dialect]))):
        tables.setdefault(table, []).append(column)
    reads = [f"SELECT {', '.join(columns)} FROM {table}" for table, columns in tables.items()]
    found = {
        sql: sorted(map(list, rows(sql)), key=str) for sql in [*CATALOG[dialect], *reads, *more]
    }
    assert any(found[sql] for sql in reads)
    return found


@pytest.mark.dialects("mysql")
@pytest.mark.parametrize(
    ("db_id", "script", "database", "more"),
    [
        ("staff", "staff/staff.sql", "staff", []),
        ("renamed", "renamed.sql", "dog", ["SELECT answer()"]),
        ("second", "second.sql", "second", []),
    ],
)
def test_mysql_scripts(client, agree, db_id, script, database, more):
    script = DUMPS / "mysql" / script
    client.load("start", script)
    agree(db_id, script.parent if script.parent.name == db_id else script, database, *more)


@pytest.mark.dialects("mysql")
def test_what_mysqldump_writes(client, agree, tmp_path):
    bodies = "SELECT routine_definition, answer() FROM information_schema.routines"
    bodies += " WHERE routine_schema = DATABASE()"
    client.load("atlas", DUMPS / "mysql/atlas.sql")
    agree("atlas", DUMPS / "mysql/atlas.sql", "atlas", bodies)
    for options in (["--all-databases"], ["--databases", "--skip-extended-insert", "atlas"]):
        (tmp_path / "d.sql").write_bytes(client.run("mysqldump", "--routines", *options))
        agree("atlas", tmp_path / "d.sql", "atlas", bodies)


@pytest.mark.dialects("postgresql")
@pytest.mark.parametrize("script", ["later.sql", "encoded.sql", "parts/install.sql"])
def test_psql_scripts(client, agree, script):
    db_id, script = Path(script).parts[0].removesuffix(".sql"), DUMPS / "postgresql" / script
    client.load(db_id, script)
    agree(db_id, script.parent if script.parent.name == db_id else script, db_id)


@pytest.mark.dialects("postgresql")
def test_what_pg_dump_writes(client, agree, tmp_path):
    client.load("rental", DUMPS / "postgresql/rental.sql")
    agree("rental", DUMPS / "postgresql/rental.sql", "rental")
    forms = ["-Fc", "-Ft", "-Fd", "--create --clean --encoding=LATIN1", "--create --inserts"]
    for number, form in enumerate(forms):
        client.run("pg_dump", *form.split(), "-f", tmp_path / str(number), "rental")
        agree("other_name", tmp_path / str(number), "rental")
    client.run("pg_dumpall", "-f", tmp_path / "all")
    agree("rental", tmp_path / "all", "rental")
    # Without --create a script does not hold the database's settings.
    client.run("pg_dump", "--clean", "--disable-triggers", "-f", tmp_path / "clean", "rental")
    client.renew("cleaned")
    client.run("psql", "-Xq", "cleaned", script=tmp_path / "clean")
    agree("cleaned", tmp_path / "clean", "cleaned")


@pytest.mark.dialects("sqlite")
def test_sqlite_scripts_and_what_its_shell_writes(client, agree, tmp_path):
    client.load("parts", DUMPS / "sqlite/parts/install.sql")
    agree("parts", DUMPS / "sqlite/parts", "parts")
    search = "SELECT body FROM words WHERE words MATCH 'some'"
    client.load("notes", DUMPS / "sqlite/notes.sql")
    agree("notes", DUMPS / "sqlite/notes.sql", "notes", search)
    dump = tmp_path / "d.sql"
    dump.write_bytes(client.run("sqlite3", client.folder / "notes", ".dump"))
    client.load("again", dump)
    agree("notes", dump, "again", search)
    # The shell would lose a carriage return before a bare line feed. We give what was dumped.
    dump.write_bytes(client.run("sqlite3", client.folder / "notes", ".dump --newlines"))
    agree("notes", dump, "notes", search)
