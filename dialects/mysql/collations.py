"""MySQL's nearest collations to those that only MariaDB has."""

import re

from dialects.mysql.names import pieces

_UNKNOWN = re.compile(r"Unknown collation: '(\w+)'")
_UNICODE_14 = re.compile(r"(?:(\w+?)_)?uca1400_(?:(\w+?)_)??(?:nopad_)?(a[is])_(c[is])")


def with_known_collation(sql: str, refusal: str, sql_mode: str) -> str | None:
    """`sql` without the collation that the server refused; None if there is none like it."""
    if not (unknown := _UNKNOWN.search(refusal)) or not (near := _nearest(unknown[1].lower())):
        return None
    kept, at, before = [], 0, ["", ""]
    for start, end, text in pieces(sql, sql_mode):
        leader = before[-2] if before[-1] == "=" else before[-1]
        if (
            leader.startswith("collat")
            and sql[start:end].strip("`'\"").lower() == unknown[1].lower()
        ):
            kept += [sql[at:start], near]
            at = end
        before = [before[-1], text.lower()]
    return "".join(kept) + sql[at:] if kept else None


def _nearest(name: str) -> str | None:
    if found := _UNICODE_14.fullmatch(name):
        charset, language, accents, case = found.groups("")
        charset = charset or "utf8mb4"
        if language:
            return f"{charset}_{language}_ci" if (accents, case) == ("ai", "ci") else None
        if charset == "utf8mb4":
            return f"utf8mb4_0900_{'as' if case == 'cs' else accents}_{case}"
        return f"{charset}_unicode_520_ci" if case == "ci" else f"{charset}_bin"
    if name == "utf8mb4_nopad_bin":
        return "utf8mb4_0900_bin"
    return name.replace("_nopad", "") if "_nopad" in name else None
