"""Part of check_compose: `check_stack.py PORT`, with the stack's configuration as JSON input."""

import json
import os
import sys

import httpx

import dialects

CONFINED = """
def test_case(pred_sqls, sol_sqls, db_name, conn):
    import os, socket
    attempts = {
        "read the service's environment": lambda: open("/proc/1/environ").read(),
        "list the data": lambda: os.listdir("/data"),
        "list the home": lambda: os.listdir("/var/lib/sqlsandbox"),
        "make a socket": socket.socket,
        "fork": lambda: os.fork() or os._exit(0),
    }
    for name, attempt in attempts.items():
        try:
            attempt()
        except PermissionError:
            continue
        raise AssertionError(f"a test could {name}")
    assert not [name for name in os.environ if name.startswith("SQLSANDBOX")]
"""


def check_configuration(stack: dict) -> None:
    assert stack["networks"]["engines"]["internal"]
    for name, service in stack["services"].items():
        assert service["cap_drop"] == ["ALL"], name
        assert "docker.sock" not in json.dumps(service), name
        if name in dialects.NAMES:
            assert list(service["networks"]) == ["engines"] and "ports" not in service, name
    for name in ("postgresql", "mysql"):
        arguments = list(dialects.get(name).recipe.image.arguments)
        assert stack["services"][name]["command"] == arguments, f"{name} should run {arguments}"


def check_service(client: httpx.Client) -> None:
    task = {"dialect": "postgresql", "db_id": "club", "pred_sql": "SELECT 1"}
    task |= {"gold_sql": "SELECT 1", "test_cases": [CONFINED]}
    assert client.post("/v1/test-cases", json=task).status_code == 401
    client.headers["Authorization"] = f"Bearer {os.environ['SQLSANDBOX_API_KEY']}"
    verdict = client.post("/v1/test-cases", json=task).json()
    assert verdict["status"] == "passed", verdict


check_configuration(json.load(sys.stdin))
with httpx.Client(base_url=f"http://127.0.0.1:{sys.argv[1]}", timeout=300, trust_env=False) as link:
    check_service(link)
