"""Definitions that are spelt differently: those that do the same pass, and near misses fail."""

import pytest

postgresql = pytest.mark.dialects("postgresql")

WEIGHTS = "ALTER TABLE item ADD weight INTEGER DEFAULT 7"
LOG = "CREATE TABLE log (n INTEGER)"


def check(shop, form, gold, right=(), wrong=(), **body):
    """`form` makes a side's SQL from what sets it apart."""
    make = form.format if isinstance(form, str) else form
    for answers, status in ((right, "passed"), (wrong, "failed")):
        for answer in answers:
            verdict = shop.compare(make(gold), make(answer), timeout_s=180, **body)
            assert verdict["status"] == status, (answer, verdict["message"])
            assert "not_probed" not in verdict["warnings"]


def trigger(dialect, event, body):
    head = f"CREATE TRIGGER g AFTER {event} ON sale FOR EACH ROW"
    if dialect != "postgresql":
        return [f"{head} BEGIN {body}; END"]
    function = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql"
    return [f"{function} AS $$ BEGIN {body}; RETURN NULL; END $$", f"{head} EXECUTE FUNCTION f()"]


@pytest.mark.parametrize(
    ("rest", "amount"),
    [
        ("WHERE", "s.price * i.weight"),
        ("WHERE", "s.price + i.weight"),
        ("GROUP BY i.id HAVING", "SUM(s.price * i.weight)"),
    ],
)
@pytest.mark.dialects("sqlite", "postgresql")
@pytest.mark.slow
def test_the_edge_of_arithmetic_across_a_join(shop, rest, amount):
    view = f"CREATE VIEW v AS SELECT i.id FROM sale s JOIN item i ON i.id = s.item_id {rest} {{}}"
    right, wrong = [f"137 < {amount}"], [f"{amount} >= 137"]
    check(shop, view, f"{amount} > 137", right, wrong, preprocess_sql=[WEIGHTS])


@pytest.mark.dialects("sqlite", "postgresql")
@pytest.mark.parametrize(("event", "row"), [("INSERT", "NEW"), ("DELETE", "OLD")])
@pytest.mark.slow
def test_the_edge_of_a_triggers_product(shop, dialect, event, row):
    def form(test):
        rows = f"SELECT 1 FROM item WHERE id = {row}.item_id AND {row}.price * weight {test}"
        return trigger(dialect, event, f"INSERT INTO log {rows}")

    check(shop, form, "> 137", ["- 137 > 0"], [">= 137"], preprocess_sql=[WEIGHTS, LOG])


@pytest.mark.dialects("sqlite", "postgresql", "mysql")
def test_a_key_that_changes_with_the_watched_column(shop, dialect):
    def form(key):
        event = "UPDATE" if dialect == "mysql" else "UPDATE OF price"
        return trigger(dialect, event, f"INSERT INTO log SELECT {key} WHERE NEW.price > OLD.price")

    check(shop, form, "NEW.id", ["NEW.id + 0"], ["OLD.id"], preprocess_sql=[LOG])


@postgresql
def test_an_overload_may_not_take_calls_from_the_golds_function(shop):
    form = "CREATE FUNCTION f(a numeric) RETURNS numeric RETURN a * 2; {}"
    added = "CREATE FUNCTION {} RETURNS numeric RETURN 0".format
    right = map(added, ["g(a int)", "f(a int, b int)", "f()"])
    wrong = map(added, ["f(a int)", "f(a numeric, b int DEFAULT 1)", "f(VARIADIC a int[])"])
    check(shop, form, "", right, wrong)


@postgresql
def test_a_set_of_one_column_has_several_signatures(shop):
    form = "CREATE FUNCTION f{} LANGUAGE sql AS 'SELECT item.id FROM item'"
    out, table = "(OUT id int) RETURNS SETOF int", "() RETURNS TABLE (id int)"
    wrong = ["() RETURNS TABLE (n int)", "(OUT id int)", "() RETURNS TABLE (id bigint)"]
    check(shop, form, out, [table, "() RETURNS SETOF int"], wrong)
    check(shop, form, table, [out], ["(OUT n int) RETURNS SETOF int"])


@postgresql
@pytest.mark.parametrize("kind", ["FUNCTION", "PROCEDURE"])
def test_results_may_not_swap_their_names(shop, kind):
    def form(names):
        body = "SELECT MIN(d), MAX(d) FROM digit"
        return f"CREATE {kind} f(OUT {names[0]} int, OUT {names[1]} int) LANGUAGE sql AS '{body}'"

    check(shop, form, ("low", "high"), [("low", "top")], [("high", "low")])


@pytest.mark.slow
@pytest.mark.dialects("mysql")
@pytest.mark.parametrize(
    "form",
    [
        "CREATE PROCEDURE p(n INT) SELECT id, kind FROM item WHERE id > n {}",
        "CREATE PROCEDURE p(n INT, OUT m INT) BEGIN DECLARE k INT DEFAULT 0; SET m = 1;"
        " SELECT id, kind FROM item WHERE id > n + k {}; END",
    ],
)
def test_a_procedure_keeps_the_golds_order(shop, form):
    right = ["ORDER BY kind, id", "ORDER BY kind, id DESC"]
    check(shop, form, "ORDER BY kind", right, ["ORDER BY kind DESC", "ORDER BY id"])
    check(shop, form, "ORDER BY kind LIMIT 1", [f"{each} LIMIT 1" for each in right])
    check(shop, form, "", ["ORDER BY id DESC"])


@pytest.mark.slow
@pytest.mark.dialects("sqlite", "postgresql", "mysql")
@pytest.mark.parametrize(
    "form",
    [
        "CREATE VIEW v AS SELECT name FROM (SELECT name FROM item ORDER BY {}) t",
        "CREATE VIEW v AS WITH t AS (SELECT id FROM item ORDER BY {})"
        " SELECT name FROM item JOIN t ON t.id = item.id",
    ],
)
def test_a_view_may_keep_any_of_the_rows_that_tie(shop, form):
    more = ["INSERT INTO item VALUES (5, 'egg', 'food', 1), (6, 'yam', 'food', 7)"]
    right = ["kind, stock LIMIT 2"]
    wrong = ["kind DESC LIMIT 2", "kind LIMIT 3", "id DESC LIMIT 2"]
    check(shop, form, "kind LIMIT 2", right, wrong, preprocess_sql=more)
