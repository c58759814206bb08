"""Oracle's part of the conformance suite."""

import math
from datetime import datetime, timedelta
from decimal import Decimal

from dialects.probes import Capability, Cell, Change, Doubts, Probes
from dialects.values import Interval

_COUNT = "SELECT COUNT(*) FROM digit"
_MOMENT = datetime(2024, 3, 1, 1, 2, 3, 456789)

PROBES = Probes(
    lacks={Capability.READERS: "a copy that was only read is lent again instead"},
    setup=("CREATE SEQUENCE ticket",),
    begin=("SAVEPOINT probe",),
    placeholder=":1",
    temporary_table=Change(
        ("CREATE GLOBAL TEMPORARY TABLE scratch (d INTEGER)",), "SELECT COUNT(*) FROM scratch"
    ),
    settings=(
        Change(("ALTER SESSION SET TIME_ZONE = '+09:30'",), "SELECT SESSIONTIMEZONE FROM dual"),
    ),
    sequences=(Change(("SELECT ticket.NEXTVAL FROM dual",), "SELECT ticket.NEXTVAL FROM dual"),),
    other_changes=(
        Change(("BEGIN DELETE FROM digit; END;",), _COUNT),
        Change(("TRUNCATE TABLE digit",), _COUNT),
    ),
    host_files=("CREATE DIRECTORY probe AS '.'",),
    trespasses=lambda other: [
        "SELECT password FROM sys.user$",
        "CREATE USER somebody IDENTIFIED BY x",
    ],
    stubborn=(("BEGIN LOOP BEGIN NULL; EXCEPTION WHEN OTHERS THEN NULL; END; END LOOP; END;",),),
    errors={
        "SELECT 1 / 0 FROM dual": "data",
        "CREATE PROCEDURE broken AS BEGIN nowhere nowhere; END;": "syntax",
    },
    doubts=Doubts(
        script=Change(
            (
                "CREATE TABLE one (n INTEGER) TABLESPACE USERS",
                "CREATE TABLE two (n INTEGER PRIMARY KEY, t CHAR(9)) ORGANIZATION INDEX OVERFLOW",
                "INSERT INTO one VALUES (1)",
            ),
            "SELECT n FROM one",
        ),
        cells=(
            Cell("TIMESTAMP", _MOMENT, _MOMENT),
            Cell("TIMESTAMP", _MOMENT.isoformat(), _MOMENT),
            Cell("DATE", "2024-03-01T01:02:03.0", _MOMENT.replace(microsecond=0)),
            Cell("VARCHAR2(30)", _MOMENT.isoformat(), _MOMENT.isoformat()),
            Cell("BINARY_DOUBLE", math.inf, math.inf),
            Cell("BINARY_DOUBLE", 1e200, 1e200),
            Cell("NUMBER", 0.1, Decimal("0.1")),
        ),
        logins=250,  # The Free edition has 200 processes.
        cancel_is_polled=True,
    ),
    values={
        "9007199254740993": 9007199254740993,
        "0.1234567890123456789012345": Decimal("0.1234567890123456789012345"),
        "'é😀'": "é😀",
        "TO_CLOB('long')": "long",
        "HEXTORAW('00FF')": b"\0\xff",
        "TIMESTAMP '2024-03-01 01:00:00.000001'": datetime(2024, 3, 1, 1, 0, 0, 1),
        "INTERVAL '1 00:00:01' DAY TO SECOND": timedelta(1, 1),
        "INTERVAL '1-2' YEAR TO MONTH": Interval(14),
    },
)
