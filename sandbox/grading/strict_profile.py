"""The default profile, which is also the second opinion beside every other."""

from dataclasses import replace

from sandbox.copies.database import Database
from sandbox.grading.by_tests import judge_by_tests
from sandbox.grading.golds import against_any_gold
from sandbox.grading.profile import Profile
from sandbox.grading.strict import judge_strictly
from sandbox.grading.task import Options, Task
from sandbox.grading.verdict import Verdict
from sandbox.testcases.quirks import Quirks


class Strict(Profile):
    name = "strict"
    takes_tests = True

    def judge(self, task: Task, database: Database) -> Verdict:
        if task.has_tests:
            return judge_by_tests(task, database, self.quirks(task.dialect))
        return against_any_gold(task, database, judge_strictly)

    def as_options(self, task: Task) -> Options:
        return task.options

    def quirks(self, dialect: str) -> Quirks:
        return replace(Quirks.of(dialect), honest=True, row_cap=None, ex_base_ignores_errors=False)


PROFILE = Strict()
