"""Answers a task set, writes the predictions in its benchmark's format, and grades them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlsandbox_client.clients import Client
from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.generation.events import EventLog
from sqlsandbox_client.generation.model import Model
from sqlsandbox_client.generation.question import Question
from sqlsandbox_client.generation.running import report, work_through
from sqlsandbox_client.generation.workbench import Options, Workbench
from sqlsandbox_client.shapes import Json

_FAULTS = {
    "no_sql": "the reply held no SQL, which scores 0",
    "cut_off": "the reply was cut off; raise --max-tokens",
}


@dataclass(frozen=True)
class Generation:
    client: Client
    model: Model
    log: EventLog
    method: Callable[[Workbench], str]
    options: Options

    def answer_all(self, questions: Sequence[Question], concurrency: int) -> list[Json]:
        """The answers that there are, earlier starts' included."""
        waiting = [each for each in questions if not self.log.find("answer", str(each.position))]
        jobs = {f"{each.id} at {each.position}": partial(self._answer, each) for each in waiting}
        work_through(jobs, self.model, concurrency)
        events = list(filter(None, (self.log.find("answer", str(q.position)) for q in questions)))
        for fault, meaning in _FAULTS.items():
            if faulty := [event["id"] for event in events if event["fault"] == fault]:
                report(faulty, meaning)
        return [{"position": int(event["task"]), "pred_sql": event["sql"]} for event in events]

    def _answer(self, question: Question) -> None:
        bench = Workbench(question, self.options, self.model, self.client)
        sql = self.method(bench)
        fault = "cut_off" if bench.was_cut_off else None if sql else "no_sql"
        self.log.add("answer", str(question.position), id=question.id, sql=sql, fault=fault)


def write_predictions(client: Client, task_set_id: str, answers: Sequence[Json], out: Path) -> Path:
    written = []
    for name, content in client.format_predictions(task_set_id, answers).items():
        written.append(path := out / name)
        if not path.resolve().is_relative_to(out.resolve()):
            raise UsageError(f"The service named a file outside {out}: {name}")
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8", errors="backslashreplace")
    return written[0] if written[0].parent == out else written[0].parent
