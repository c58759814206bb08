"""One call. Given SQL with an issue, it asks for a repair."""

from sqlsandbox_client.generation.workbench import Workbench


def answer(bench: Workbench) -> str:
    return bench.write_sql("write", bench.briefing())
