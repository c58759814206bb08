"""LiveSQLBench, whose files are BIRD-CRITIC's without the SQL to repair."""

from sandbox.benchmarks.critic import Critic
from sandbox.files.record import Record


class LiveSqlBench(Critic):
    name = "livesqlbench"
    title = "LiveSQLBench"
    profile = "livesqlbench"
    without_solutions = (
        "LiveSQLBench's authors send sol_sql and test_cases by e-mail, as "
        "https://github.com/bird-bench/livesqlbench describes; pass their file with --solutions"
    )

    def recognises(self, record: Record) -> bool:
        return record.has("instance_id") and record.has("selected_database")
