"""Copies that one start leaves to the next are as good as new ones."""

import os

import pytest

from tests.support.service import Service, Shop

pytestmark = [pytest.mark.slow, pytest.mark.dialects("postgresql", "mysql")]

PETS = {
    "postgresql": """
        CREATE TABLE pet (id serial PRIMARY KEY, age int); SELECT setval('pet_id_seq', 99);
        INSERT INTO pet VALUES (1, 3), (2, {age}); CREATE VIEW old AS SELECT * FROM pet WHERE age > 4;
        CREATE UNLOGGED TABLE bowl AS SELECT 1 AS n;""",
    "mysql": """
        CREATE TABLE pet (id INT AUTO_INCREMENT PRIMARY KEY, age INT, KEY (age)) AUTO_INCREMENT = 100;
        INSERT INTO pet VALUES (1, 3), (2, {age}); CREATE VIEW old AS SELECT * FROM pet WHERE age > 4;
        CREATE TRIGGER birthday BEFORE INSERT ON pet FOR EACH ROW SET NEW.age = NEW.age + 1;
        CREATE TABLE bowl AS SELECT 1 AS n;""",
}
READS = ["SELECT * FROM old", "SELECT * FROM bowl", "EXPLAIN SELECT * FROM pet WHERE age = 3"]
WRITE = "INSERT INTO pet (age) VALUES (7); DELETE FROM bowl; SELECT * FROM pet ORDER BY id"


@pytest.fixture
def start(home, tmp_path, dialect):
    def start(script=None, **settings):
        if script:
            (tmp_path / dialect).mkdir(exist_ok=True)
            (tmp_path / dialect / "pets.sql").write_text(script)
        return Service(home, data=tmp_path, workers=1, **settings)

    return start


def file_of_reader(service, dialect):
    pets = Shop(service, dialect, "pets")
    assert pets.rows("SELECT COUNT(*) FROM pet") == [[2]]
    if dialect == "mysql":
        return next(service.home.rglob("slot0/data/pets/pet.ibd"))
    [[oid]] = pets.rows("SELECT oid::text FROM pg_database WHERE datname = current_database()")
    return next(service.home.rglob(f"base/{oid}/PG_VERSION"))


def seen(service, dialect):
    pets = Shop(service, dialect, "pets")
    return [pets.rows(sql) for sql in (*READS, WRITE, WRITE, *READS)]


def test_a_kept_copy_gives_what_a_new_one_does_until_its_file_changes(start, dialect):
    with start(PETS[dialect].format(age=5), shortcuts=False) as service:
        expected = seen(service, dialect)
    with start() as service:
        file = file_of_reader(service, dialect)
    with file.open() as first, start() as service:
        assert os.path.samestat(os.fstat(first.fileno()), file_of_reader(service, dialect).stat())
    with start() as service:  # The kept copy goes to a writer first.
        assert Shop(service, dialect, "pets").rows(WRITE) == expected[3]
        assert seen(service, dialect) == expected
    with start() as service:
        assert seen(service, dialect) == expected
    with start(PETS[dialect].format(age=66)) as service:
        assert Shop(service, dialect, "pets").rows("SELECT age FROM old") == [[66]]


def test_what_a_sandbox_wrote_before_a_kill_is_not_kept(start, dialect):
    with start(PETS[dialect].format(age=5)) as service:
        expected = seen(service, dialect)
    with start() as service:
        box = Shop(service, dialect, "pets").post("/v1/sandboxes", 201)["id"]
        assert service.post(f"/v1/sandboxes/{box}/execute", sql=WRITE)["status"] == "ok"
        service.process.kill()
    with start() as service:
        assert seen(service, dialect) == expected


@pytest.mark.dialects("mysql")
def test_tables_that_a_restart_would_empty_are_filled_again(start, dialect):
    for script in ("CREATE TABLE t ENGINE = MEMORY SELECT 7 AS n", None):
        with start(script) as service:
            assert Shop(service, dialect, "pets").rows("SELECT n FROM t") == [[7]]


@pytest.mark.dialects("postgresql")
def test_a_task_cannot_tell_what_is_kept_beside_it(start, dialect):
    catalogs = "pg_shdescription pg_shdepend pg_db_role_setting pg_roles pg_database".split()
    counts = "SELECT " + ", ".join(f"(SELECT COUNT(*) FROM {name})" for name in catalogs)
    found = []
    for other_is_read in (False, True, False):
        with start(PETS[dialect].format(age=5)) as service:
            if not found:
                service.http.put("/v1/templates/postgresql/other", content="CREATE TABLE t (n int)")
            found.append(Shop(service, dialect, "pets").rows(counts))
            if other_is_read:
                assert Shop(service, dialect, "other").rows("SELECT * FROM t") == []
    assert found[0] == found[1] == found[2]
