"""One module a benchmark."""

from sandbox.benchmarks.base import Format
from sandbox.benchmarks.beaver import Beaver
from sandbox.benchmarks.bird import Bird
from sandbox.benchmarks.critic import Critic
from sandbox.benchmarks.evalbench import EvalBench
from sandbox.benchmarks.livesqlbench import LiveSqlBench
from sandbox.files.record import Record

# A format's fields may include a later one's, so the order matters.
FORMATS = {
    each.name: each for each in (Critic(), LiveSqlBench(), Beaver(), EvalBench(), Bird(), Format())
}


def recognise(record: Record) -> Format:
    return next(each for each in FORMATS.values() if each.recognises(record))


__all__ = ["FORMATS", "Format", "recognise"]
