"""Which of PostgreSQL's functions repeat."""

from dialects.functions import Functions, names

FUNCTIONS = Functions(
    catalog_sql="""SELECT proname::text, CASE provolatile
            WHEN 'i' THEN 'repeats' WHEN 's' THEN 'surroundings' ELSE 'chance' END, NULL
        FROM pg_catalog.pg_proc GROUP BY proname, provolatile
        UNION ALL SELECT DISTINCT attname::text, 'object', NULL FROM pg_catalog.pg_attribute
        WHERE attrelid = 'pg_catalog.pg_class'::regclass AND attnum < 0
        UNION ALL SELECT typname::text, 'object', NULL FROM pg_catalog.pg_type
        WHERE typname ~ '^reg' AND typnamespace = 'pg_catalog'::regnamespace""",
    # The catalog calls these stable because they follow a setting, such as the time zone.
    repeating=names("""
        age array_to_json array_to_string concat concat_ws date date_part date_trunc extract format
        generate_series json_agg json_build_array json_build_object json_object_agg
        json_populate_record json_populate_recordset json_to_record json_to_recordset jsonb_agg
        jsonb_build_array jsonb_build_object jsonb_object_agg jsonb_populate_record
        jsonb_populate_recordset jsonb_to_record jsonb_to_recordset length make_timestamptz numeric
        overlaps plainto_tsquery quote_literal quote_nullable row_to_json time timestamp timestamptz
        timezone to_char to_date to_json to_jsonb to_number to_timestamp to_tsquery to_tsvector"""),
    clock=names("now clock_timestamp statement_timestamp transaction_timestamp timeofday"),
    clock_by_default={"age": 2, "date": 1, "timestamptz": 1},
    clock_texts=names("now today tomorrow yesterday"),
    time_types=names("date time timetz timestamp timestamptz daterange tsrange tstzrange"),
    system_prefixes=("pg_", "information_schema"),
    counters=names("nextval regclass"),
)
