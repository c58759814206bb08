"""How a run is graded."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from sandbox.grading.task import DialectName, Profile, Seconds

_OF_THE_RUN = {"strict", "sample", "seed"}


class RunOptions(BaseModel):
    """What is set here replaces what the tasks say."""

    model_config = ConfigDict(frozen=True)

    profile: Profile | None = Field(None, description="Defaults to the benchmark's own.")
    gold_dialect: DialectName | None = None
    timeout_s: Seconds | None = None
    privileged: bool = False
    r_ves: bool = Field(False, description="Also time correct answers, one task at a time.")
    strict: bool = Field(False, description="Also run test cases under `strict`.")
    sample: int | None = Field(None, ge=1, description="Grade this many tasks, in proportion.")
    seed: int = Field(0, description="Which sample.")

    @property
    def task_changes(self) -> dict[str, Any]:
        names = RunOptions.model_fields.keys() - _OF_THE_RUN
        return {name: getattr(self, name) for name in names if getattr(self, name)}
