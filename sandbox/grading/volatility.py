"""Whether SQL gives the same answer every time, judged by what it names."""

import re
from collections.abc import Iterable

from dialects.results import Catalog
from dialects.scanning import Scanner, Syntax, lines_of

_CLOCK_OR_CHANCE = re.compile(
    r"""(?<![\w.$])(
        current_(date|time|timestamp)\b | localtime(stamp)?\b | sys(date|timestamp)\b
        | utc_(date|time|timestamp)\b | tablesample\b | using\s+sample\b | dbms_random\b
        | (now|today|curdate|curtime|get(utc)?date|sys(utc)?datetime(offset)?|timeofday
            |(clock|statement|transaction)_timestamp|get_current_\w+|current_local\w+
            |rand|random\w*|normal_rand|crypt_gen_random|gen_random_\w+|gen_salt
            |array_(shuffle|sample)|uuid(_short|v[147]|_generate_v[14]\w*)?|newid|sys_guid)\s*\(
        | (date|time|datetime|julianday|unixepoch|unix_timestamp)\s*\(\s*\)
        | (date|time|datetime|strftime|julianday|unixepoch)\s*\(([^()]*,)?\s*"now"
        | (strftime|age)\s*\(([^(),]|\([^()]*\))*\)
    ) | ('|\$\$)(now|today|tomorrow|yesterday)('|\$\$)""",
    re.I | re.X,
)
# These differ from one copy, login or connection to the next. A column so named costs only time.
_SURROUNDINGS = re.compile(
    r"""\bpg_ | information_schema | performance_schema | \bsys\. | \bv\$ | \b(user|all|dba)_t
    | duckdb_ | pragma | (?<![\w.])@ | u&
    | sleep | benchmark | nextval | setval | currval | lastval | txid | _to_xml
    | \b(current|session|system)_((user|role|schema|catalog|path)\b|\w+["`\]]?\s*[(/-])
    | \b(user|oid|tableoid|xmin|xmax|rowid|regclass|explain)\b
    | (database|db_name|connection_id|found_rows|row_count|changes|_lock|inet_\w+|_rowid|_id)\s*\(
    | \b(age|random|rand)["`\]]?\s*\( | \b(now|today|tomorrow|yesterday|subsec(ond)?)\b""",
    re.I | re.X,
)
_OWN_SEQUENCE = re.compile(r"DEFAULT nextval\('[^']*'::regclass\)")  # the same in each copy
_CLOCK_TEXT = frozenset({"now", "today", "tomorrow", "yesterday"})
_CALLABLE_KINDS = ("view", "routine")


def reads_clock_or_chance(sql: str, syntax: Syntax) -> str | None:
    """The words that do so, outside comments and ordinary text."""
    code = []
    for kind, text, _ in Scanner(lines_of(sql), syntax):
        if kind == "code" or text.lower().strip("'\"$") in _CLOCK_TEXT:
            code.append(text)
        else:
            code.append(" " if kind == "comment" else "''")
    found = _CLOCK_OR_CHANCE.search("".join(code))
    return found[0].rstrip("( ") if found else None


def may_vary(sql: str) -> bool:
    """Errs towards yes. It looks inside quotes, since a routine's body is quoted."""
    return bool(_CLOCK_OR_CHANCE.search(sql) or _SURROUNDINGS.search(sql))


class Volatility:
    """The same question for SQL that can reach a template's views, routines and defaults."""

    def __init__(self, catalog: Catalog) -> None:
        varying = {kind for kind, _, definition in catalog.others if may_vary(definition)}
        self._always = "policy" in varying
        self._on_writes = bool(varying) or any(
            may_vary(_OWN_SEQUENCE.sub("", table.ddl)) for table in catalog.tables
        )
        # One view can call another, so if any varies, all are suspect.
        self._suspects = [
            name.rpartition(".")[2].lower()
            for kind, name, _ in catalog.others
            if kind == "routine"
            or (kind in _CALLABLE_KINDS and varying.intersection(_CALLABLE_KINDS))
        ]

    def repeats(self, sql: str) -> bool:
        if self._always or may_vary(sql):
            return False
        lowered = sql.lower() if self._suspects else ""
        return not any(name in lowered for name in self._suspects)

    def repeats_after(self, set_up: Iterable[str]) -> bool:
        return all(not self._on_writes and self.repeats(sql) for sql in set_up)
