"""A benchmark is one new file, as docs/architecture.md shows."""

import json
import re
import shutil
from pathlib import Path

from tests.support.service import DATA, Service, run_command

ROOT = Path(__file__).parents[2]


def test_the_docs_toy_benchmark_grades_through_eval_and_http(home, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sandbox", tmp_path / "sandbox")
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[1]
    (tmp_path / "sandbox/benchmarks/toy.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    record = {"id": 1, "db_id": "shop", "toy_sql": "SELECT id FROM sale"}
    (tmp_path / "tasks.json").write_text(json.dumps([record]))
    pred = "SELECT d FROM digit WHERE d < 3"
    (tmp_path / "answers.json").write_text(json.dumps([{"id": 1, "pred_sql": pred}]))

    files = (
        tmp_path / "tasks.json",
        "--pred",
        tmp_path / "answers.json",
        "--out",
        tmp_path / "out.jsonl",
    )
    ran = run_command(home, "eval", *files, "--data", DATA)
    assert ran.returncode == 0, ran.stderr
    verdicts = [json.loads((tmp_path / "out.jsonl").read_text())]
    with Service(home, workers=1) as service:
        asked = {"db_id": "shop", "gold_sql": record["toy_sql"], "pred_sql": pred, "profile": "toy"}
        verdicts.append(service.post("/v1/compare", **asked))
    for verdict in verdicts:
        assert (verdict["profile"], verdict["status"]) == ("toy", "passed")
        assert verdict["strict"]["status"] == "failed"
