"""Against a live service and a fake model endpoint."""

import json
import re
import subprocess
import sys
import threading

import pytest

from sqlsandbox_client import cli
from sqlsandbox_client.bundling import write_bundle
from tests.support.endpoint import refuse, say, scripted, use
from tests.support.service import COMMAND

RIGHT = "SELECT COUNT(*) FROM item"
TASKS = [
    {
        "question_id": n,
        "db_id": "shop",
        "question": f"How many items, number {n}?",
        "evidence": "EVIDENCE",
        "SQL": "SELECT COUNT(id) /* WITHHELD */ FROM item",
        "tables": ["shop#sep#ITEM"],
        "domain_knowledge": ["KNOWLEDGE", "more"],
    }
    for n in range(2)
]


@pytest.fixture
def files(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "tasks.json").write_text(json.dumps(TASKS))
    solved = [
        {"question": "Name the tools", "SQL": "SELECT name FROM item"},
        {"question": "How many sales?", "SQL": "SELECT COUNT(*) FROM sale"},
    ]
    (tmp_path / "examples.json").write_text(json.dumps(solved + TASKS[:1]))
    return tmp_path


@pytest.fixture
def command(files, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["sqlsandbox-client", *arguments])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, "".join(capsys.readouterr())

    return command


def generating(url, *more):
    return "generate", "tasks.json", "--model", "m", "--base-url", url, "--out", "out", *more


def capable(body):
    """Its first SQL is broken where the method can mend that."""
    text, last = json.dumps(body["messages"]), body["messages"][-1]
    if tools := [tool["function"]["name"] for tool in body.get("tools", ())]:
        if last["role"] == "user":
            return (
                use("run_sql", sql="SELECT name FROM item")
                if "run_sql" in tools
                else use("grep_pages", text="axe")
            )
        return say(RIGHT if "axe" in last["content"] else "")
    if "no such table" in text:
        return say(RIGHT)
    if "Write no SQL yet" in text or "one word" in text:
        return say("item: single")
    if "What it needs" in text or "What the data looks like" in text:
        return say("SELECT * FROM items")
    return say(f"```sql\n{RIGHT}\n```")


@pytest.mark.parametrize(
    "method",
    [
        ["direct"],
        ["few-shot", "--examples", "examples.json", "--shots", "1", "--limit", "1"],
        ["decompose"],
        ["vote", "--candidates", "2"],
        ["agent"],
        ["agent", "--bundle", "bundle"],
    ],
    ids=" ".join,
)
def test_a_method_survives_limits_cuts_and_a_kill(command, client, files, method):
    write_bundle(client, "sqlite", "shop", files / "bundle")
    requests, stalled, killed = [], threading.Event(), threading.Event()

    def script(body):
        requests.append(body)
        if len(requests) == 1:
            return refuse(429, "slow down")
        if len(requests) == 2:
            return say("```sql\nSELECT COU", "length")
        if len(requests) == 4:
            stalled.set()
            killed.wait(60)
        return capable(body)

    with scripted(script) as url:
        arguments = generating(
            url, "--max-tokens", "50", "--concurrency", "1", "--grade", "--method", *method
        )
        with subprocess.Popen([f"{COMMAND}-client", *arguments]) as first:
            assert stalled.wait(60)
            first.kill()
        killed.set()
        code, output = command(*arguments)
    assert (code, re.search(r"Passed (\d) of \1: 100.00", output) is not None) == (0, True), output
    events = [json.loads(line) for line in (files / "out/events.jsonl").read_text().splitlines()]
    calls = [event for event in events if event["event"] == "call"]
    assert len(calls) == len(requests) - 2  # all but the refused one, and the one that was killed
    assert (requests[2]["max_completion_tokens"], calls[0]["prompt_tokens"]) == (100, 10)
    assert {"temperature", "max_tokens"}.isdisjoint(name for body in requests for name in body)
    sent = json.dumps(requests)
    assert ("EVIDENCE" in sent, "WITHHELD" in sent, "KNOWLEDGE" in sent) == (True, False, False)
    assert ("How many sales" in sent, "Name the tools" in sent) == (method[0] == "few-shot", False)
    assert (
        json.loads((files / "out/predictions.json").read_text())["0"]
        == f"{RIGHT}\t----- bird -----\tshop"
    )


def test_the_majority_by_result_wins(command, files):
    replies = iter(["Nothing to explore.", "SELECT 9", RIGHT, "SELECT 2 + 2"])
    with scripted(lambda body: say(next(replies))) as url:
        command(*generating(url, "--method", "vote", "--candidates", "3", "--limit", "1"))
    assert json.loads((files / "out/events.jsonl").read_text().splitlines()[-1])["sql"] == RIGHT


def test_a_repair_sees_its_issue_and_never_its_tests(command, files):
    test = "def test_case(a, b, c, d):\n    assert pred_query_result == [(4,)], 'WITHHELD'"
    task = {
        "instance_id": "x",
        "dialect": "SQLite",
        "db_id": "shop",
        "query": "Mend it",
        "issue_sql": ["BROKEN"],
        "sol_sql": ["SELECT 'WITHHELD'"],
        "test_cases": [test],
    }
    (files / "tasks.json").write_text(json.dumps([task]))
    sent = []
    with scripted(lambda body: (sent.append(json.dumps(body)), say(RIGHT))[1]) as url:
        assert "Passed 1 of 1" in command(*generating(url, "--grade"))[1]
    assert ("BROKEN" in sent[0], "WITHHELD" in sent[0]) == (True, False)


def test_hints_and_retrieved_tables_narrow_the_prompt(command):
    sent = []
    assert "recall@5 100.0" in command("retrieve", "tasks.json")[1]
    with scripted(lambda body: (sent.append(json.dumps(body)), say(RIGHT))[1]) as url:
        for n, more in enumerate(
            (
                ["--hints", "1"],
                ["--hints", "2"],
                ["--tables", "retrieved_tables.json", "--top", "1"],
            )
        ):
            command(*generating(url, "--limit", "1", *more, "--out", str(n)))
    assert [("KNOWLEDGE" in text, "TABLE digit" in text) for text in sent] == [
        (False, False),
        (True, False),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("second", "code", "message"),
    [
        (refuse(401, "no"), 2, "OPENAI_API_KEY"),
        (refuse(404, "no"), 2, "does not know the model m"),
        (refuse(400, "maximum context length is 5"), 1, "too long for the model's context"),
        (say("I would rather not."), 0, "held no SQL"),
    ],
)
def test_a_failure_is_explained_and_finished_work_is_kept(command, files, second, code, message):
    with scripted(lambda body: second if "number 1" in json.dumps(body) else say(RIGHT)) as url:
        ending, output = command(*generating(url, "--concurrency", "1"))
        assert (ending, message in output) == (code, True), output
        assert '"sql": "SELECT COUNT' in (files / "out/events.jsonl").read_text()
        assert "another method" in command(*generating(url, "--method", "vote"))[1]


@pytest.mark.parametrize(
    ("flags", "refusal", "advice"),
    [
        (["--temperature", "0"], refuse(400, "Unsupported value: 'temperature'"), "--temperature"),
        (
            ["--max-tokens", "9"],
            refuse(400, "max_tokens is over the maximum of 5 tokens"),
            "--max-tokens",
        ),
        (["--method", "agent"], refuse(400, "m does not support tools"), "--method"),
        ([], refuse(402, "pay first"), "no credit"),
    ],
)
def test_a_refusal_that_would_repeat_stops_the_run_once(command, flags, refusal, advice):
    sent = []
    with scripted(lambda body: (sent.append(body), refusal)[1]) as url:
        ending, output = command(*generating(url, "--concurrency", "1", *flags))
    assert (ending, len(sent), output.count(advice)) == (2, 1, 1), output


def test_a_missing_key(command):
    assert command("generate", "tasks.json", "--model", "m") == (
        2,
        "Set OPENAI_API_KEY, or pass --base-url for a server that needs no key.\n",
    )


def test_a_judges_opinions_change_no_score(command, client, files):
    task_set = client.create_task_set(files / "tasks.json")["id"]
    run = client.run(client.create_run(task_set, {"0": RIGHT, "1": "SELECT 5"})["id"], wait=True)
    sent = []
    with scripted(
        lambda body: (sent.append(body), say("Fine.\nDECISION: yes\nCOUNT: 1"))[1]
    ) as url:
        for out in ("first", "second"):
            _, output = command("judge", run["id"], "--model", "m", "--base-url", url, "--out", out)
    assert (
        "correctness, model-labelled: 1 approved" in output,
        "mean 50.0" in output,
        len(sent),
    ) == (True, True, 3)
    assert client.run(run["id"])["summary"]["total"] == run["summary"]["total"]
    assert [each["id"] for each in client.verdicts(run["id"], model_approved=True)] == [1]
