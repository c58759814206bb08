import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlsandbox_client import extract_sql
from sqlsandbox_client.extraction import read_reply
from tests.support.service import DATA, run_command

FORMS = [
    "@@",
    "\ufeff@@\n",
    "@@<|eot_id|>",
    "@@</s>",
    "@@\n\nThis lists what was asked for.",
    "@@\n\nHope it helps",
    "@@\n\n### Explanation\n- `SELECT a` picks a column\nSELECT keeps the rows that match.",
    "@@\n\n| a |\n|---|\n| 1 |",
    "@@\n\n---\n\nOrder is not guaranteed.",
    "@@\n\n\u8fd9\u4e2a\u67e5\u8be2\u8fd4\u56de\u540d\u5b57\u3002",
    "@@\nExplanation: a filter",
    "@@\n```\nIt's done.",
    "Let's see. We can't skip the players' names.\n\n@@\n\nThat's all.",
    "A first try:\nSELECT 0 FROM z;\nThat was wrong. Better:\n@@",
    "Update the table as follows:\n@@",
    "**Final answer:** @@",
    "```sql\n@@\n```",
    "Here it is:\r\n```\r\n@@\r\n```\r\nI hope it helps.",
    "```SQL @@```",
    "```@@```",
    "````sql\n@@\n````",
    "~~~ postgresql\n@@\n~~~\n~~~\n1\n~~~",
    "```{sql}\n@@\n```",
    "```sql\n@@",
    "```sql\n@@<|im_end|>",
    "```sql\n@@\n```\nIt gives:\n```sql\n+---+\n| a |\n+---+\n```",
    "```sql\n@@\n```\n```sql\n-- nothing more\n```",
    "A draft:\n```sql\nSELECT 0\n```\nBetter:\n```\n@@\n```\n```text\n1 row\n```",
    "<think>It's hard.\n```sql\nSELECT 0\n```\n</think>\n<answer>@@</answer>",
    "<think>Or <answer>SELECT 0</answer>?</think>@@",
    "[THINK]SELECT 0[/THINK]@@",
    "<|channel|>analysis<|message|>SELECT 0<|end|><|channel|>final<|message|>@@<|return|>",
    "Maybe SELECT 0?</think>\n@@",
    "<answer>\n```sql\n@@\n```\n</answer>",
    "<answer><sql>@@</sql></answer>",
    "<answer>SELECT 0</answer><ANSWER>@@</ANSWER><answer>Done.</answer>",
    "<answer>@@<answer>",
    "<answer>@@</sql>",
    "@@</answer>\nSELECT 0",
    "I will use `<think>` and <answer></answer> tags.\n```sql\n@@\n```",
    "<sql>SELECT 0</sql><observation>SELECT 9</observation>So:\n```sql\n@@\n```",
    "[SQL]\n@@\n[/SQL]",
    "So $\\boxed{\\text{@@}}$, not \\boxed{4}.",
    "@@\n\n(Assuming that it is an integer.)",
    "@@\n\nUsing a join is faster",
    "@@\n\n- filters rows\n- picks names",
    "@@\n\n> Note: it filters",
    "@@\n\nSELECT is used to pick columns.",
    "@@\n\u8be5\u67e5\u8be2\u8fd4\u56de\u540d\u5b57",
    "\u200b@@\n\u200b",
    "@@<pad><pad>",
    '"""\n@@\n"""',
    "```sql\n@@\n``",
    "```sql\n@@\n```\nTo run it:\n```python\nwith open(f) as x:\n    pass\n```",
    "```\n@@\n```\nIn dplyr:\n```r\nselect(player, name)\n```",
    "```sql\n@@\n```\nIt prints:\n```\nCREATE TABLE\nINSERT 0 1\n```",
    "< answer >@@</ answer >",
    "<FINAL-ANSWER>@@</FINAL-ANSWER>",
    "<reflection>\n```sql\nSELECT 0\n```\n</reflection>\n<output>\n@@</output>",
    "<answer>@@</answer><explanation>Not <code>SELECT * FROM t</code>.</explanation>",
    "<seed:think>```sql\nSELECT 0\n```</seed:think>@@",
    "I reason in <think> tags.\n```sql\n@@\n```",
    "```sql\n@@\n```\n<answer>Use that one</answer>",
    "[[ ## sql ## ]]\n@@\n\n[[ ## completed ## ]]",
]
QUERIES = [
    "SELECT 1",
    "select `a b`\n  from t -- why\nwhere x < 2;",
    "-- first\nUPDATE t SET a = 'it''s';\n\nDELETE FROM u;",
    "SELECT\n  name,\n\n  Total\nFROM\n\n  player p\n\nORDER BY `the name`",
    "SELECT [sql], [thought] FROM t WHERE a = 'This is the end. Or not:' AND b::int > 1",
    "SELECT '</think>', '```', '<answer>x</answer>', '{\"sql\": \"SELECT 2\"}'",
    "INSERT INTO note VALUES ('One;\n\nThis is the text.\n```sql\nSELECT 2\n```')",
    "with a as (\n  select 1\n)\n\nselect * from a",
    "(SELECT 1)\nUNION\n(SELECT 2)",
    "CREATE TRIGGER g AFTER INSERT ON t\nBEGIN\n  UPDATE u SET n = n + 1;\nEND;",
    "DO $x$\nBEGIN\n  PERFORM 1;\n\n  -- This is the end.\nEND $x$;\nVACUUM;",
    "CREATE TABLE t (\n  Price double precision,\n\n  note text\n);\ncreate index i on t (note);",
    'select M."id"\nfrom "Rate" M',
    "IF OBJECT_ID('p') IS NOT NULL\n  DROP PROCEDURE p;",
    "CREATE FUNCTION f RETURN INT IS\n  a INT;\n  b INT;\nBEGIN\n  RETURN 1;\nEND;",
    f"INSERT INTO t VALUES ('{'This is the text: ' * 30}')",
    "LOCK TABLES a WRITE;\nDELETE FROM a;;\n\nunlock tables;\nPRINT 'x'; -- so\nSELECT 1",
    "CREATE PROCEDURE p()\nBEGIN\n  DECLARE a INT;\n  Rows: LOOP\n  LEAVE Rows;\n  END LOOP;\nEND;",
    "/* the best */ SELECT this.a FROM t this JOIN u that ON this.a = that.a",
]


@pytest.mark.parametrize("form", FORMS)
def test_sql_comes_out_of_a_reply_unaltered(form):
    assert [extract_sql(form.replace("@@", sql)) for sql in QUERIES] == QUERIES


@pytest.mark.parametrize(
    "form",
    [
        'The query is "@@".',
        "'@@'",
        "It is **@@**.",
        "Final query: `@@`",
        "<result>@@</result>",
        "[ANSWER]@@[/ANSWER]",
        "<answer><![CDATA[@@]]></answer>",
        "{'sql': '@@'}",
        'run_sql(query="@@")',
        "1. @@",
    ],
)
def test_what_encloses_sql_is_no_part_of_it(form):
    queries = ["SELECT a * 2, b[1] FROM t WHERE c = ''", "select count(*)\nfrom t\nwhere b = 'x'"]
    assert [extract_sql(form.replace("@@", sql)) for sql in queries] == queries


@pytest.mark.parametrize("form", ["```sql\nSELECT 0\n```\n```sql\n@@\n```", "<answer>@@</answer>"])
def test_any_statement_counts_where_it_is_marked_as_sql(form):
    queries = [
        "TABLE t",
        "FROM t SELECT a",
        "select a + b as c",
        "create role a;\ngrant select on t to a",
        "delete from a;\ntruncate b",
        "SELECT a\nFROM t\nWHERE b = 1 # the best one.\nAND c <code AND d> 1",
    ]
    assert [extract_sql(form.replace("@@", sql)) for sql in queries] == queries


@pytest.mark.parametrize(
    "fields",
    [
        {"response": 'SELECT "a"'},
        {"sql": ['SELECT "a"']},
        {"arguments": json.dumps({"query": 'SELECT "a"'})},
        {"sql": 'SELECT "a"', "query": "Select the best players, by name", "old": "SELECT 0"},
    ],
)
def test_json_of_other_shapes(fields):
    assert extract_sql(json.dumps(fields)) == 'SELECT "a"'


@pytest.mark.parametrize(
    "form", ["@@", "Here:\n```json\n@@\n```", "So: @@ Done.", "<tool_call>@@</tool_call>"]
)
def test_sql_comes_out_of_json(form):
    for sql in QUERIES:
        fields = {"thoughts": "Not ```sql\nSELECT 0\n```.", "arguments": {"sql_query": sql}}
        assert extract_sql(form.replace("@@", json.dumps(fields))) == sql


@pytest.mark.parametrize(
    ("reply", "sql"),
    [
        ("With pleasure! I cannot.", ""),
        ("Select one of these options.", ""),
        ("I would need a SELECT statement for that.", ""),
        ("<think>SELECT 1", ""),
        ("<answer>I cannot tell.</answer>", ""),
        ("```python\nrun('SELECT 1 FROM t')\n```", ""),
        ("It needs `WITH ORDINALITY`, which I lack.", ""),
        ("```sql\nSELECT 0\n```\n```sql\n;WITH a AS (b) TABLE a\n```", ";WITH a AS (b) TABLE a"),
        ("<answer>FROM t</answer>", "FROM t"),
        ("```sql\nSELEC 1\n```", "SELEC 1"),
        ("The answer is SELECT a FROM t. It is short.", "SELECT a FROM t"),
        ("Use `SELECT a FROM t`, where `SELECT a` picks it.", "SELECT a FROM t"),
        ('{"answer": "```sql\\nSELECT 1\\n```"}', "SELECT 1"),
    ],
)
def test_awkward_replies(reply, sql):
    assert extract_sql(reply) == sql


def test_only_an_answer_tag_is_final():
    replies = ["<sql>SELECT 1</sql>", "SELECT 1", "<solution><sql>SELECT 1</sql></solution>"]
    assert [read_reply(reply)[1] for reply in replies] == [False, False, True]


PIECES = [
    *"<think> </think> <answer> </answer> <sql> [SQL] ``` ```sql ~~~ ` ' \" ( ; : -- /* $a$".split(),
    *("\\boxed{", "}", '"sql": "', "SELECT 1", "select ", "with ", "a", " ", "\n", "The end. "),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_what_comes_out_is_part_of_the_reply(reply):
    assert extract_sql(reply) in reply


@pytest.mark.slow
def test_eval_extracts_from_raw_replies(home):
    replies = ["<think>SELECT 0</think>So:\n```sql\nSELECT 1\n```", "I cannot."]
    tasks = [{"db_id": "shop", "gold_sql": "SELECT 1"}] * 2
    (home / "tasks.json").write_text(json.dumps(tasks))
    (home / "raw.json").write_text(json.dumps(replies))
    files = home / "tasks.json", "--pred", home / "raw.json", "--out", home / "out.jsonl"
    ended = run_command(home, "eval", *files, "--extract", data=DATA, workers=1)
    assert ended.returncode == 0, ended.stderr
    lines = (home / "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["score"] for line in lines] == [1, 0]
