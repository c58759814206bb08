"""How a run is graded."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from sandbox.benchmarks.entry import Entry
from sandbox.grading.profile import profile_named
from sandbox.grading.task import DialectName, Moment, Options, ProfileName, Seconds, Task

_OF_THE_RUN = {"strict", "sample", "seed", "options"}


def _checked(options: Any) -> Any:
    """A form sends them as JSON text."""
    given = json.loads(options) if isinstance(options, str) else options or {}
    return Options.model_validate(given).model_dump(exclude_unset=True)


class RunOptions(BaseModel):
    """What is set here replaces what the tasks say."""

    model_config = ConfigDict(frozen=True)

    profile: ProfileName | None = Field(None, description="Defaults to the benchmark's own.")
    gold_dialect: DialectName | None = None
    now: Moment = Field(None, description="Pins every task's clock. ISO 8601.")
    timeout_s: Seconds | None = None
    options: Annotated[dict[str, Any], BeforeValidator(_checked)] = Field(
        {}, description="Comparison options. Each replaces a task's option of that name."
    )
    privileged: bool = False
    r_ves: bool = Field(False, description="Also time correct answers, one task at a time.")
    refute: bool = Field(False, description="Look for a counterexample to each pass.")
    strict: bool = Field(False, description="Also run test cases under `strict`.")
    sample: int | None = Field(None, ge=1, description="Grade this many tasks, in proportion.")
    seed: int = Field(0, description="Which sample.")

    @property
    def changes_tasks(self) -> bool:
        return bool(self.options or self._replacements)

    def task(self, entry: Entry, pred_sql: Sequence[str] = ()) -> Task:
        """The task as this run grades it. Raises InvalidTask."""
        options = {**entry.fields.get("options", {}), **self.options}
        task = entry.task(pred_sql, options=options, **self._replacements)
        own = entry.fields["profile"]
        return task if task.profile == own else profile_named(own).without_notation(task)

    @property
    def _replacements(self) -> dict[str, Any]:
        return {name: value for name, value in self if value and name not in _OF_THE_RUN}
