import subprocess

from sandbox.cli.demo import DATABASES
from tests.support.service import COMMAND, Service


def test_schemathesis_finds_no_server_error_or_wrong_shape(home):
    # No server engine is in reach, so that no generated request waits for one to start.
    with Service(home, data=DATABASES, runtime="external") as service:
        (home / "schemathesis.toml").write_text(
            '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", "503"]\n'
        )
        checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
        options = [
            "--checks",
            checks,
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--phases",
            "examples,fuzzing",
        ]
        program = COMMAND.replace("bin/sqlsandbox", "bin/schemathesis")
        result = subprocess.run(
            [program, "run", f"{service.url}/openapi.json", *options],
            cwd=home,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout[-6000:]
