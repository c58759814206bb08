"""A profile: the rules by which one benchmark, or `strict`, judges an answer."""

from abc import ABC, abstractmethod
from typing import ClassVar

from sandbox.copies.database import Database
from sandbox.grading.registry import profiles
from sandbox.grading.task import Options, Task
from sandbox.grading.verdict import Verdict
from sandbox.testcases.quirks import Quirks


class Profile(ABC):
    name: ClassVar[str]
    compares: ClassVar[bool] = True
    """Whether it judges by comparing with the gold."""
    takes_tests: ClassVar[bool] = False
    is_default_for_tests: ClassVar[bool] = False
    headline: ClassVar[str] = "Passed"
    """What its benchmark calls the share of answers that pass."""
    reports_non_empty_golds: ClassVar[bool] = False
    """Whether a run also gives that share without the golds that have no rows."""
    uses_test_suites: ClassVar[bool] = False
    """Whether an answer must also pass on the other SQLite files in its database's folder."""

    @abstractmethod
    def judge(self, task: Task, database: Database) -> Verdict:
        """May raise `ScriptFailed`, which becomes the verdict."""

    def as_options(self, task: Task) -> Options | None:
        """Options under which `strict` accepts all that this profile does. None if there are none.

        A counterexample must differ under them.
        """
        return None

    def without_notation(self, task: Task) -> Task:
        """The task as other profiles can read it, where its benchmark writes more than SQL."""
        return task

    def quirks(self, dialect: str) -> Quirks:
        """How its tests' helpers behave, if it takes tests."""
        return Quirks.of(dialect)


def profile_named(name: str) -> Profile:
    found: Profile = profiles()[name]
    return found
