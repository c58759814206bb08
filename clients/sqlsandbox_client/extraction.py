"""Takes the SQL out of a model's reply, unchanged and in linear time.

The service's `task_sets/extraction.py` is a link to this file, so it imports the standard library
alone. It guesses at prose, never at a verdict: the engine decides whether the text is SQL.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_BREAK = "\0"
"""Stands where markup was dropped. No SQL goes on past it."""
_GLANCE = 300
"""How much of a line is read to tell prose from SQL. The bound keeps the time linear."""

# Quoted text, in which a mark is no mark. An apostrophe in prose neither opens nor closes any.
_QUOTED = re.compile(
    r"""(?<![\w'])[EN]?'(?:[^'\n]|'')*+'(?![\w%])
      | (?:(?<=[(,=])|(?<=SELECT))\ ?'(?:[^']|'')*+'(?=\s*+(?:[),;]|AS\b|FROM\b|WHERE\b|\Z))
      | (?<=":)\s*+"(?:[^"\\]|\\.)*+"(?=\s*+[,}])
      | (?<!`)`</?\w+>`(?!`)""",
    re.X,
)
_NOT_THE_ANSWER = re.compile(
    r"""[<\[\u25c1](?P<closes>/)?(?:\w{1,20}:)?
        (?:think|thinking|thoughts?|reasoning|reflection|explanation|scratchpad|observation
          |tool_response)[>\]\u25b7](?!\ tags?\b)
      | <\|(?:begin|(?P<ends>end))_of_thought\|>
      | <\|channel\|>(?:analysis|(?P<final>final))<\|message\|>""",
    re.I | re.X,
)
_SPECIAL_TOKEN = re.compile(
    r"<[|\uff5c][\w\u2581]+[|\uff5c]>|</s>|<(?:eos|pad|end_of_turn)>|\[(?:/INST|end of text)\]"
)
_TAG = re.compile(
    r"< ?(?P<closes>/ ?)?"
    r"(?:(?P<final>(?:final[_ -]?)?answer|solution)|(?:\w{1,20}[_-])?(?:sql|query)|code)"
    r"(?: \w+=[^<>\n]{0,80}| )?>|\[(?P<ends>/)?SQL\]",
    re.I,
)
_FENCE = re.compile(r"`{3,}+|^[ \t]*+~{3,}+", re.M)
_FENCE_LABEL = re.compile(r"[ \t]*+\{?\.?((?:\w[\w+/-]*+)?)(?=([^\n]*+))[^\n`]*+")
_SQL_LABEL = re.compile(r"[\w/-]*sql\w*|postgres|duckdb|oracle", re.I)
_PLAIN_LABELS = ("", "text", "txt", "plain", "plaintext", "code", "json")
_COMMAND_TAGS = re.compile(r"(?:(?!SELECT)[A-Z]++(?: [A-Z]++)?(?: \d++)*+(?:\s++|\Z))++")
_JSON_KEY = re.compile(r'"[\w -]{1,40}"(?=:|\s+:)')
_ANSWER_KEY = re.compile(r'(?:sql|query|answer|solution)"', re.I)
_JSON_VALUE = re.compile(r'\s*+:\s*+(\[\s*+)?("(?:[^"\\]|\\.)*+")(?(1)\s*+\])')
_BOXED = re.compile(r"\\(?:boxed|fbox)\s*+\{(?:\s*+\\(?:text\w*|math\w+)\{)?")
_INLINE_CODE = re.compile(r"(?<!`)(``?)(?!`)([^\n]+?)\1(?!`)")

_INVISIBLE = "\ufeff\u200b"
_COMMENTS = re.compile(rf"(?:\s++|[{_INVISIBLE}]|--[^\n\0]*+|/\*.*?(?:\*/|\Z))*+", re.S)
_VERBS = """SELECT WITH INSERT UPDATE DELETE MERGE REPLACE CREATE ALTER DROP TRUNCATE VALUES CALL
    BEGIN START DECLARE EXPLAIN SET DO PRAGMA GRANT REVOKE ANALYZE VACUUM REINDEX REFRESH COMMENT
    RENAME SHOW DESCRIBE EXEC EXECUTE PREPARE LOCK COPY USE DELIMITER PIVOT UNPIVOT SUMMARIZE
    OPTIMIZE CLUSTER COMMIT ROLLBACK SAVEPOINT ATTACH RESET DISCARD FLUSH""".split()
_ANY_VERB = re.compile(rf"""(?:[\s;(]|#[^\n]*+)*+(?:{"|".join(_VERBS)}|TABLE)\s+[^\s|]""", re.I)
# In other than upper case these words also start sentences, so more of the statement must show.
_STATEMENT = re.compile(
    rf"""[(\s]{{0,40}}+(?:(?:{"|".join(_VERBS)})(?![\w:,.`-])
      | (?:{"|".join(_VERBS).lower()})\ [^\n;]{{1,{_GLANCE}}}+;
      | FROM\s+[\w."]+\s+SELECT\b | (?i:
        select\b(?=[^.]{{0,{_GLANCE}}}?(?:\bfrom\b|[(*'"`\d@_,;]|\w\.[\w"`\[])|\s+\w+\s*\Z)
      | with\s+(?:recursive\s+)?[\w"`]+\s*(?:\(|as\s*(?:\(|(?:not\s+)?materialized))
      | (?:insert|replace|merge)\s+(?:into|ignore|or\s+\w+\s+into)\b | delete\s+(?:\w+\s+)?from\b
      | update\s+(?:\S{{1,80}}\s+){{1,4}}(?:set|join)\b
      | (?:create|alter|drop|truncate|refresh|rename|lock)\s+(?:or|table|view|index|unique|function
          |trigger|procedure|temp|temporary|materialized|sequence|type|schema|extension|domain)\b
      | (?:begin|commit|rollback|vacuum|analyze)(?:\s+\w+)?\s*; | set\s+[\w@.]+\s*=
      | explain\s+(?:select|analyze|query)\b | values\s*\( | pragma\s | call\s+[\w.]+\(
      | if\s+(?:not\s+)?(?:exists|object_id)\s*\( | declare\s+@ | insert\s+\S+\s+values\b
      | begin\s+(?:insert|update|delete|select|tran|transaction|try)\b | update\s*\(
      | comment\s+on\s+(?:table|column)\b | do\s+\$))""",
    re.X,
)
_LINE_OR_LABEL = re.compile(r"(?:^|(?<=\0))(?!-{3,}\s)|:[*_]{0,2}[ \t]|:(?=[A-Z])", re.M)
_WHOLE_ENOUGH = re.compile(r"^select\s+\S|\b(?:from|set|into|table|on)\s+\S|;$", re.I)
_MAIN_VERBS = "SELECT|WITH|INSERT|UPDATE|DELETE|CREATE|ALTER"
_MID_SENTENCE = re.compile(
    rf"""\b(?:{_MAIN_VERBS})\b
      | (?:(?<=["'`*>\[\]\uff1a])|(?<=[->]\ )|(?<=\d\.\ ))(?:{_MAIN_VERBS.lower()})\b""",
    re.X,
)
_CLOSERS = {'"': '"', "'": "'", "`": "`", "*": "**", "[": "]", "{": "}"}
_AFTER_A_CLOSER = re.compile(r"""[\s.,;:)}\]*"'\0]|\Z""")
_LITERAL = r"""'(?:[^'\\]|\\'(?=\w)|\\)*+'|"[^"\n]*+"|`[^`\n]++`|\[[^\[\]\n]*+\]"""
_SQL_TOKEN = re.compile(
    rf"""(?P<stop>[\0{_INVISIBLE}]|`{{3}}|~{{3}}|</[\w:-]++>|\[/[A-Z_]++\]
        |\.(?=\s*+(?:\Z|\0)|\s++[A-Z][a-z]*+\ ))
      | (?P<comment>(?:--|(?<=\S\ )\#\ )[^\n\0]*+|/\*.*?(?:\*/|\Z)) | (?P<lines>\n\s*+) | {_LITERAL}
      | (?P<dollars>\$(?:[A-Za-z_]\w*+)?\$).*?(?:(?P=dollars)|\Z) | \w++ | \S""",
    re.S | re.X,
)
_NOT_WORDS = re.compile(rf"{_LITERAL}|--.*|(?<=\S )# .*|/\*.*?\*/")
_END_OF_WORDS = re.compile(r"[;\0]|(?<=\.)\s|(?<!\w)'|\$\w*\$")
_ENGLISH = re.compile(
    r"(?<![\w.])(?:the|this|these|that|which|you|your|will|would|should|because|here) +"
    r"(?!(?:as|on|from|where|join|left|inner|group|order|is\s+(?:not\s+)?null)\b)[a-z]",
    re.I,
)
_SENTENCE_END = re.compile(r"[^\W\d][)*]*[.:!?][*_)]*\s*$|[\u3002\uff1a]|^[^\0-\x7f]{6,}$")
_MARKDOWN = re.compile(
    r"\*\*|#+ |\|(?!\|)|\+--|[-*>] +(?:[A-Z][a-z]+ |\*\*|`)|\d+\. |</?\w+>"
    r"|[A-Z][\w ]{0,30}:(?![:=\w]| (?:LOOP|WHILE|REPEAT|BEGIN)\b)"
    r"|\[\[ #|(?:``|'{3}|\"{3})(?!\S)"
)
_ENDS_AS_SQL = re.compile(
    rf"(?:[A-Z]{{2,}}+|[a-z]{{2,}}+)(?:[ (][^\n]{{0,{_GLANCE}}}?)?;[ \r]*+(?:$|--|\0)", re.M
)
_PLAIN_SENTENCE = re.compile(r"[A-Z][a-z]++(?: [a-z]++){3,}+[ \r]*+$", re.M)
_BULLET = re.compile(r"[-*>\u2022] +[^\W\d]+[ :]+(?!(?i:as|from)\b)[^\W\d]")
_CLAUSES = frozenset(
    """FROM WHERE GROUP ORDER BY HAVING LIMIT OFFSET FETCH JOIN LEFT RIGHT INNER FULL CROSS NATURAL
    ON USING AND OR NOT UNION INTERSECT EXCEPT MINUS ALL WINDOW QUALIFY RETURNING INTO AS CASE WHEN
    THEN ELSE END FOR ADD DISTINCT IN IS LIKE BETWEEN GO""".split()
).union(_VERBS)
_OPENS_A_BODY = ("BEGIN", "DECLARE", "DELIMITER", "FUNCTION", "PROCEDURE", "PACKAGE")
_WANTS_MORE = _CLAUSES.difference(("END", "GO", "COMMIT", "ROLLBACK")).union(",(=<>+-/|")


def extract_sql(reply: str) -> str:
    """The SQL that a reply gives as its answer, or "" if it gives none.

    Reasoning is dropped. Then the first rule that finds SQL decides, by the last that it finds:
    tags, fenced blocks, JSON, `\\boxed{}`, bare SQL on lines of its own, and SQL in a sentence.
    """
    return read_reply(reply)[0]


def read_reply(reply: str) -> tuple[str, bool]:
    """The SQL, and whether an `<answer>` or `<solution>` tag marks it as final."""
    text = _without_reasoning(reply)
    tagged = list(_tagged(text))[::-1]
    for content, final, end in tagged:
        if sql := _untagged(content) or _unadorned(content):
            return (sql, True) if final else (_fenced(text[end:]) or sql, False)
    if sql := _untagged(text):
        return sql, False
    # A tag is taken at its word for a statement that no rule knows, such as `FROM t`.
    unknown = ((content.partition(_BREAK)[0].strip(), final) for content, final, _ in tagged)
    return next((each for each in unknown if re.match(r"[A-Z]{4,}\s+\S", each[0])), ("", False))


def _untagged(text: str) -> str:
    rules = (_fenced, _in_json, _boxed, _bare, _in_a_sentence)
    return next(filter(None, (rule(text) for rule in rules)), "")


def _unadorned(content: str) -> str:
    """In a tag, a verb is enough to start a statement, unless it reads as a sentence."""
    sql = content.partition(_BREAK)[0].strip()
    is_prose = sql[:2].istitle() or sql.endswith(".") or _ENGLISH.search(_words(sql, 0))
    return sql if _has_a_verb(sql) and not is_prose else ""


def _masked(text: str) -> str:
    """The text with what it quotes blanked out, at the same offsets."""
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)


def _last(found: Iterable[str]) -> str:
    return next(filter(None, reversed(list(found))), "")


def _without_reasoning(reply: str) -> str:
    masked = _masked(reply)
    kept: list[tuple[int, int]] = []
    start, inside = 0, False
    for mark in _NOT_THE_ANSWER.finditer(masked):
        if mark["closes"] or mark["ends"] or mark["final"]:
            kept = kept if inside else []  # The prompt opened it.
            start, inside = mark.end(), False
        elif not inside and not _is_a_name(mark):
            kept.append((start, mark.start()))
            start, inside = mark.end(), True
    if not inside:
        kept.append((start, len(reply)))
    elif tag := _TAG.search(masked, start):  # It was never closed, and yet an answer follows.
        kept.append((tag.start(), len(reply)))
    pieces = []
    for start, end in kept:
        for token in _SPECIAL_TOKEN.finditer(masked, start, end):
            pieces.append(reply[start : token.start()])
            start = token.end()
        pieces.append(reply[start:end])
    return _BREAK.join(pieces)


def _is_a_name(mark: re.Match[str]) -> bool:
    """Square brackets also quote names, as in `SELECT [thought] FROM t`."""
    return mark[0][0] == "[" and mark[0] != "[THINK]"


def _tagged(text: str) -> Iterator[tuple[str, bool, int]]:
    """What each tag holds, whether that is within a final one, and where it ends."""
    masked = _masked(text)
    tags = [tag for tag in _TAG.finditer(masked) if _is_a_tag(tag, masked)]
    final = False
    for n, tag in enumerate(tags):
        if not (tag["closes"] or tag["ends"]):
            final = final or bool(tag["final"])
            end = tags[n + 1].start() if n + 1 < len(tags) else len(text)
            yield text[tag.end() : end], final, end
        elif n == 0:  # The prompt opened it.
            yield text[: tag.start()], bool(tag["final"]), tag.end()
        elif tag["final"]:
            final = False


def _is_a_tag(tag: re.Match[str], masked: str) -> bool:
    """`[sql]` may be a column's name."""
    after = masked[tag.end() : tag.end() + _GLANCE].lstrip()
    return tag[0].upper() != "[SQL]" or after.startswith("```") or _is_sql(after)


def _fenced(text: str) -> str:
    blocks = list(_blocks(text))
    found = _last(_sql_of_block(*block) for block in blocks if not _is_an_aside(*block))
    # A block that calls itself SQL is taken at its word, unless it has nothing but comments.
    return (
        found
        or _last(
            code
            for label, code in blocks
            if _SQL_LABEL.fullmatch(label) and code[_past_comments(code, 0) :][:1].isalpha()
        )
        or _last(_sql_of_block(*block) for block in blocks)
    )


def _is_an_aside(label: str, code: str) -> bool:
    """Another language, or what psql prints for a write. It counts if no other block does."""
    if _SQL_LABEL.fullmatch(label):
        return False
    return label.lower() not in _PLAIN_LABELS or bool(_COMMAND_TAGS.fullmatch(code))


def _sql_of_block(label: str, code: str) -> str:
    if _SQL_LABEL.fullmatch(label) and _has_a_verb(code):
        return code
    if _is_sql(code) and label.lower() not in ("output", "console", "result"):
        return code
    return _in_json(code) if code.startswith(("{", "[")) else ""


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each fenced block's label and content. The last may be left open."""
    marks = _FENCE.finditer(_masked(text))
    for opening in marks:
        mark, start, label = opening[0].strip(), opening.end(), ""
        info = _FENCE_LABEL.match(text, start, start + _GLANCE)
        assert info is not None
        if _SQL_LABEL.fullmatch(info[1]):
            has_code = _is_sql(info[2]) or info[2].lstrip().startswith(("--", "/*"))
            label, start = info[1], info.end(1) if has_code else info.end()
        elif not _is_sql(text[start : start + _GLANCE]):
            label, start = info[1], info.end(1)
        closing = next((each for each in marks if mark in each[0]), None)
        end = len(text) if closing is None else closing.start()
        if closing and text[end - 1] not in " \t\r\n":  # A quoted name may end at the mark.
            end = closing.end() - len(mark)
        code = text[start:end].partition(_BREAK)[0].strip()
        yield label, code if closing else code.removesuffix("\n``").rstrip()


def _in_json(text: str, *, nested: bool = False) -> str:
    """Under a key that names it, or under any key if the text is all JSON."""
    keys = list(_JSON_KEY.finditer(_masked(text)))[::-1]
    named = [key for key in keys if _ANSWER_KEY.search(key[0])]
    for key in named + keys * text.lstrip().startswith("{"):
        if value := _JSON_VALUE.match(text, key.end()):
            with suppress(ValueError):
                content = json.loads(value[2], strict=False).strip()
                if content.startswith("{") and not nested:  # as a tool call's arguments are
                    content = _in_json(content, nested=True)
                sql = _last(code for _, code in _blocks(content)) or content
                if _starts_sql(sql, _past_comments(sql, 0)):
                    return sql
    return ""


def _boxed(text: str) -> str:
    masked, end = _masked(text), len(text)
    for box in reversed(list(_BOXED.finditer(masked))):
        depth = 1
        for brace in re.finditer("[{}]", masked[box.end() : end]):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                end = box.end() + brace.start()
                break
        if _is_sql(sql := text[box.end() : end].strip()):
            return sql
        end = box.start()
    return ""


def _bare(text: str) -> str:
    """SQL that starts a line or follows a label. One that ends as a sentence does counts less."""
    found, at = [], 0
    while at < len(text) and (place := _LINE_OR_LABEL.search(text, at)):
        first = _past_comments(text, place.end())
        if _starts_sql(text, first):
            at = _end_of_sql(text, first)
            sql = text[place.end() : at].strip().lstrip(_INVISIBLE)
            found.append((text[at : at + 1] != ".", sql))
        at = max(at, first, place.start() + 1)
    return _last(sql for alone, sql in found if alone) or _last(sql for _, sql in found)


def _in_a_sentence(text: str) -> str:
    """Explanations quote parts of a query too, so one with a FROM counts more."""
    quoted = (code[2].strip() for code in _INLINE_CODE.finditer(text))
    found = [sql for sql in quoted if _is_sql(sql) and _WHOLE_ENOUGH.search(sql)]
    if not found:
        prose, at = text.partition("```")[0], 0
        while verb := _MID_SENTENCE.search(prose, at):
            at = verb.end()
            if _starts_sql(prose, verb.start()):
                closer = _CLOSERS.get(prose[verb.start() - 1 : verb.start()], "")
                at = max(at, _end_of_sql(prose, verb.start(), closer))
                sql = prose[verb.start() : at].strip()
                whole = r"\b(?:FROM|SET|INTO|TABLE|ON)\b|;$"
                found += [sql] * bool(re.search(whole if verb[0].isupper() else whole.lower(), sql))
    return _last(sql for sql in found if re.search(r"(?i)\bfrom\b", sql)) or _last(found)


def _past_comments(text: str, at: int) -> int:
    comments = _COMMENTS.match(text, at)
    return comments.end() if comments else at


def _is_sql(code: str) -> bool:
    return bool(_STATEMENT.match(code, _past_comments(code, 0)))


def _has_a_verb(code: str) -> bool:
    return bool(_ANY_VERB.match(code, _past_comments(code, 0)))


def _words(text: str, at: int) -> str:
    """The line's first statement or sentence, without its strings and comments."""
    line = _NOT_WORDS.sub("x", text[at : at + _GLANCE].partition("\n")[0].partition("--")[0])
    return _END_OF_WORDS.split(line, maxsplit=1)[0]


def _starts_sql(text: str, at: int) -> bool:
    if not _STATEMENT.match(text, at):
        return False
    words = _words(text, at)
    return not (_ENGLISH.search(words) or words.rstrip().endswith(":"))


def _end_of_sql(text: str, start: int, closer: str = "") -> int:
    """Where the script that starts here gives way to prose or markup, or to its `closer`."""
    end, depth, last, in_a_body = start, 0, "", False
    for token in _SQL_TOKEN.finditer(text, start):
        if token["stop"]:
            break
        unfinished = depth > 0 or last in _WANTS_MORE
        if closer and not unfinished and _closes(text, token.start(), closer):
            break
        if token["lines"]:
            apart = token[0].count("\n") > 1 and not in_a_body
            if _is_prose(text, token.end(), unfinished=unfinished, apart=apart):
                break
            continue
        if not token["comment"]:
            if last == ";" and not _goes_on(text, token, in_a_body=in_a_body):
                break
            last = token[0].upper()
            depth += (last == "(") - (last == ")")
            in_a_body = in_a_body or last in _OPENS_A_BODY
        end = token.end()
    return end


def _closes(text: str, at: int, closer: str) -> bool:
    """A quote may also open a name or a string."""
    return text.startswith(closer, at) and bool(_AFTER_A_CLOSER.match(text, at + len(closer)))


def _goes_on(text: str, token: re.Match[str], *, in_a_body: bool) -> bool:
    """Whether the token after a semicolon is more of the script."""
    words = _words(text, token.start())
    if _starts_sql(text, token.start()):
        return not (in_a_body and words.endswith("."))
    if _BULLET.match(words) or _PLAIN_SENTENCE.match(text, token.start()):
        return False
    if _ENGLISH.search(words) or _SENTENCE_END.search(words):
        return False
    is_a_verb = token[0].islower() and token[0].upper() in _VERBS
    ends_as_sql = bool(_ENDS_AS_SQL.match(text, token.start()))
    return in_a_body or is_a_verb or ends_as_sql or token[0] in ("GO", "/", ";")


def _is_prose(text: str, at: int, *, unfinished: bool, apart: bool) -> bool:
    """Whether a line after some SQL is no longer SQL. `apart` is for a blank line before it."""
    if text.startswith(("--", "/*"), at):
        return bool(re.match(r"-{3,}\s*\n", text[at : at + _GLANCE])) and not unfinished
    words = _words(text, at)
    first = re.match(r"\w*", words)[0]  # type: ignore[index]
    english, ends = bool(_ENGLISH.search(words)), bool(_SENTENCE_END.search(words))
    if unfinished:
        return english and ends
    if _ENDS_AS_SQL.match(text, at):
        return english
    if first.upper() in _CLAUSES:
        plain = bool(_PLAIN_SENTENCE.match(text, at))
        new = apart and first.upper() in _VERBS
        return english or (ends and (first.istitle() or new)) or (apart and plain)
    sentence = bool(re.match(r"[A-Z][a-z]+ [a-z]+ [a-z]+\b", words))
    marked = bool(_MARKDOWN.match(text, at) or (apart and _BULLET.match(text, at)))
    return english or ends or sentence or marked or (apart and bool(first) and not first.isupper())
