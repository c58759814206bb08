"""SQLite's part of the conformance suite."""

from dialects.probes import Change, Probes

PROBES = Probes(
    setup=("CREATE TABLE ticket (id INTEGER PRIMARY KEY AUTOINCREMENT)",),
    placeholder="?",
    settings=(
        Change(("PRAGMA case_sensitive_like = 1",), "SELECT 'a' LIKE 'A'"),
        Change(("PRAGMA reverse_unordered_selects = 1",), "SELECT d FROM digit"),
    ),
    sequences=(
        Change(
            ("INSERT INTO ticket DEFAULT VALUES", "DELETE FROM ticket"),
            "SELECT * FROM sqlite_sequence",
        ),
    ),
    other_changes=(
        Change(("WITH k AS (SELECT 1) DELETE FROM digit",), "SELECT COUNT(*) FROM digit"),
        Change(("PRAGMA user_version = 7",), "SELECT * FROM pragma_user_version"),
        Change(("ANALYZE",), "SELECT COUNT(*) FROM sqlite_stat1"),
        Change(("ATTACH ':memory:' AS more",), "SELECT COUNT(*) FROM more.sqlite_master"),
    ),
    host_files=(
        "ATTACH 'probe.db' AS other",
        "ATTACH 'probe' || '.db' AS other",
        "VACUUM INTO 'probe.db'",
        "SELECT load_extension('probe')",
        "PRAGMA temp_store_directory = '.'",
    ),
    trespasses=lambda other: [f"ATTACH '{other.path}' AS other"],
    stubborn=(("WITH k AS (SELECT 1 UNION ALL SELECT 1 FROM k) SELECT COUNT(*) FROM k",),),
    errors={
        "SELECT abs(-9223372036854775807 - 1)": "data",
        "SELECT json('{')": "data",
        "SELECT nowhere(1)": "undefined_object",
        "SELECT zeroblob(2000000000)": "limit",
    },
    values={
        "9007199254740993": 9007199254740993,
        "0.1 + 0.2": 0.1 + 0.2,
        "1.0": 1.0,
        "1e999": float("inf"),
        "'é😀'": "é😀",
        "'a' || char(0) || 'b'": "a\0b",
        "CAST(x'41ff' AS TEXT)": "A\udcff",
        "x'00ff'": b"\0\xff",
        "NULL": None,
    },
)
