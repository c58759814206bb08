"""What is known of an engine's functions, beside what its own catalog says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


GRAMMAR = names("""
    add against all and any array as asc before begin between bigint binary bit blob both by case
    cast char character check coalesce collate conflict constraint convert cube dec decimal default
    desc distinct div do double else elseif elsif end enum escape except exclude exists explain
    extract filter first float for from greatest group grouping having identity if ilike in include
    index inherits int integer intersect interval is join key lateral leading least like limit list
    loop match materialized mediumint minus mod nchar next not nullif number numeric nvarchar of
    offset on only or order over overlaps overlay partition position precision query range real
    recursive regexp return returning returns rlike rollup row rows select set sets similar smallint
    some substring table text then ties tinyint to top trailing trim union unique until update using
    value values varbinary varchar varchar2 varying when where while with within xor zone""")
"""Words of SQL itself that may stand before a bracket."""

COMMON = names("""
    abs acos ascii asin atan atan2 avg ceil ceiling char_length character_length chr concat
    concat_ws cos count cume_dist day degrees dense_rank exp first_value floor ifnull iif instr lag
    last_value lead left length ln log log10 log2 lower lpad ltrim max min month nth_value ntile
    percent_rank pi pow power radians rank repeat replace reverse right round row_number rpad rtrim
    sign sin sqrt stddev stddev_pop stddev_samp substr sum tan translate trunc upper var_pop
    var_samp variance year""")
"""Functions that repeat on every engine that has them."""

BEFORE_A_DECLARED_NAME = names("""
    as constraint exists function index into key macro procedure recursive references table type
    view with""")

STANDARD_CLOCK = names("current_date current_time current_timestamp localtime localtimestamp")
STANDARD_SESSION = names("""
    current_catalog current_path current_role current_schema current_user session_user system_user
    user""")


@dataclass(frozen=True)
class Functions:
    """A call that neither this nor the engine's catalog knows may give anything."""

    catalog_sql: str | None = None
    """Gives rows of a name, what it is, and a macro's text or NULL. It is `repeats`,
    `surroundings` (a function of the session or the server), `chance`, `unknown`, `macro` or
    `object` (a table or a column of the system)."""
    repeating: frozenset[str] = frozenset()
    """Those whose result follows from their arguments and the task's own settings."""
    clock: frozenset[str] = frozenset()
    bare_clock: frozenset[str] = STANDARD_CLOCK
    """The grammar calls these, and the next two, without brackets."""
    bare_surroundings: frozenset[str] = STANDARD_SESSION
    bare_chance: frozenset[str] = names("tablesample")
    clock_by_default: Mapping[str, int] = field(default_factory=dict)
    """Those that read the clock unless they are given so many arguments."""
    clock_texts: frozenset[str] = frozenset()
    """Texts that the engine reads as a time on the clock."""
    time_types: frozenset[str] = frozenset()
    """The types to which it casts such texts."""
    system_prefixes: tuple[str, ...] = ()
    """How the names of the system's schemas and tables begin."""
    counters: frozenset[str] = frozenset()
    """As a column's default, these give the same values on every copy."""
