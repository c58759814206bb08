"""Which of DuckDB's functions repeat."""

from dialects.functions import Functions, names

FUNCTIONS = Functions(
    catalog_sql="""SELECT DISTINCT function_name, CASE
            WHEN macro_definition IS NOT NULL THEN 'macro'
            WHEN stability = 'CONSISTENT' THEN 'repeats'
            WHEN stability = 'CONSISTENT_WITHIN_QUERY' THEN 'surroundings'
            WHEN stability = 'VOLATILE' THEN 'chance' ELSE 'unknown' END,
            macro_definition
        FROM system.main.duckdb_functions() WHERE internal""",
    repeating=names("columns generate_series pivot qualify range repeat struct try_cast unnest"),
    clock=names("""
        current_localtime current_localtimestamp get_current_time get_current_timestamp now today
        transaction_timestamp"""),
    bare_chance=names("sample tablesample"),
    clock_by_default={"age": 2},
    system_prefixes=("duckdb_", "pg_", "pragma_", "information_schema", "current_setting"),
    counters=names("nextval"),
)
