import pytest

COUNT = "SELECT COUNT(*) FROM item"
DIGITS = f"VALUES {', '.join(f'({n})' for n in range(9))}"
STAFF = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, boss_id INTEGER REFERENCES staff (id), pay INTEGER);
INSERT INTO staff VALUES (3, NULL, 90), (1, 3, 50), (2, 1, 20);"""


def search(shop, gold, pred, **body):
    verdict = shop.compare(gold, pred, refute=True, **{"timeout_s": 180, **body})
    assert (verdict["status"], verdict["score"]) == ("passed", 1), verdict
    return verdict["refutation"]


def test_a_literal_is_refuted_by_one_row(shop):
    found = search(shop, COUNT, "SELECT 4")
    assert (found["status"], found["gold_result"], found["pred_result"]) == (
        "refuted",
        [[1]],
        [[4]],
    )
    assert {name: len(table["rows"]) for name, table in found["tables"].items()} == {"item": 1}
    assert shop.rows(COUNT) == [[4]]


@pytest.mark.parametrize(
    ("gold", "pred"),
    [
        ("DELETE FROM sale WHERE price < 1", "DELETE FROM sale WHERE id = 3"),
        (
            "UPDATE sale SET price = price * 4 WHERE id = 3",
            "UPDATE sale SET price = 1 WHERE id = 3",
        ),
        (
            "UPDATE sale SET price = price + 1 FROM item WHERE item.id = item_id AND price < 1",
            "UPDATE sale SET price = price + 1 WHERE id = 3",
        ),
        ("INSERT INTO digit SELECT MAX(d) + 1 FROM digit", "INSERT INTO digit VALUES (10)"),
    ],
)
def test_a_write_is_refuted_by_the_rows_that_it_leaves(lite, gold, pred):
    found = search(lite, gold, pred)
    assert (found["status"], found["table"] in gold) == ("refuted", True)
    assert found["gold_result"] != found["pred_result"]


@pytest.mark.parametrize(
    ("gold", "pred"),
    [
        ("SELECT COUNT(*) FROM item", "SELECT COUNT(kind) FROM item"),
        ("SELECT COUNT(*) FROM item", "SELECT COUNT(DISTINCT name) FROM item"),
        ("SELECT COUNT(*) FROM sale", "SELECT COUNT(*) FROM sale JOIN item i ON i.id = item_id"),
        ("SELECT COUNT(*) FROM sale", "SELECT SUM(1) FROM sale"),
        ("SELECT AVG(price) FROM sale", "SELECT SUM(price / 3.0) * 3 / COUNT(*) FROM sale"),
        (
            "SELECT name FROM item ORDER BY stock DESC LIMIT 1",
            "SELECT name FROM item ORDER BY stock DESC, name DESC LIMIT 1",
        ),
        (
            "SELECT name, MAX(stock) FROM item WHERE stock > 0",
            "SELECT name, stock FROM item WHERE stock > 0 ORDER BY stock DESC, id DESC LIMIT 1",
        ),
        (
            "SELECT id FROM sale ORDER BY price DESC, id DESC LIMIT 2",
            "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY price DESC) AS n FROM sale)"
            " WHERE n < 3 ORDER BY n",
        ),
        (
            "SELECT id FROM (SELECT id, MAX(price) FROM sale GROUP BY item_id)",
            "SELECT id FROM (SELECT id, ROW_NUMBER() OVER"
            " (PARTITION BY item_id ORDER BY price DESC, -id) AS n FROM sale) WHERE n = 1",
        ),
        (
            "SELECT group_concat(name) FROM item",
            "SELECT group_concat(name) FROM (SELECT name FROM item ORDER BY id)",
        ),
        (
            "INSERT INTO item (name) SELECT name || 's' FROM item WHERE stock > 8",
            "INSERT INTO item (name) SELECT name || 's' FROM item WHERE stock > 8 ORDER BY id DESC",
        ),
    ],
)
def test_what_the_data_keeps_or_leaves_open_is_no_charge(lite, gold, pred):
    found = search(lite, gold, pred, refute_instances=200)
    assert (found["status"], found["instances"]) == ("survived", 200), found


LEAGUE = """
CREATE TABLE club (id INTEGER PRIMARY KEY, city VARCHAR(9));
CREATE TABLE hand (
    id INTEGER PRIMARY KEY, club_id INTEGER NOT NULL, boss_id INTEGER, pay INTEGER,
    FOREIGN KEY (club_id) REFERENCES club (id), FOREIGN KEY (boss_id) REFERENCES hand (id));
INSERT INTO club VALUES (1, 'Oslo'), (2, 'Rome'), (3, 'Oslo');
INSERT INTO hand VALUES (1, 1, NULL, 90);
INSERT INTO hand VALUES (2, 2, 1, 50);
INSERT INTO hand VALUES (3, 3, 2, 20);"""
IN_LEAGUE = {"db_id": "", "db_sql": LEAGUE, "refute_instances": 100}
IN_ROME = "SELECT pay FROM hand WHERE club_id {} (SELECT id FROM club WHERE city = 'Rome')"


@pytest.mark.parametrize(
    ("gold", "pred"),
    [
        (
            "SELECT group_concat(pay) FROM hand",
            "SELECT group_concat(pay) FROM (SELECT pay FROM hand ORDER BY pay DESC)",
        ),
        (
            "SELECT COUNT(*) FROM club WHERE city = 'Oslo'",
            "SELECT COUNT(*) FROM club WHERE city LIKE 'oslo'",
        ),
        (
            "SELECT 'rich', COUNT(*) FROM hand WHERE pay > 60",
            "SELECT 'rich', SUM(pay > 60) FROM hand JOIN club ON club.id = club_id",
        ),
        (IN_ROME.format("="), IN_ROME.format("IN")),
        (
            "UPDATE club SET city = pay FROM hand WHERE club_id = club.id",
            "UPDATE club SET city = (SELECT MAX(pay) FROM hand WHERE club_id = club.id)"
            " WHERE id IN (SELECT club_id FROM hand)",
        ),
    ],
)
def test_a_choice_of_row_a_letter_case_and_a_sum_of_nothing_are_no_charge(lite, gold, pred):
    found = search(lite, gold, pred, **IN_LEAGUE | {"refute_instances": 200})
    assert found["status"] == "survived", found


def test_a_scalar_subquery_excuses_only_the_gold_and_only_with_several_values(lite):
    for gold, pred in (("IN", IN_ROME.format("=")), ("=", "SELECT pay FROM hand WHERE id = 2")):
        found = search(lite, IN_ROME.format(gold), pred, **IN_LEAGUE | {"refute_instances": 1000})
        assert found["status"] == "refuted", found


@pytest.mark.slow
@pytest.mark.dialects("postgresql")
def test_the_order_of_a_hierarchys_rows_is_no_charge(shop):
    gold, pred = (f"SELECT array_agg(pay {by}) FROM hand" for by in ("", "ORDER BY pay DESC"))
    found = search(shop, gold, pred, **IN_LEAGUE | {"refute_instances": 30})
    assert found["status"] == "survived", found


def test_a_window_without_a_tie_can_be_refuted(lite):
    ranked = "(SELECT *, ROW_NUMBER() OVER ({} ORDER BY price DESC) AS n FROM sale)"
    gold, pred = (
        f"SELECT id FROM {ranked.format(part)} WHERE n = 1 AND price > 1"
        for part in ("PARTITION BY item_id", "")
    )
    assert search(lite, gold, pred)["status"] == "refuted"


def test_the_clock_is_searched_only_when_it_is_pinned(lite):
    gold = "SELECT COUNT(*) FROM item WHERE stock < strftime('%d', 'now') + 100"
    assert search(lite, gold, "SELECT 3")["status"] == "skipped"
    assert search(lite, gold, "SELECT 3", now="2024-03-02T12:00:00")["status"] == "refuted"


def test_the_profile_and_the_options_decide_what_differs(lite):
    gold, pred = (f"SELECT {word} kind FROM item WHERE stock > 8" for word in ("DISTINCT", ""))
    assert search(lite, gold, pred)["status"] == "refuted"
    for lenient in ({"profile": "bird"}, {"profile": "spider"}, {"options": {"duplicates": False}}):
        assert search(lite, gold, pred, refute_instances=100, **lenient)["status"] == "survived"


def test_an_answer_must_differ_from_each_gold_that_it_matches(lite):
    gold, pred = (f"SELECT id FROM item WHERE stock > {n}" for n in (6, 7))
    others = ["SELECT id FROM item WHERE stock >= 8", "SELECT id FROM item WHERE stock >= 9"]
    for field in ("other_golds", "platinum_sql"):
        found = [search(lite, gold, pred, refute_instances=100, **{field: [o]}) for o in others]
        assert [each["status"] for each in found] == ["survived", "refuted"]


@pytest.mark.parametrize(
    ("gold", "pred", "body", "reason"),
    [
        (COUNT, "SELECT 5", {}, "did not pass"),
        (COUNT, "SELECT 4 WHERE random() IS NOT NULL", {}, "chance"),
        ("CREATE INDEX a ON item (kind)", "create index a on item (kind)", {}, "neither"),
        (None, "SELECT 4", {"gold_result": [[4]]}, "as rows"),
        (COUNT, "SELECT 4", {"profile": "motherduck"}, "not handled"),
    ],
)
def test_a_search_that_is_skipped_says_why(lite, gold, pred, body, reason):
    found = lite.compare(gold, pred, refute=True, **body)["refutation"]
    assert (found["status"], reason in found["reason"]) == ("skipped", True), found
    assert found["blocked_by_answer"] == (reason == "chance")


@pytest.mark.dialects("sqlite", "postgresql")
def test_a_search_that_only_the_answer_stops_is_put_down_to_it(shop, dialect):
    many = "digit a, digit b, digit c, digit e".replace("digit", f"({DIGITS})")
    own = {
        "sqlite": "SELECT 4 FROM sqlite_master LIMIT 1",
        "postgresql": "SELECT n FROM (SELECT 4 AS n, '1'::json LIMIT 1) t",
    }
    for pred in (
        own[dialect],
        "SELECT 4 WHERE CURRENT_DATE IS NOT NULL",
        "SELECT 1; SELECT 4",
        "SELECT 4 LIMIT 1 + 0",
        f"SELECT 4 UNION ALL SELECT 4 FROM {many} WHERE ({COUNT}) < 4",
    ):
        found = search(shop, COUNT, pred, refute_instances=4)
        assert (found["status"], found["blocked_by_answer"]) == ("skipped", True), pred
    assert search(shop, COUNT, f"{COUNT} LIMIT 1 + 0", refute_instances=20)["status"] == "survived"


def test_a_search_that_the_task_stops_is_not_put_down_to_the_answer(lite):
    trigger = "CREATE TRIGGER g AFTER DELETE ON sale BEGIN SELECT 1; END"
    gold, pred = (f"DELETE FROM sale WHERE {end}" for end in ("price < 1", "id = 3 AND random()"))
    assert search(lite, gold, pred, refute_instances=4)["blocked_by_answer"]
    assert not search(lite, gold, pred, preprocess_sql=[trigger])["blocked_by_answer"]


def test_views_set_ups_and_a_table_that_refers_to_itself(lite):
    set_up = [STAFF, "CREATE VIEW led AS SELECT * FROM staff WHERE boss_id IS NOT NULL"]
    found = search(lite, "SELECT id FROM led WHERE pay < 30", "SELECT 2", preprocess_sql=set_up)
    rows = found["tables"]["staff"]["rows"]
    for n, (_, boss, _) in enumerate(rows):
        assert boss in (None, *(row[0] for row in rows[:n]))


@pytest.mark.parametrize("pets", ["(1, '1', 3), (2, '2', 9)", "(1, '8', 3), (2, '9', 9)"])
def test_a_foreign_key_of_another_type_or_one_that_the_data_breaks_is_kept(lite, pets):
    set_up = f"""CREATE TABLE pet (id INTEGER PRIMARY KEY, item_id TEXT REFERENCES item, age INT);
        INSERT INTO pet VALUES {pets}"""
    gold, pred = (f"SELECT id FROM pet WHERE age > {n}" for n in (5, 6))
    tables = search(lite, gold, pred, preprocess_sql=set_up)["tables"]
    [(_, item_id, age)], [item] = tables["pet"]["rows"], tables["item"]["rows"]
    assert (int(item_id), age) == (item[0], 6)


@pytest.mark.slow
@pytest.mark.dialects("postgresql", "mysql")
@pytest.mark.parametrize(("table", "column"), [("item", "stock"), ("sale", "price")])
def test_tables_that_refer_to_each_other(shop, table, column):
    circle = """
        CREATE TABLE item (id INT PRIMARY KEY, stock INT, last_sale INT);
        CREATE TABLE sale (
            id INT PRIMARY KEY, item_id INT NOT NULL, price INT,
            FOREIGN KEY (item_id) REFERENCES item (id));
        INSERT INTO item VALUES (1, 2, 1), (2, 9, 2);
        INSERT INTO sale VALUES (1, 1, 2), (2, 2, 9);
        ALTER TABLE item ADD FOREIGN KEY (last_sale) REFERENCES sale (id)"""
    gold, pred = (f"SELECT id FROM {table} WHERE {column} > {n}" for n in (5, 6))
    assert search(shop, gold, pred, db_id="", db_sql=circle)["status"] == "refuted"


def test_rows_far_into_a_large_table_are_found(lite):
    set_up = """CREATE TABLE big (id INTEGER PRIMARY KEY, n INTEGER, m INTEGER);
        INSERT INTO big WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 50000)
        SELECT i, i / 2, i % 5 FROM c"""
    gold = "SELECT id FROM big WHERE n = 24000 AND m < 3"
    found = search(lite, gold, "SELECT id FROM big WHERE n = 24000", preprocess_sql=set_up)
    assert [row[1] for row in found["tables"]["big"]["rows"]] == [24000]


def test_a_seed_gives_the_same_outcome_and_a_refuting_instance_is_tried_first(lite):
    gold = "SELECT id FROM item WHERE stock > 5 AND kind = 'food' AND name <> 'oat'"
    pred = "SELECT id FROM item WHERE stock > 5 AND kind = 'food'"
    first = search(lite, gold, pred, seed=7)
    assert first["instances"] > 1
    assert search(lite, gold, pred, seed=7) == first
    assert search(lite, gold, f"{pred} -- again", seed=7) == first | {"instances": 1}


@pytest.mark.parametrize(
    "gold",
    [
        "SELECT id FROM item WHERE stock > 6",
        "SELECT COUNT(*) FROM sale JOIN item i ON i.id = item_id WHERE kind = 'tool' AND stock > 0",
        "DELETE FROM sale WHERE price < 5",
    ],
)
def test_validate_gives_rows_that_expose_a_mutant(lite, gold):
    [finding] = lite.post("/v1/validate", gold_sql=gold, refute=True)["findings"]
    assert finding["code"] == "weak_data"
    statuses = [
        lite.compare(gold, finding["survivor_sql"], preprocess_sql=set_up)["status"]
        for set_up in ([], finding["add_sql"])
    ]
    assert statuses == ["passed", "failed"]


def test_validate_leaves_data_that_suffices_and_mutants_that_mean_the_same(lite):
    assert lite.findings("SELECT id FROM item WHERE stock > 6") == []
    assert lite.findings("SELECT d FROM digit WHERE d > 4", refute=True) == []
    assert lite.findings("SELECT id FROM sale WHERE id IS NOT NULL", refute=True) == []


@pytest.mark.slow
@pytest.mark.dialects("postgresql", "mysql", "duckdb")
def test_validate_gives_rows_on_each_engine(shop):
    test_validate_gives_rows_that_expose_a_mutant(shop, "SELECT id FROM sale WHERE price < 5")
