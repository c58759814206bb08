import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialects.mysql.private_names import as_written, with_private_locks, with_private_xids

PIECES = [
    "GET_LOCK",
    "`is_free_lock`",
    "(",
    ")",
    ",",
    "'a'",
    "'",
    "/*",
    "*/",
    "/*!",
    "#",
    "\n",
    "1",
    "; PREPARE s FROM @q;",
]


@given(
    st.sampled_from(["", "CREATE PROCEDURE p() "]), st.lists(st.sampled_from(PIECES), max_size=14)
)
def test_only_a_locks_name_changes_and_only_once(start, pieces):
    sql = start + "".join(pieces)
    private = with_private_locks(sql)
    assert as_written(private) == sql
    assert with_private_locks(private) == private


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'GET_LOCK(1, 0)' -- GET_LOCK(1, 0)",
        "SELECT shop.get_lock(1), my_get_lock(1)",
        "CREATE TABLE get_lock (n INT)",
        "INSERT INTO release_lock (n) VALUES (1)",
    ],
)
def test_what_only_looks_like_a_lock_is_left(sql):
    assert with_private_locks(sql) == sql


def test_a_transactions_name_depends_on_its_bytes_and_its_owner_alone():
    spellings = ["'c'", '"c"', "x'63'", "0x63", "b'01100011'", "'c', ''", "'c', '', 1"]
    assert len({with_private_xids(f"XA END {xid}", "ann") for xid in spellings}) == 1
    others = [("'c'", "ann"), ("'c'", "bob"), ("'d'", "ann"), ("'c', 'd'", "ann")]
    assert len({with_private_xids(f"XA END {xid}", owner) for xid, owner in others}) == 4
