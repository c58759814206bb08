"""LiveSQLBench, whose files are BIRD-CRITIC's without the SQL to repair."""

from dataclasses import replace

from sandbox.benchmarks.critic import Critic, CriticProfile
from sandbox.files.record import Record
from sandbox.testcases.quirks import Quirks


class LiveSqlBench(Critic):
    name = "livesqlbench"
    precedence = 40
    title = "LiveSQLBench"
    profile = "livesqlbench"
    without_solutions = (
        "LiveSQLBench's authors send sol_sql and test_cases by e-mail, as "
        "https://github.com/bird-bench/livesqlbench describes; pass their file with --solutions"
    )

    def recognises(self, record: Record) -> bool:
        return record.has("instance_id") and record.has("selected_database")


class LiveSqlBenchProfile(CriticProfile):
    name = "livesqlbench"
    is_default_for_tests = False

    def quirks(self, dialect: str) -> Quirks:
        return replace(Quirks.of(dialect), rounds=True, default_test_category="Query")


FORMAT, PROFILE = LiveSqlBench(), LiveSqlBenchProfile()
