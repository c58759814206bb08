"""Which of Oracle's functions repeat. It has no catalog of that."""

from dialects.functions import STANDARD_CLOCK, STANDARD_SESSION, Functions, names

FUNCTIONS = Functions(
    # TO_DATE and its kin are left out: they take what a format lacks from today's date.
    repeating=names("""
        add_months decode initcap json_query json_table json_value keep last_day listagg median
        months_between nvl nvl2 pivot regexp_count regexp_instr regexp_like regexp_replace
        regexp_substr to_char to_number unpivot"""),
    bare_clock=STANDARD_CLOCK | names("sysdate systimestamp"),
    bare_surroundings=STANDARD_SESSION | names("currval nextval ora_rowscn rowid sys uid"),
    bare_chance=names("dbms_crypto dbms_random sample"),
    system_prefixes=("all_", "dba_", "dbms_", "gv$", "user_", "utl_", "v$"),
)
