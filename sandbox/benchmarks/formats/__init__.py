"""One module a benchmark."""

from sandbox.benchmarks.formats.base import Format
from sandbox.benchmarks.formats.beaver import Beaver
from sandbox.benchmarks.formats.bird import Bird
from sandbox.benchmarks.formats.critic import Critic
from sandbox.benchmarks.formats.livesqlbench import LiveSqlBench
from sandbox.benchmarks.record import Record

# A format's fields may include a later one's, so the order matters.
FORMATS = {each.name: each for each in (Critic(), LiveSqlBench(), Beaver(), Bird(), Format())}


def recognise(record: Record) -> Format:
    return next(each for each in FORMATS.values() if each.recognises(record))


__all__ = ["FORMATS", "Format", "recognise"]
