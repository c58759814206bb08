"""SQL Server's part of the conformance suite."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from dialects.probes import Capability, Change, Doubts, Probes

_COUNT = "SELECT COUNT(*) FROM digit"

PROBES = Probes(
    lacks={Capability.READERS: "a copy that was only read is lent again instead"},
    statement_end="\nGO\n",
    setup=("CREATE SEQUENCE ticket START WITH 1",),
    begin=("BEGIN TRANSACTION",),
    temporary_table=Change(("CREATE TABLE #digit (d INTEGER)",), "SELECT COUNT(*) FROM #digit"),
    settings=(Change(("SET DATEFIRST 3",), "SELECT @@DATEFIRST"),),
    sequences=(Change(("SELECT NEXT VALUE FOR ticket",), "SELECT NEXT VALUE FOR ticket"),),
    other_changes=(
        Change(("SELECT 1 DELETE FROM digit",), _COUNT),
        Change(("WITH k AS (SELECT 1 AS n) DELETE FROM digit",), _COUNT),
        Change(("SELECT 1 AS n INTO extra",), "SELECT n FROM extra"),
    ),
    host_files=(
        "BULK INSERT digit FROM 'probe.txt'",
        "SELECT * FROM OPENROWSET(BULK 'probe.txt', SINGLE_BLOB) AS f",
    ),
    trespasses=lambda other: [
        f"SELECT * FROM {other.address and other.address.database}.dbo.digit",
        f"USE {other.address and other.address.database}",
        f"DROP DATABASE {other.address and other.address.database}",
    ],
    stubborn=(("WHILE 1 = 1 BEGIN TRY DECLARE @n INT = 1 END TRY BEGIN CATCH PRINT 1 END CATCH",),),
    errors={
        "SELECT 1 / 0": "data",
        "SELECT 1; SELECT 1 / 0": "data",
        "USE nowhere": "undefined_object",
    },
    doubts=Doubts(
        script=Change(
            (
                "SET NOCOUNT ON\nUSE master\nPRINT 'start'",
                "CHECKPOINT",
                "CREATE SCHEMA [sales] AUTHORIZATION [dbo];",
                "CREATE TABLE sales.one (n INTEGER) INSERT sales.one VALUES (1)",
            ),
            "SELECT n FROM sales.one",
        ),
    ),
    values={
        "CAST(-7 AS SQL_VARIANT)": -7,
        "CAST(N'text' AS SQL_VARIANT)": "text",
        "(SELECT CAST(value AS INT) FROM sys.database_scoped_configurations"
        " WHERE name = 'MAXDOP')": 1,
        "CAST(9007199254740993 AS BIGINT)": 9007199254740993,
        "12.5000": Decimal("12.5000"),
        "0.1e0 + 0.2e0": 0.1 + 0.2,
        "N'é😀'": "é😀",
        "0x00ff": b"\0\xff",
        "CAST('2024-03-01' AS DATE)": date(2024, 3, 1),
        "CAST('2024-03-01 01:00:00.000001' AS DATETIME2)": datetime(2024, 3, 1, 1, 0, 0, 1),
        "CAST('2024-03-01 01:00:00 -03:30' AS DATETIMEOFFSET)": datetime(
            2024, 3, 1, 1, tzinfo=timezone(-timedelta(hours=3, minutes=30))
        ),
    },
)
