"""How many copies a task takes, on a real SQLite with the front process left out."""

from contextlib import nullcontext

import pytest

from dialects.base import Access
from sandbox.conformance import open_rig
from sandbox.copies.cache import Cache
from sandbox.copies.database import Database, Job
from sandbox.copies.lender import Lender
from sandbox.copies.notes import Notes
from sandbox.copies.outcome import Setup
from sandbox.grading.grade import grade
from sandbox.grading.registry import profile_names
from sandbox.grading.task import Task

TABLE = (
    "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)",
    "INSERT INTO t VALUES (1, 1), (2, 2)",
)


class Front:
    def __init__(self, engine):
        self.engine, self.borrowed = engine, []

    def borrow(self, template, access):
        self.borrowed.append(access)
        return self.engine.clone(template, access), []

    def give_back(self, copy, usage):
        self.engine.drop(copy)

    def shared_setup(self):
        return nullcontext()

    def recall(self, *_):
        return None

    share = offer = recall


@pytest.fixture(scope="module")
def rig(settings):
    with open_rig("sqlite", settings) as rig:
        yield rig


@pytest.fixture
def grading(rig, settings):
    front = Front(rig.engine)
    cache = Cache(Lender(front, settings))

    def private_copies(**fields):
        task = Task.parse({"db_id": "any", "preprocess_sql": TABLE, **fields})
        job = Job(cache, Notes())
        database = Database(job, rig.template, True, Setup(task.preprocess_sql, (), 30))
        front.borrowed.clear()
        verdict = job.do(lambda: grade(task, database))
        return (verdict.strict or verdict).reason, front.borrowed.count(Access.PRIVATE)

    yield private_copies
    cache.drop_copies(rig.template)


@pytest.mark.parametrize("profile", [*profile_names(with_tests=False)])
@pytest.mark.parametrize("wrong", ["UPDATE t SET n = 9", "UPDATE t SET n = 5 WHERE id = 7"])
def test_a_wrong_update_takes_two_copies_at_most(grading, profile, wrong):
    task = {"gold_sql": "UPDATE t SET n = 5 WHERE id = 1", "pred_sql": wrong, "profile": profile}
    reason, copies = grading(**task)
    assert reason == "state"
    assert copies <= 2


def test_a_gold_that_writes_is_run_for_the_first_answer_only(grading):
    gold = "DELETE FROM t WHERE id = 1"
    preds = ("DELETE FROM t", "DELETE FROM t WHERE n = 1")
    assert [grading(gold_sql=gold, pred_sql=sql) for sql in preds] == [("state", 2), (None, 1)]


@pytest.mark.parametrize("profile", profile_names(with_tests=True))
def test_a_wrong_update_takes_two_copies_at_most_under_tests(grading, profile):
    test = "def test_case(*arguments): assert ex_base(*arguments)"
    task = {"gold_sql": "UPDATE t SET n = 5 WHERE id = 1", "pred_sql": "UPDATE t SET n = 9"}
    reason, copies = grading(**task, profile=profile, test_cases=[test])
    assert reason == "test_failed"
    assert copies <= 2
