import pytest


def groups(shop, *candidates, **body):
    found = shop.post("/v1/vote", candidates=candidates, **body)
    return [group["candidates"] for group in found["groups"]]


def test_the_first_of_the_largest_group_wins(lite):
    names = "SELECT name FROM item"
    candidates = ["SELECT 1", "", f"{names} ORDER BY id DESC", "SELEC", [names], names, "SELEC"]
    found = lite.post("/v1/vote", candidates=candidates)
    assert (found["winner"], found["failed"]) == (2, [1, 3, 6])
    assert [group["candidates"] for group in found["groups"]] == [[2, 4, 5], [0]]
    preview = found["groups"][0]["preview"]
    assert (preview["columns"], preview["rows"][0], preview["row_count"]) == (["name"], ["nut"], 4)


def test_options_say_what_counts(lite):
    kinds = [
        f"SELECT kind FROM item {end}" for end in ("ORDER BY 1", "ORDER BY 1 DESC", "GROUP BY 1")
    ]
    assert groups(lite, *kinds) == [[0, 1], [2]]
    assert groups(lite, *kinds, options={"order": True}) == [[0], [1], [2]]
    assert groups(lite, *kinds, options={"duplicates": False}) == [[0, 1, 2]]


@pytest.mark.dialects("sqlite", "postgresql")
def test_writes_are_grouped_by_what_they_leave(shop):
    assert groups(
        shop,
        "DELETE FROM sale WHERE id = 3",
        "DELETE FROM sale WHERE price < 1 RETURNING id",
        "DELETE FROM sale",
        "DELETE FROM sale WHERE id = 3; CREATE TABLE extra (n INT)",
        "SELECT COUNT(*) FROM sale",
        "CREATE TEMP TABLE t AS SELECT 3 AS n; SELECT n FROM t",
        "CREATE TEMP TABLE t AS SELECT 4 AS n; SELECT n FROM t",
        "DELETE FROM sale WHERE id = 99",
    ) == [[0, 1], [4, 5], [2], [3], [6], [7]]


def test_a_failed_set_up_fails_every_candidate(lite):
    found = lite.post("/v1/vote", candidates=["SELECT 1"], preprocess_sql="BAD")
    assert (found["winner"], found["failed"], found["error"]["phase"]) == (None, [0], "preprocess")


@pytest.mark.parametrize(
    ("candidates", "status"),
    [([], 422), ("SELECT 1", 422), ([1], 422), (["x"] * 257, 422), (["x" * 2**21], 413)],
    ids=["none", "text", "number", "many", "long"],
)
def test_bad_candidates_are_refused(lite, candidates, status):
    assert "candidates" in lite.post("/v1/vote", status, candidates=candidates)["detail"]
