"""The LIMITs inside a statement, other than the one that cuts its own result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dialects.analysis import Query
from dialects.functions import names
from dialects.words import Word

_WRITE_OPTIONS = names("low_priority ignore or abort fail replace rollback")
_AFTER_A_QUERY = (("on", "conflict"), ("on", "duplicate"), ("with", "data"))


class Cut(NamedTuple):
    """A query with an ORDER BY and a LIMIT, and the text of the statement around it."""

    query: Query
    before: str
    after: str
    with_clause: str
    """What it needs to run alone."""
    is_of_a_write: bool = False
    """The LIMIT is an UPDATE's or a DELETE's own, and `query` selects the rows that it keeps."""

    def keeping(self, rows_sql: str, columns: Sequence[str] = ()) -> str:
        """The statement, with the rows of another query in place of those that the LIMIT keeps."""
        if self.is_of_a_write:
            row = ", ".join(map(self.query.dialect.quote, columns))
            rows_sql = f"(({row}) IN (SELECT * FROM ({rows_sql}) kept)) IS NOT FALSE "
        return f"{self.before}{rows_sql}{self.after}"


def cuts_in(statement: Query) -> list[Cut]:
    """The innermost first. Those in the definition of a view or a routine cut nothing yet."""
    head = [word.text for word in statement.words[:5]]
    if not statement.may_cut or (head[0] in ("create", "alter") and "table" not in head):
        return []
    found = [
        Cut(query, before, after, _with_clause(statement, len(before)))
        for query, before, after in statement.subqueries_that_cut()
    ]
    found += _outermost(statement)
    return [cut for cut in found if (sort := cut.query.sorting) and sort.keys and sort.cuts]


def _outermost(statement: Query) -> Iterator[Cut]:
    """As in INSERT ... SELECT, CREATE TABLE ... AS SELECT, and DELETE ... LIMIT."""
    sql, dialect = statement.sql, statement.dialect
    words = [word for word in statement.words if not word.depth]
    texts = [word.text if word.kind in ("name", "mark") else "" for word in words]

    def start_of(*wanted: str) -> int:
        places = (word.start for word, text in zip(words, texts, strict=True) if text in wanted)
        return next(places, len(sql))

    if "select" in texts and (statement.sorting is None or {"insert", "into"} & {*texts}):
        start = start_of("select")
        pairs = zip(words, texts, texts[1:], strict=False)
        ends = [word.start for word, *pair in pairs if tuple(pair) in _AFTER_A_QUERY]
        end = min([start_of("returning", ";"), *ends])
        query = Query(sql[start:end], dialect)
        yield Cut(query, sql[:start], f" {sql[end:]}", _with_clause(statement, start))
    elif texts[0] in ("update", "delete") and {"order", "limit"} <= {*texts}:
        where, order = start_of("where", "order"), start_of("order")
        table = sql[start_of("from") + len("from") : where]
        if texts[0] == "update":
            first = next(word.start for word in words[1:] if word.text not in _WRITE_OPTIONS)
            table = sql[first : start_of("set")]
        condition = f"({sql[where + len('where') : order]}) AND " if where < order else ""
        query = Query(f"SELECT * FROM {table} {sql[where:]}", dialect)
        yield Cut(query, f"{sql[:where]} WHERE {condition}", sql[order:], "", True)


def _with_clause(statement: Query, place: int) -> str:
    """The common table expressions that are in scope at `place`."""
    words = [word for word in statement.words if word.start < place]
    lists, is_recursive = [], False
    for index, word in enumerate(words[:-1]):
        later = words[index + 1 :] if word[:2] == ("name", "with") else ()
        if later and all(each.depth >= word.depth for each in later):
            is_recursive |= later[0].text == "recursive"
            later = later[later[0].text == "recursive" :]
            if end := _end_of_definitions([each for each in later if each.depth == word.depth]):
                lists.append(statement.sql[later[0].start : end])
    return f"WITH {'RECURSIVE ' * is_recursive}{', '.join(lists)} " if lists else ""


def _end_of_definitions(words: Sequence[Word]) -> int | None:
    """Of the last whole one in `a AS (), b () AS (), ...`. `words` are all at one depth."""
    end, is_in_body = None, False
    if len(words) < 2 or words[1].text not in ("as", "("):
        return None
    for index, word in enumerate(words):
        is_in_body |= word[:2] == ("name", "as")
        if is_in_body and word[:2] == ("mark", ")"):
            end, is_in_body = word.end, False
            if [each.text for each in words[index + 1 : index + 2]] != [","]:
                break
    return end
