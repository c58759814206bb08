"""The shapes that a file of answers comes in, as records under the API's names."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sandbox.benchmarks import names
from sandbox.benchmarks.beaver import folder_records
from sandbox.benchmarks.bird import split_prediction
from sandbox.files.record import BadFile, Record, as_text, counted, id_key, quoted
from sandbox.files.records import InputFile, holds_lines, values, whole_text
from sandbox.task_sets.task_set import TaskSet

ANSWER_NAMES = (*names.PREDICTION, *names.OTHER_PREDICTION)
_LONGEST_LABEL = 64


@dataclass(frozen=True)
class AnswerFile:
    """Its records have `pred_sql`, and any of `db_id`, `question`, `attempt` and `samples`."""

    name: str
    records: Iterable[Record]
    shape: Literal["labelled", "keyed", "ordered"]
    """Each record has an `id` or a `position`; or a `key`, which may be either; or nothing."""
    unit: str = "answer"
    """What a message calls one record."""
    caution: str = ""
    """What may have put the count out."""


def open_answers(source: InputFile, task_set: TaskSet) -> AnswerFile:
    """Raises BadFile, as its records may later."""
    if source.path.is_dir():
        found = folder_records(source, "generated", "pred_sql")
        return AnswerFile(source.name, map(answer_record, found), "labelled")
    if holds_lines(source):
        return _from_lines(source, task_set)
    return from_values(source.name, values(source, names.FIELDS))


def from_values(name: str, found: Iterator[tuple[str, Any]]) -> AnswerFile:
    """From the entries of a table or of JSON, each with its place."""
    items: Iterator[tuple[str, Any]] = (
        (place, Record(place, value) if isinstance(value, dict) else value)
        for place, value in found
    )
    head = list(itertools.islice(items, 2))
    if not head:
        raise BadFile(f"{name}: the file has no answers")
    first, items = head[0][1], itertools.chain(head, items)
    if len(head) == 1 and isinstance(first, Record) and _is_mapping(first):
        keyed = (_keyed(f"{name}, key {quoted(k)}", k, v) for k, v in first.fields.items())
        return AnswerFile(name, keyed, "keyed")
    if isinstance(first, Record):
        stream = _records(items, labelled=_is_labelled(first))
        if _is_labelled(first):
            return AnswerFile(name, stream, "labelled")
        return AnswerFile(name, stream, "ordered", "record", "the records have no id")
    if isinstance(first, list) and first and type(first[0]) is int:
        return AnswerFile(name, (_keyed(at, *_pair(at, item)) for at, item in items), "keyed")
    if isinstance(first, list):
        return AnswerFile(name, itertools.starmap(_question_pair, items), "ordered", "pair")
    return AnswerFile(name, itertools.starmap(_string, items), "ordered")


def answer_record(record: Record) -> Record:
    """The fields that pair an answer, and its SQL as a list."""
    given = [name for name in names.OTHER_PREDICTION if record.has(name)]
    if record.has(*names.PREDICTION):
        given = list(names.PREDICTION)
    elif len(given) > 1:
        raise record.fault(f"{' and '.join(given)} could each be the answer; call it pred_sql")
    elif not given:
        has_gold = record.has(*names.OF_TASK["gold_sql"])
        advice = "; to grade the golds themselves, use --pred gold" * has_gold
        raise BadFile(f"{record.lacks('pred_sql')}{advice}")
    value, replies = record.get(*given), record.get("responses")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | None) for item in items):
        raise record.fault("pred_sql: must be a string or a list of strings")
    split = [split_prediction(item or "") for item in items]
    fields = {
        "id": record.get(*names.ID),
        "position": record.get("position"),
        "attempt": record.get("attempt"),
        "question": record.text("question", "nl_prompt", "sql_prompt"),
        "db_id": record.text(*names.DB_ID) or (split[0][1] if split else None),
        "pred_sql": [sql for sql, _ in split if sql],
    }
    # OmniSQL writes the SQL of each sampled reply: they are several answers, not one script.
    if isinstance(replies, list) and len(replies) == len(items) > 1:
        fields["samples"] = [[sql] if sql else [] for sql, _ in split]
    return Record(record.place, {name: v for name, v in fields.items() if v is not None})


def _is_labelled(record: Record) -> bool:
    return record.get(*names.ID, "position") is not None


def _is_mapping(record: Record) -> bool:
    return not record.has(*ANSWER_NAMES, *names.ID, *names.OF_TASK["gold_sql"], "position")


def _records(items: Iterable[tuple[str, Any]], labelled: bool) -> Iterator[Record]:
    for place, item in items:
        if not isinstance(item, Record):
            raise BadFile(f"{place}: expected a JSON object, found {quoted(item)}")
        if _is_labelled(item) and not labelled:
            raise item.fault("has an id, though the first record has none")
        record = answer_record(item)
        yield record if labelled else _with_labels(record, item.fields)


def _with_labels(record: Record, fields: dict[str, Any]) -> Record:
    """`labels` has the values that could be an id under another name."""
    short = {name: id_key(v) for name, v in fields.items() if type(v) in (int, str)}
    labels = {name: text for name, text in short.items() if len(text) <= _LONGEST_LABEL}
    return Record(record.place, {**record.fields, "labels": labels})


def _keyed(place: str, key: object, value: Any) -> Record:
    """A value that holds no SQL is kept as `other`, for the format to allow or refuse."""
    if isinstance(value, dict):
        record = Record(place, value)
        usable = record.has(*ANSWER_NAMES)
    else:
        record = Record(place, {"pred_sql": value})
        items = value if isinstance(value, list) else [value]
        usable = all(isinstance(item, str | None) for item in items)
    fields = answer_record(record).fields if usable else {"pred_sql": [], "other": True}
    return Record(place, {**fields, "key": as_text(key)})


def _pair(place: str, item: Any) -> tuple[Any, str | None]:
    if not (isinstance(item, list) and len(item) == 2 and isinstance(item[1], str | None)):
        raise BadFile(f"{place}: expected a [question, answer] pair, found {_shown(item)}")
    return item[0], item[1]


def _question_pair(place: str, item: Any) -> Record:
    question, sql = _pair(place, item)
    record = answer_record(Record(place, {"question": question, "pred_sql": sql}))
    return _with_labels(record, {"the first of each pair": question})


def _string(place: str, item: Any) -> Record:
    if not isinstance(item, str | None):
        raise BadFile(f"{place}: expected SQL in a string, found {_shown(item)}")
    return answer_record(Record(place, {"pred_sql": item}))


def _shown(item: Any) -> str:
    return quoted(item.fields if isinstance(item, Record) else item)


def _from_lines(source: InputFile, task_set: TaskSet) -> AnswerFile:
    """A blank line is an empty answer only if that gives each task one."""
    lines = list(enumerate(whole_text(source).removesuffix("\n").split("\n"), 1))
    written = [(number, line) for number, line in lines if line.strip()]
    if not written:
        raise BadFile(f"{source.name}: the file has no answers")
    format, tasks, used = task_set.format, task_set.size_of_file(), written[-1][0]
    caution = ""
    if not format.blank_lines_end_sessions and len(written) != tasks:
        if tasks in (used, len(lines)):
            written = lines[:tasks]
        elif used > len(written):
            caution = f"it also has {counted(used - len(written), 'blank line')}"
    databases = {db_id for _, db_id, _ in task_set.databases()}

    def record(number: int, line: str) -> Record:
        sql, tab, last = line.rstrip().rpartition("\t")
        fields = {"pred_sql": line.strip()}
        if format.answers_end_at_tab:
            fields = {"pred_sql": line.strip().partition("\t")[0]}
        elif tab and last.strip() in databases and not split_prediction(line)[1]:
            fields = {"pred_sql": sql.strip(), "db_id": last.strip()}  # as in a gold file
        return answer_record(Record(f"{source.name}, line {number}", fields))

    return AnswerFile(source.name, itertools.starmap(record, written), "ordered", "line", caution)
