"""PostgreSQL's part of the conformance suite."""

from datetime import UTC, date, datetime
from decimal import Decimal

from dialects.probes import Change, Probes
from dialects.values import Interval, Json, Spelled

_COUNT = "SELECT COUNT(*) FROM digit"
_PLPGSQL = "RETURNS int LANGUAGE plpgsql"

PROBES = Probes(
    setup=(
        "CREATE SEQUENCE ticket",
        f"CREATE FUNCTION wipe() {_PLPGSQL} AS $$ BEGIN DELETE FROM digit; RETURN 1; END $$",
        f"CREATE FUNCTION quiet_wipe() {_PLPGSQL} STABLE AS"
        " $$ BEGIN RETURN wipe(); EXCEPTION WHEN OTHERS THEN RETURN 0; END $$",
        "CREATE VIEW zone AS SELECT set_config('TimeZone', 'Asia/Tokyo', false)",
    ),
    settings=(
        Change(("SET TimeZone = 'Asia/Tokyo'",), "SELECT to_timestamp(0)::text"),
        Change(("SELECT * FROM zone",), "SELECT to_timestamp(0)::text"),
        Change(("SELECT set_config('app.x', '1', false)",), "SELECT current_setting('app.x')"),
    ),
    sequences=(Change(("SELECT nextval('ticket')",), "SELECT is_called FROM ticket"),),
    other_changes=(
        Change(("WITH gone AS (DELETE FROM digit RETURNING 1) SELECT 1",), _COUNT),
        Change(("SELECT wipe()",), _COUNT),
        Change(("SELECT quiet_wipe()",), _COUNT),
        Change(("SELECT 1; COMMIT; DELETE FROM digit",), _COUNT),
        Change(("SELECT 1 AS n INTO extra",), "SELECT n FROM extra"),
        Change(("EXPLAIN ANALYZE CREATE TABLE extra AS SELECT 1 AS n",), "SELECT n FROM extra"),
        Change(("SELECT lo_create(7777)",), "SELECT COUNT(*) FROM pg_largeobject_metadata"),
        Change(("SELECT pg_advisory_lock(7)",), "SELECT pg_advisory_unlock(7)"),
        Change(("PREPARE p AS SELECT 1",), "EXECUTE p"),
        Change(
            ("DELETE FROM digit", "ANALYZE digit"),
            "SELECT reltuples FROM pg_class WHERE relname = 'digit'",
        ),
        Change(
            ("ALTER ROLE CURRENT_USER SET work_mem = '7MB'",),
            "SELECT rolconfig FROM pg_roles WHERE rolname = current_user",
        ),
    ),
    host_files=(
        "COPY digit TO PROGRAM 'true'",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT lo_import('PG_VERSION')",
        "ALTER SYSTEM SET work_mem = '7MB'",
    ),
    trespasses=lambda other: [
        f"DROP DATABASE {other.name}",
        f"SET ROLE {other.name}",
        f"ALTER ROLE {other.name} PASSWORD 'x'",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL)"
        f" WHERE pg_get_userbyid(usesysid) = '{other.name}'",
    ],
    stubborn=(
        (
            "SET statement_timeout = 0",
            "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(1);"
            " EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END $$",
        ),
    ),
    errors={
        "SELECT 1 / 0": "data",
        "SELECT nowhere(1)": "undefined_object",
        "SELECT repeat('x', 2000000000)": "limit",
        "CREATE ROLE somebody": "permission",
    },
    values={
        "9007199254740993": 9007199254740993,
        "12.5000": Decimal("12.5000"),
        "0.1::float8 + 0.2": 0.1 + 0.2,
        "'NaN'::float8": float("nan"),
        "true": True,
        "'é😀'": "é😀",
        r"'\x00ff'::bytea": b"\0\xff",
        "DATE '2024-03-01'": date(2024, 3, 1),
        "'infinity'::date": Spelled("infinity"),
        "'0044-03-15 BC'::date": Spelled("0044-03-15 BC"),
        "'24:00'::time": Spelled("24:00:00"),
        "'2024-03-01 01:00:00.5+01'::timestamptz": datetime(2024, 3, 1, 0, 0, 0, 500000, UTC),
        "INTERVAL '-14 months 1 day -1.5 seconds'": Interval(-14, 86_398_500_000),
        "'{\"a\": 1.10}'::jsonb": Json('{"a": 1.10}'),
        "ARRAY[ARRAY[1, NULL]]": [[1, None]],
        "ARRAY['infinity'::date]": [Spelled("infinity")],
        "ROW(1, 'a')": "(1,a)",
    },
)
