"""A run as JUnit XML, for a CI system's pages: one test case for each answer."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring

from sandbox.benchmarks.base import as_script
from sandbox.runs.sharing import Sharing
from sandbox.runs.store import Item, Run, Store
from sandbox.runs.summary import Summary

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_QUESTION_SHOWN = 200


def junit_report(store: Store, run: Run, summary: Summary, with_solutions: bool) -> Iterator[str]:
    """A wrong answer is a failure, and a verdict without a score an error."""
    errors = summary.total.unscored if summary.total else 0
    counts = {
        "tests": run.answers,
        "failures": run.done - run.passed - errors,
        "errors": errors,
        "skipped": run.answers - run.done,
    }
    suite = Element("testsuite", {name: str(n) for name, n in counts.items()}, name=run.name)
    opening = _text(suite).removesuffix("</testsuite>")
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n{opening}\n'
    sharing = Sharing(store, run)
    for item in store.verdicts.each(run.id):
        scored = bool(item.verdict and item.verdict["score"] is not None)
        yield _text(_case(item if with_solutions else sharing.item(item), scored)) + "\n"
    yield "</testsuite>\n</testsuites>\n"


def _case(item: Item, scored: bool) -> Element:
    entry, verdict = item.entry, item.verdict
    name = f"{entry.id}{f' (answer {item.attempt + 1})' if item.attempt else ''}"
    if entry.question:
        name += f": {entry.question[:_QUESTION_SHOWN]}"
    case = Element("testcase", classname=entry.db_id, name=name)
    if verdict is None:
        SubElement(case, "skipped")
    elif verdict["status"] != "passed":
        kind = verdict["reason"] or verdict["status"]
        fault = SubElement(
            case, "failure" if scored else "error", type=kind, message=verdict["message"]
        )
        fault.text = f"Answer:\n{as_script(item.pred_sql)}\n\nGold:\n{as_script(entry.gold_sql)}"
    return case


def _text(element: Element) -> str:
    return _NOT_XML.sub("\ufffd", tostring(element, "unicode", short_empty_elements=False))
