import gzip
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from itertools import count

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from sandbox.sources import SourceIndex
from tests.support.service import Service, Shop, wait_until

SCRIPT = "CREATE TABLE t (word VARCHAR(9));\n\nINSERT INTO t VALUES ('é;');\n"
NUMBERS = count()


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name.replace("__", "."), text)
    return content.getvalue()


@pytest.fixture
def upload(service, dialect):
    db_id = f"up{next(NUMBERS)}"
    path = f"/v1/templates/{dialect}/{db_id}"

    def upload(content, expect=200, **query):
        response = service.http.put(path, content=content, params=query)
        assert response.status_code == expect, response.text
        return response.json()

    upload.shop, upload.path = Shop(service, dialect, db_id), path
    yield upload
    service.http.delete(path)


def test_a_script_as_people_save_it(upload):
    forms = [
        SCRIPT.encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(SCRIPT.encode()),
        zipped(dump__sql=SCRIPT),
    ]
    for content in forms:
        assert upload(content)["row_counts"] == {"t": 1}
        assert upload.shop.rows("SELECT word FROM t") == [["é;"]]


@pytest.mark.dialects("sqlite", "postgresql")
@pytest.mark.parametrize(
    ("script", "left", "note"),
    [
        ("DELETE FROM t WHERE n = 2;", 2, "was run after the other files"),
        ("DELETE FROM t;", 3, "was not run"),
        ("DELETE FROM t WHERE n > 0; DELETE FROM u WHERE n > 0;", 3, "was not run"),
        ("DELETE FROM t WHERE n = 2; DROP TABLE u;", 3, "was not run"),
    ],
)
def test_a_script_that_deletes_runs_unless_it_undoes_the_rest(upload, script, left, note):
    schema = "CREATE TABLE t (n INTEGER); CREATE TABLE u (n INTEGER);"
    rows = (
        "INSERT INTO t VALUES (1), (2), (3);\nINSERT INTO u VALUES (1);\nCREATE VIEW v AS SELECT 1;"
    )
    built = upload(zipped(schema__sql=schema, rows__sql=rows, delete_old__sql=script))
    assert built["row_counts"] == {"t": left, "u": 1}
    [said] = built["notes"]
    assert f"delete_old.sql {note}" in said


@pytest.mark.dialects("sqlite")
@pytest.mark.parametrize("name", ["teardown__sql", "uninstall__sql", "delete_all__sql"])
def test_a_teardown_is_not_run_though_it_has_a_condition(upload, name):
    built = upload(zipped(dump__sql=SCRIPT, **{name: "DELETE FROM t WHERE 1 = 1;"}))
    assert built["row_counts"] == {"t": 1}


def test_a_bad_upload_names_its_fault_and_changes_nothing(upload):
    upload(SCRIPT)
    assert "line 4" in upload(SCRIPT + "INSERT INTO nowhere VALUES (1);", 422)["detail"]
    for content in (
        b"",
        gzip.compress(SCRIPT.encode())[:-9],
        b"SQLite format 3\0" + b"\1" * 4000,
        b"\0\1\2" * 99,
    ):
        upload(content, 422)
    assert upload.shop.rows("SELECT word FROM t") == [["é;"]]


@pytest.mark.dialects("sqlite")
def test_a_long_script_loads_whole_or_names_its_first_fault(upload):
    rows = f"INSERT INTO t VALUES ('{'w' * 1000}');\n" * 2500
    assert upload(SCRIPT + rows + "# that's half\n" + rows)["row_counts"] == {"t": 5001}
    assert "line 5004" in upload(SCRIPT + rows + rows + ".shell ls\n", 422)["detail"]
    assert "line 2504" in upload(SCRIPT + rows + "oops;\n" + rows + ".shell ls\n", 422)["detail"]


@pytest.mark.dialects("postgresql")
def test_what_psql_alone_can_do_gets_a_remedy(upload):
    upload(SCRIPT + "SELECT * FROM pg_catalog.pg_restore_relation_stats(\n'relname', 't');")
    for lines, remedy in [
        ("\\set AUTOCOMMIT off\nDELETE FROM t;", "inside a transaction"),
        ("\\set n 5\nINSERT INTO t VALUES (:n);", "write the value"),
        ('CREATE TABLE u (a text COLLATE "English_Atlantis.1252");', "pg_collation lists"),
    ]:
        assert remedy in upload(SCRIPT + lines, 422)["detail"]


@pytest.mark.dialects("postgresql")
def test_a_psql_script_that_commits_by_hand_and_changes_owners(upload):
    upload("""\\set AUTOCOMMIT off
CREATE TABLE t (owner text); INSERT INTO t VALUES ('kept'); COMMIT;
INSERT INTO t VALUES ('undone'); ROLLBACK; VACUUM t;
ALTER TABLE t RENAME COLUMN owner TO keeper;
ALTER TABLE t ADD a text DEFAULT ', OWNER TO x', OWNER TO gone;
ALTER TABLE t OWNER TO gone, ADD b int DEFAULT 2; COMMIT;
SELECT * FROM t;
""")
    assert upload.shop.rows("SELECT keeper, a, b FROM t") == [["kept", ", OWNER TO x", 2]]


@pytest.mark.dialects("postgresql")
def test_a_database_that_a_script_drops_is_gone(upload):
    once = (
        "CREATE DATABASE d;\n\\c d\nCREATE TABLE IF NOT EXISTS t (n int); INSERT INTO t VALUES (1);"
    )
    assert upload(f"{once}\n\\c postgres\nDROP DATABASE d; {once}")["row_counts"] == {"t": 1}


@pytest.mark.dialects("mysql")
def test_a_dump_that_declares_no_encoding_keeps_its_blobs(upload):
    upload(b"CREATE TABLE t (a BLOB);\nINSERT INTO t VALUES ('\xff\xd8\\0');\n")
    assert upload.shop.rows("SELECT HEX(a) FROM t") == [["FFD800"]]


@pytest.mark.dialects("mysql")
def test_a_script_fills_its_database_while_it_uses_the_servers(upload):
    script = """USE mysql; CREATE DATABASE afar; CREATE TABLE afar.t (n INT);
INSERT INTO `afar`.`t` VALUES (1); INSERT INTO db VALUES ('afar.t'); DROP TABLE t;"""
    assert upload(script)["row_counts"] == {"t": 1}


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_template_is_replaced_and_deleted_while_tasks_run(upload):
    upload("CREATE TABLE t (n INT); INSERT INTO t VALUES (0);")
    with ThreadPoolExecutor(2) as pool:
        sql = ["SELECT n FROM t", "UPDATE t SET n = n + 1"] * 15
        verdicts = pool.map(lambda each: upload.shop.compare(each, each)["status"], sql)
        for n in range(1, 4):
            upload(f"CREATE TABLE t (n INT); INSERT INTO t VALUES ({n});")
            assert upload.shop.rows("SELECT n FROM t") == [[n]]
        assert set(verdicts) == {"passed"}
    assert upload.shop.service.http.delete(upload.path).status_code == 204
    upload.shop.post("/v1/execute", 404, sql="SELECT 1")


@pytest.mark.dialects("postgresql")
def test_a_psql_dump_as_it_is_shipped(upload):
    dump = """\\restrict key
DROP DATABASE IF EXISTS other; CREATE DATABASE other;
\\c other
SET transaction_timeout = 0; SET standard_conforming_strings = off;
CREATE SCHEMA app AUTHORIZATION nobody_here;
ALTER DATABASE other SET search_path TO app, public;
CREATE TABLE app.p (id int PRIMARY KEY); CREATE TABLE app.c (id int REFERENCES app.p, note text);
ALTER TABLE app.c OWNER TO nobody_here; GRANT ALL ON app.c TO nobody_here;
ALTER TABLE app.c DISABLE TRIGGER ALL;
COPY app.c FROM stdin;
1\ta;'b
\\.
ALTER TABLE app.c ENABLE TRIGGER ALL;
INSERT INTO app.p VALUES (1); INSERT INTO app.c VALUES (1, 'it\\'s;');
"""
    upload(dump)
    assert upload.shop.rows("SELECT note FROM c") == [["a;'b"], ["it's;"]]
    assert upload.shop.execute("INSERT INTO c VALUES (2)")["error"]["kind"] == "constraint"
    assert "line 12" in upload(dump.replace("'b\n", "'b\nx\ty\n"), 422)["detail"]
    assert "cut short" in upload(dump.partition("\\.")[0], 422)["detail"]
    assert "\\!" in upload("\\! true", 422)["detail"]


@pytest.mark.dialects("mysql")
def test_a_mysqldump_as_it_is_shipped(upload):
    upload("""SET @@SESSION.SQL_LOG_BIN = 0; SET @@GLOBAL.GTID_PURGED = '';
CREATE DATABASE /*!32312 IF NOT EXISTS*/ `other` /*!40100 DEFAULT CHARACTER SET latin1 */;
USE `other`;
CREATE TABLE other.t (n INT) ENGINE=MyISAM;
LOCK TABLES `t` WRITE; INSERT INTO `other`.`t` VALUES (1); UNLOCK TABLES;
/*!50003 SET sql_mode = 'NO_AUTO_CREATE_USER,NO_ENGINE_SUBSTITUTION' */;
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=`gone`@`%`*/ /*!50003 TRIGGER twice BEFORE INSERT ON t
FOR EACH ROW BEGIN SET NEW.n = 2 * NEW.n; END */;;
DELIMITER ;
CREATE DEFINER=`gone`@`%` VIEW v AS SELECT `other`.`t`.`n` FROM `other`.`t`;
""")
    for _ in range(2):
        sql = "INSERT INTO t VALUES (2); SELECT SUM(n), @@character_set_database FROM v"
        assert upload.shop.rows(sql) == [["5", "latin1"]]
    upload("CREATE TABLE t AS SELECT user FROM mysql.user;", 422)


def test_csv_and_parquet_become_tables(upload, tmp_path):
    table = pyarrow.table({"day": [date(2024, 3, 1)], "n": [2**40], "cost": [Decimal("1.25")]})
    pyarrow.parquet.write_table(table, tmp_path / "p")
    csv = '\ufeffzip;n;note\r\n007;1;"a;\nb"\r\n\r\n120;;\r\n'
    counts = upload(zipped(places__csv=csv, facts__parquet=(tmp_path / "p").read_bytes()))[
        "row_counts"
    ]
    assert counts == {"facts": 1, "places": 2}
    assert upload.shop.rows("SELECT * FROM places ORDER BY zip") == [
        ["007", 1, "a;\nb"],
        ["120", None, None],
    ]
    assert upload.shop.rows("SELECT day, n FROM facts WHERE cost = 1.25") == [["2024-03-01", 2**40]]
    upload(zipped(schema__sql="CREATE TABLE t (a INT, b VARCHAR(9));", t__csv="B,A\n1,2\n"))
    assert upload.shop.rows("SELECT * FROM t") == [[2, "1"]]
    assert "line 3" in upload("a,b\n1,2\n3\n", 422, filename="t.csv")["detail"]


@pytest.mark.dialects("duckdb")
def test_a_duckdb_file(upload, tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as made:
        made.execute("CREATE TABLE t AS FROM range(3)")
    assert upload((tmp_path / "d.duckdb").read_bytes())["row_counts"] == {"t": 3}


@pytest.mark.dialects("postgresql")
def test_table_dumps_load_in_key_order_and_follow_their_files(home, dialect):
    folder = home / "data/postgre_table_dumps/zoo_template"
    folder.mkdir(parents=True)
    (folder / "animal.sql").write_text(
        "CREATE TABLE animal (pen int);\nALTER TABLE animal ADD FOREIGN KEY (pen) REFERENCES public.pen (id);\n"
    )
    (folder / "pen.sql").write_text("CREATE TABLE pen (id int PRIMARY KEY);\n")
    with Service(home, data=home / "data") as service:
        zoo = Shop(service, dialect, "zoo")
        assert zoo.rows("SELECT * FROM pen") == []
        (folder / "pen.sql").write_text(
            "CREATE TABLE pen (id int PRIMARY KEY);\nINSERT INTO pen VALUES (1);"
        )
        assert wait_until(lambda: zoo.rows("SELECT * FROM pen"), "the edit shows") == [[1]]


@pytest.mark.parametrize(
    ("file", "name", "db_id"),
    [
        ("dev_databases/zoo/zoo.sqlite", "sqlite", "zoo"),
        ("zoo/zoo_template.sqlite", "sqlite", "zoo"),
        ("mysql_table_dumps/zoo_template_dump.sql", "mysql", "zoo"),
        ("mssql_table_dumps/zoo_template.bak", "sqlserver", "zoo"),
        ("oracle_table_dumps/schema.sql", "oracle", "financial"),
        ("MINIDEV_postgresql/BIRD_dev.sql", "postgresql", "financial"),
        ("duckdb/zoo/animal.csv", "duckdb", "zoo"),
    ],
)
def test_layouts(tmp_path, file, name, db_id):
    path = tmp_path / "data" / file
    path.parent.mkdir(parents=True)
    path.write_text("SELECT 1;")
    assert path in SourceIndex([tmp_path / "data"], tmp_path / "uploads").find(name, db_id).files
