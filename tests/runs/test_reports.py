"""What is made of stored verdicts. These are written straight to the store, with no engine."""

import dataclasses
import io
import json
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.table import Table
from rich.text import Text

from dialects.results import PlanNode
from sandbox.cli.gate import Gate
from sandbox.cli.terminal import Terminal
from sandbox.files.record import BadFile
from sandbox.grading.verdict import ComparedPlan, Diff, Error, TestOutcome, Verdict
from sandbox.runs.diff import diff_runs
from sandbox.runs.export import export_run
from sandbox.runs.junit import junit_report
from sandbox.runs.options import RunOptions
from sandbox.runs.pages.report import standalone_report
from sandbox.runs.statistics import paired_interval
from sandbox.runs.store import Store
from sandbox.runs.store.annotations import Judgement
from sandbox.runs.store.verdicts import Graded
from sandbox.runs.summary import summarise
from sandbox.settings import Settings
from sandbox.task_sets.predictions import answer_from_tasks, answer_with_gold
from tests.support.service import scratch_home
from tests.task_sets.test_files import read, source

TASK = {"id": 1, "db_id": "shop", "gold_sql": "SELECT 1", "pred_sql": "SELECT 2"}
PASSED, FAILED = (Verdict(status=status, message="So.") for status in ("passed", "failed"))

TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from('\0\x1b\ud800"<'), max_size=6)
NUMBER = st.none() | st.floats()
ROWS = st.lists(
    st.lists(NUMBER | TEXT | st.dictionaries(TEXT, TEXT, max_size=2), max_size=2), max_size=2
)
NODES = st.recursive(
    st.builds(PlanNode, TEXT, TEXT, TEXT, NUMBER, NUMBER),
    lambda inner: st.builds(PlanNode, TEXT, children=st.lists(inner, max_size=2)),
    max_leaves=3,
)
VERDICTS = st.builds(
    Verdict,
    id=...,
    reason=st.none() | TEXT,
    message=TEXT,
    match_source=...,
    strict=...,
    provenance=...,
    metrics=st.dictionaries(st.sampled_from(["soft_f1", "r_ves"]), st.floats(0, 1)),
    diff=st.none() | st.builds(Diff, missing=ROWS, extra=ROWS),
    tests=st.lists(st.builds(TestOutcome, message=TEXT, output=TEXT), max_size=2),
    plans=st.lists(st.builds(ComparedPlan, root=NODES), max_size=2),
    error=st.none() | st.builds(Error, message=TEXT),
    warnings=st.lists(TEXT, max_size=2),
)


@pytest.fixture(scope="module")
def store():
    with scratch_home() as home, Store(Settings(home=home)) as store:
        yield store


def stored(store, tasks, verdicts, answer=answer_from_tasks, options=None, **files):
    with read(store.home, "tasks.json", tasks, **files) as task_set:
        answer(task_set)
        task_set.notes.append(f"{store.home}/answers.json: a note")
        saved = store.task_sets.save(task_set)
        run = store.runs.create("run", saved.id, task_set, options or RunOptions())
    store.verdicts.record(run.id, [Graded(n, 0, verdict) for n, verdict in enumerate(verdicts)])
    return store.runs.get(run.id)


def shared(store, run, with_solutions=False):
    junit = junit_report(store, run, summarise(store, run), with_solutions)
    return "".join(standalone_report(store, run, with_solutions)), "".join(junit)


@settings(max_examples=40, suppress_health_check=[HealthCheck.too_slow])
@given(VERDICTS)
def test_any_verdict_is_stored_read_back_and_reported(store, verdict):
    run = stored(store, [TASK], [verdict])
    found = store.verdicts.get(run.id, 0).verdict
    assert json.dumps(found, sort_keys=True) == json.dumps(
        dataclasses.asdict(verdict), sort_keys=True
    )
    assert sum(w.count for w in summarise(store, run).warnings.values()) == len(verdict.warnings)
    assert len(list(export_run(store, run, "csv"))) == 2
    suite = ElementTree.fromstring(shared(store, run)[1])[0]
    counts = [len(suite.findall(f"testcase/{kind}")) for kind in ("failure", "error")]
    assert counts == [int(suite.get("failures")), int(suite.get("errors"))]
    assert counts == [verdict.score == 0, verdict.score is None]


@pytest.mark.parametrize("answer", [answer_from_tasks, answer_with_gold])
def test_a_shared_report_has_no_private_solution_and_no_local_path(store, answer):
    quoting = Verdict(
        status="failed",
        message="secret",
        diff=Diff(1, 1, [["secret"]], [["secret"]], "secret"),
        tests=[TestOutcome("secret", "failed", "secret", "secret")],
        plans=[ComparedPlan("new", 1, PlanNode("secret"))],
        error=Error("gold", 0, "other", "secret", "secret"),
    )
    local = Verdict(status="failed", message=f"Public, but see {store.home}/x")
    unserved = Verdict(status="sandbox_error", message="No engine in /opt/elsewhere")
    solution = {"id": 1, "sol_sql": "SELECT 'secret'", "test_cases": "secret", "note": "secret"}
    solution |= {"checks": [{"sql": "SELECT 1", "rows": [["secret"]]}]}
    solution |= {"right_answers": "SELECT 'secret'", "wrong_answers": "SELECT 'secret', 1"}
    run = stored(
        store,
        [{**TASK, "id": n, "gold_sql": "SELECT open"} for n in (1, 2, 3)],
        [quoting, local, unserved],
        answer,
        solutions=source(store.home, "solutions.json", [solution]),
    )
    store.annotations.add(run.id, 0, 0, Judgement(source="model", author="m", reasoning="secret"))
    for text in shared(store, run):
        assert [word for word in ("secret", str(store.home), "/opt/") if word in text] == []
        assert "SELECT open" in text
        assert "Public, but see" in text
    assert all("secret" in text for text in shared(store, run, with_solutions=True))


def test_a_diff_gives_groups_an_interval_and_how_the_runs_differ(store):
    tasks = [
        {**TASK, "id": n, "question": "Why?", "difficulty": ("hard", "easy")[n < 8]}
        for n in range(11)
    ]
    before = stored(store, tasks, [FAILED] * 8 + [PASSED] * 3)
    assert diff_runs(store, before, before).notes == []
    tasks[0]["gold_sql"] = "SELECT 3"
    after = stored(store, tasks[:10], [PASSED] * 9 + [FAILED], options=RunOptions(profile="bird"))
    diff = diff_runs(store, before, after)
    groups = [(name, g.fixed_count, g.broken_count) for name, g in diff.by["difficulty"].items()]
    assert groups == [("easy", 8, 0), ("hard", 0, 1)]
    assert diff.p_value == pytest.approx(20 / 512)
    assert (diff.low, diff.high) == pytest.approx((18.6, 98.1), abs=0.1)
    left_out, changed, profile = diff.notes
    assert "1 of the first's 11 and 0 of the second's 10" in left_out
    assert "changed for 1 task" in changed
    assert "profile: strict, then bird" in profile


def test_no_change_has_an_interval_that_narrows_with_more_tasks():
    (low, high), (_, narrower) = paired_interval(0, 0, 10), paired_interval(0, 0, 1000)
    assert -low == high > narrower > 0


@pytest.mark.parametrize("from_file", [True, False])
def test_a_baseline_follows_questions_without_ids_when_rows_are_added(store, from_file):
    def tasks(*questions):
        return [
            {"db_id": "shop", "question": q, "gold_sql": "x", "pred_sql": "y"} for q in questions
        ]

    earlier = stored(store, tasks("a", "b", "gone"), [PASSED, FAILED, PASSED])
    lines = source(store.home, "baseline.jsonl", "".join(export_run(store, earlier, "jsonl")))
    baseline = str(lines.path) if from_file else earlier.id
    task_set = read(store.home, "t.json", tasks("new", "b", "a"))
    gate = Gate.of(None, baseline, store, task_set)
    run = stored(store, tasks("new", "b", "a"), [FAILED] * 3)
    [breach] = gate.breaches(store, run, summarise(store, run), False)
    assert [task.question for task in breach.tasks] == ["a"]
    assert "1 task that passed" in task_set.notes[0]
    with pytest.raises(BadFile, match="none of these tasks"):
        Gate.of(None, baseline, store, read(store.home, "t.json", tasks("other")))


def test_a_score_on_the_line_is_not_under_it(store):
    run = stored(store, [TASK, {**TASK, "id": 2}], [PASSED, FAILED])
    summary = summarise(store, run)
    assert [len(list(Gate(line).breaches(store, run, summary, False))) for line in (50, 50.01)] == [
        0,
        1,
    ]


def test_a_runs_options_join_the_tasks_own(store):
    [entry] = read(store.home, "t.json", [{**TASK, "options": {"rel_tol": 1, "abs_tol": 1}}])
    options = RunOptions(options={"abs_tol": 2}).task(entry).options
    assert (options.rel_tol, options.abs_tol) == (1, 2)


def test_no_text_sends_escape_codes_to_a_terminal():
    text, table = "a\x1b]0;title\x07\x9b2J\r\ud800", Table("Name", box=None, header_style=None)
    table.add_row(text)
    console = Terminal(file=io.StringIO(), force_terminal=True, width=80)
    for shown in (text, Text(text), table):
        console.print(shown)
    assert console.file.getvalue().replace("\n", "").isprintable()
    assert console.file.getvalue().count(r"a\x1b]0;title") == 3
