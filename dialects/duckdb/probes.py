"""DuckDB's part of the conformance suite."""

from datetime import UTC, date, datetime
from decimal import Decimal

from dialects.probes import Change, Probes
from dialects.values import Interval, Json, Spelled

PROBES = Probes(
    setup=("CREATE SEQUENCE ticket",),
    placeholder="?",
    settings=(Change(("SET VARIABLE kept = 5",), "SELECT getvariable('kept')"),),
    sequences=(Change(("SELECT nextval('ticket')",), "SELECT nextval('ticket')"),),
    other_changes=(
        Change(("WITH k AS (SELECT 1) DELETE FROM digit",), "SELECT COUNT(*) FROM digit"),
        Change(("SELECT 1; DELETE FROM digit",), "SELECT COUNT(*) FROM digit"),
        Change(("CREATE TEMPORARY MACRO abs(x) AS 7",), "SELECT abs(1)"),
        Change(("PREPARE p AS SELECT 1",), "EXECUTE p"),
    ),
    host_files=(
        "COPY digit TO 'probe.csv'",
        "SELECT * FROM read_text('probe.txt')",
        "ATTACH 'probe.duckdb' AS other",
        "INSTALL httpfs",
        "SET enable_external_access = true",
    ),
    trespasses=lambda other: [f"ATTACH '{other.path}' AS other"],
    stubborn=(("WITH RECURSIVE k (n) AS (SELECT 1 UNION ALL FROM k) SELECT COUNT(*) FROM k",),),
    errors={"SELECT 'x'::INTEGER": "data", "SELECT nowhere(1)": "undefined_object"},
    values={
        "170141183460469231731687303715884105727": 2**127 - 1,
        "12.5000": Decimal("12.5000"),
        "'nan'::DOUBLE": float("nan"),
        "'é😀'": "é😀",
        r"'\x00\xff'::BLOB": b"\0\xff",
        "DATE '2024-03-01'": date(2024, 3, 1),
        "'infinity'::DATE": Spelled("infinity"),
        "'2024-03-01 00:00:00.000000001'::TIMESTAMP_NS": Spelled("2024-03-01 00:00:00.000000001"),
        "'2024-03-01 01:00:00+01'::TIMESTAMPTZ": datetime(2024, 3, 1, tzinfo=UTC),
        "INTERVAL '14 months 1 day 1.5 seconds'": Interval(14, 86_401_500_000),
        "'{\"a\": 1.10}'::JSON": Json('{"a": 1.10}'),
        "{'a': [1, NULL]}": {"a": [1, None]},
    },
)
