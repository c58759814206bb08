"""Which of SQLite's functions repeat."""

from dialects.functions import Functions, names

_DETERMINISTIC = 0x800

FUNCTIONS = Functions(
    catalog_sql=f"""SELECT name,
        CASE WHEN type <> 's' OR flags & {_DETERMINISTIC} THEN 'repeats' ELSE 'chance' END, NULL
        FROM pragma_function_list""",
    repeating=names("json_each json_tree"),
    bare_clock=names("current_date current_time current_timestamp"),
    bare_surroundings=names("dbstat"),
    bare_chance=frozenset(),
    clock_by_default={
        **dict.fromkeys(names("date time datetime julianday unixepoch"), 1),
        **dict.fromkeys(names("strftime timediff"), 2),
    },
    clock_texts=names("now subsec subsecond"),
    system_prefixes=("pragma_", "sqlite_stmt", "sqlite_dbpage"),
)
