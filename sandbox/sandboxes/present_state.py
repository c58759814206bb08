"""Judges what a sandbox holds now. The job's first template is a snapshot of it."""

from dataclasses import replace
from functools import partial

from dialects.errors import SqlError
from dialects.results import Result
from sandbox.copies.database import Database
from sandbox.copies.outcome import Outcome, ScriptFailed
from sandbox.grading import writes
from sandbox.grading.by_tests import verdict_of_trial
from sandbox.grading.checks import run_checks
from sandbox.grading.compare.judgement import Judgement
from sandbox.grading.golds import against_each
from sandbox.grading.grade import completed
from sandbox.grading.profile import profile_named
from sandbox.grading.protocol.helpers import Helpers
from sandbox.grading.protocol.trial import Trial, run_tests
from sandbox.grading.task import Task
from sandbox.grading.verdict import Verdict

_ONLY_READS = SqlError("not_comparable", "it only reads, so it needs a pred_sql to compare with")


def grade_present_state(task: Task, database: Database) -> Verdict:
    snapshot = database.with_setup(database.setup._replace(sql=(), clean_up_sql=()))
    try:
        if task.has_tests:
            verdict = _test(task, snapshot)
        else:
            verdict = against_each(task.each_gold(), database.for_gold, partial(_verdict, snapshot))
    except ScriptFailed as failure:
        verdict = Verdict.of_error(failure.error)
    return completed(verdict, task, database)


def _test(task: Task, snapshot: Database) -> Verdict:
    quirks = profile_named(task.profile).quirks(task.dialect)
    trial = Trial()
    if task.test_cases:
        with snapshot.connect(remember=False) as copy:
            trial = run_tests(Helpers(task, copy, quirks), quirks.no_result, snapshot)
    trial.tests += run_checks(task, snapshot, Outcome(task.pred_script()._replace(items=())))
    return verdict_of_trial(trial, snapshot, quirks)


def _verdict(snapshot: Database, task: Task, original: Database) -> Verdict:
    try:
        return _compare(task, original, snapshot)
    except ScriptFailed as failure:
        return Verdict.of_error(failure.error)


def _compare(task: Task, original: Database, snapshot: Database) -> Verdict:
    if task.gold_result is not None:
        raise ScriptFailed.of("gold", None, _ONLY_READS)
    gold = original.run(task.gold_script()).checked()
    if not gold.changes:
        raise ScriptFailed.of("gold", None, _ONLY_READS)
    writes.check_gold(replace(gold, result=Result()), original)
    present = original.adopt(snapshot, task.pred_script())
    found = writes.difference(task, original, gold, present)
    found = found or Judgement(True, None, "The database is as the gold leaves it.")
    return found.verdict(original.dialect)
