"""Random schema changes: the same one passes, and one that is altered or cut short fails."""

import random
from typing import NamedTuple

import pytest

ALL = "postgresql mysql sqlite duckdb"


class Form(NamedTuple):
    """A statement, in which `{n}` makes names unique. Any two choices have different effects."""

    engines: str
    sql: str
    choices: dict


COMPARISONS = ["<", "<=", ">", "<>"]
FORMS = [
    Form(
        ALL,
        "CREATE TABLE t{n} (id INTEGER {key}, a {type} {null} {default})",
        {
            "key": ["", "PRIMARY KEY", "UNIQUE"],
            "type": ["INTEGER", "VARCHAR(9)", "DOUBLE PRECISION"],
            "null": ["", "NOT NULL"],
            "default": ["", "DEFAULT 1", "DEFAULT 2"],
        },
    ),
    Form(
        ALL,
        "CREATE TABLE t{n} (a INTEGER, b INTEGER, CHECK (a {sign} {edge} {joint} b > 0))",
        {"sign": COMPARISONS, "edge": [3, 40, 500], "joint": ["AND", "OR"]},
    ),
    Form(
        "postgresql mysql sqlite",
        "CREATE TABLE t{n} (a INTEGER, FOREIGN KEY (a) REFERENCES {parent} (id) {delete} {update})",
        {
            "parent": ["item", "sale"],
            "delete": ["", "ON DELETE CASCADE", "ON DELETE SET NULL"],
            "update": ["", "ON UPDATE CASCADE"],
        },
    ),
    Form(
        "postgresql mysql sqlite",
        "CREATE {unique} INDEX i{n} ON item (name {order}, {column})",
        {"unique": ["", "UNIQUE"], "order": ["", "DESC"], "column": ["kind", "stock"]},
    ),
    Form(
        ALL,
        "CREATE {unique} INDEX i{n} ON sale ({columns})",
        {"unique": ["", "UNIQUE"], "columns": ["price", "price, id", "id, price"]},
    ),
    Form(
        "postgresql sqlite",
        "CREATE INDEX i{n} ON digit (d) WHERE d {sign} {edge}",
        {"sign": COMPARISONS, "edge": [3, 40, 500]},
    ),
    Form(
        ALL,
        "CREATE VIEW v{n} AS SELECT id, {column} AS c FROM item WHERE stock {sign} {edge}",
        {"column": ["name", "kind"], "sign": COMPARISONS, "edge": [3, 40, 500]},
    ),
    Form(
        "postgresql mysql",
        "ALTER TABLE digit ADD c{n} {type} {null} DEFAULT {value}",
        {
            "type": ["SMALLINT", "BIGINT", "DECIMAL(6, 2)"],
            "null": ["", "NOT NULL"],
            "value": [0, 1],
        },
    ),
    Form(
        "mysql sqlite",
        "CREATE TRIGGER g{n} AFTER {event} ON sale FOR EACH ROW"
        " BEGIN UPDATE item SET stock = stock + {step} WHERE id {sign} 2; END",
        {"event": ["INSERT", "UPDATE", "DELETE"], "step": [1, 2], "sign": COMPARISONS},
    ),
    Form(
        "postgresql mysql",
        "CREATE FUNCTION f{n}(a INTEGER) RETURNS INTEGER"
        " RETURN CASE WHEN a {sign} {edge} THEN {value} ELSE 0 END",
        {"sign": COMPARISONS, "edge": [3, 40, 500], "value": [1, "a"]},
    ),
    Form(
        "postgresql duckdb",
        "CREATE SEQUENCE s{n} START {start} INCREMENT {step} {cycle}",
        {"start": [1, 50], "step": [1, 5], "cycle": ["", "CYCLE"]},
    ),
    Form(
        "postgresql duckdb",
        "CREATE TYPE e{n} AS ENUM ({labels})",
        {"labels": ["'a', 'b'", "'b', 'a'", "'a', 'b', 'c'"]},
    ),
    Form(
        "postgresql duckdb",
        "COMMENT ON {object} IS '{text}'",
        {"object": ["TABLE item", "COLUMN item.name"], "text": ["one", "two"]},
    ),
    Form(
        "postgresql",
        "CREATE POLICY p{n} ON sale AS {sort} FOR {command} USING (price {sign} 10)",
        {
            "sort": ["PERMISSIVE", "RESTRICTIVE"],
            "command": ["SELECT", "DELETE", "ALL"],
            "sign": COMPARISONS,
        },
    ),
    Form(
        "postgresql",
        "GRANT {privilege} ON {table} TO PUBLIC",
        {"privilege": ["SELECT", "UPDATE", "SELECT (id)"], "table": ["item", "sale"]},
    ),
]


def answers(dialect, seed):
    """A gold, and answers with the status that each must get."""
    chance = random.Random(seed)
    forms = chance.sample([form for form in FORMS if dialect in form.engines], 3)
    picks = [{name: chance.choice(each) for name, each in form.choices.items()} for form in forms]

    def script(chosen):
        return [form.sql.format(n=n, **chosen[n]) for n, form in enumerate(forms)]

    gold, place = script(picks), chance.randrange(len(forms))
    name, choices = chance.choice(list(forms[place].choices.items()))
    other = chance.choice([each for each in choices if each != picks[place][name]])
    altered = script([*picks[:place], picks[place] | {name: other}, *picks[place + 1 :]])
    yield gold, [sql.lower() for sql in reversed(gold)], "passed"
    yield gold, altered, "failed"
    yield gold, chance.sample(gold, len(gold) - 1), "failed"


@pytest.mark.parametrize(
    "seeds", [range(2), pytest.param(range(2, 12), marks=pytest.mark.slow)], ids=str
)
def test_only_the_same_change_passes(shop, dialect, seeds):
    cases = [case for seed in seeds for case in answers(dialect, seed)]
    verdicts = shop.batch({"gold_sql": gold, "pred_sql": pred} for gold, pred, _ in cases)
    surprises = [
        (case, verdict["message"])
        for case, verdict in zip(cases, verdicts, strict=True)
        if verdict["status"] != case[2]
    ]
    assert surprises == []
