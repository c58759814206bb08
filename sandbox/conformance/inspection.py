"""What grading asks about a copy: its catalog, its changes and its plans."""

from collections.abc import Iterable, Iterator

from dialects.probes import Capability
from dialects.results import PlanNode
from sandbox.conformance.check import check, expect, given, refusal, require
from sandbox.conformance.rig import ALL_ROWS, PARENTS, PATIENCE_S, Rig

_JOIN = "SELECT name, child.id FROM parent JOIN child ON parent_id = parent.id"


@check(Capability.CATALOG)
def catalog_has_columns_and_keys(rig: Rig) -> None:
    with rig.private() as connection:
        parent, child = connection.table("parent"), connection.table("child")
    columns = [(column.name.lower(), column.nullable) for column in parent.columns]
    expect("the columns", columns, [("id", False), ("name", False), ("score", True)])
    require(all(column.type for column in parent.columns), "a column has no type")
    require("score" in parent.ddl.lower(), "the table has no DDL")
    expect("the primary key", _lower(parent.primary_key), ["id"])
    keys = [_lower([*key.columns, key.table, *key.referred_columns]) for key in child.foreign_keys]
    expect("the foreign keys", keys, [["parent_id", "parent", "id"]])


@check(Capability.CATALOG)
def catalog_follows_ddl_and_is_the_same_on_every_copy(rig: Rig) -> None:
    with rig.private() as connection:
        before = connection.catalog()
        connection.send(rig.probes.add_column)
        expect("columns after ALTER", len(connection.table("digit").columns), 2)
        connection.send("CREATE VIEW low AS SELECT d FROM digit WHERE d < 5")
        connection.send("CREATE INDEX by_d ON digit (d)")
        after = connection.catalog()
    added = " ".join(each.name.lower() for each in set(after.objects) - set(before.objects))
    require("low" in added and "by_d" in added, f"a new view and index showed as {added!r}")
    expect("the number of tables", len(after.tables), len(before.tables))
    with rig.private() as connection:
        expect("another copy's catalog", connection.catalog(), before)


@check(Capability.CATALOG)
def checksum_follows_rows_but_not_their_order(rig: Rig) -> None:
    with rig.private() as connection:
        digit, parent = connection.table("digit"), connection.table("parent")
        expect("the stored rows", sorted(connection.read_table(parent, ALL_ROWS).rows), PARENTS)
        pristine = connection.checksum(digit)
        connection.send_all(["DELETE FROM digit WHERE d = 0", "INSERT INTO digit VALUES (0)"])
        expect("the checksum in another order", connection.checksum(digit), pristine)
        connection.send_all(["INSERT INTO digit VALUES (1)"] * 2)
        require(connection.checksum(digit) != pristine, "two equal rows cancelled out")
        seen = {connection.checksum(parent)}
        for edit in ("score = 0", "name = 'BOB'", "name = 'BOB1'", "name = 'BOB', score = 10"):
            connection.send(f"UPDATE parent SET {edit} WHERE id = 2")
            checksum = connection.checksum(parent)
            require(checksum not in seen, f"the checksum missed `{edit}`")
            seen.add(checksum)


@check(Capability.CATALOG, Capability.TEMPORARY_TABLES)
def temporary_table_hides_no_stored_rows(rig: Rig) -> None:
    with rig.private() as connection:
        digit = connection.table("digit")
        before = connection.catalog().tables, connection.checksum(digit)
        connection.send_all(given(rig.probes.temporary_table, "temporary_table").statements)
        expect("the tables", (connection.catalog().tables, connection.checksum(digit)), before)
        expect("the stored rows", len(connection.read_table(digit, ALL_ROWS).rows), 10)


@check(Capability.CHANGE_TRACKING)
def change_token_moves_with_data_and_schema(rig: Rig) -> None:
    with rig.private() as connection:
        for sql in ("UPDATE digit SET d = d + 1", "DELETE FROM child", "DROP TABLE child"):
            before = connection.change_token()
            connection.send(sql)
            require(connection.change_token() != before, f"the token missed `{sql}`")


@check(Capability.CHANGE_TRACKING, Capability.SETTINGS)
def change_token_moves_with_settings(rig: Rig) -> None:
    for change in given(rig.probes.settings, "settings"):
        with rig.private() as connection:
            before = connection.change_token()
            connection.send_all(change.statements)
            require(connection.change_token() != before, f"the token missed {change.statements}")


@check(Capability.CHANGE_TRACKING)
def changed_tables_misses_none(rig: Rig) -> None:
    with rig.private() as connection:
        connection.send_all(["UPDATE digit SET d = d + 1", "DELETE FROM child"])
        changed = connection.changed_tables()
    require(changed is None or {"digit", "child"} <= {*_lower(changed)}, f"it gave {changed}")


@check(Capability.PLANS)
def plan_is_a_tree_and_the_same_on_every_copy(rig: Rig) -> None:
    plans = []
    for _ in range(2):
        with rig.private() as connection:
            plans.append(connection.plan(_JOIN, PATIENCE_S))
            connection.send("DELETE FROM child")
    plan, again = plans
    nodes = list(_nodes(plan.root))
    require(plan.native and all(node.op for node in nodes), "a part of the plan is empty")
    require(any("child" in (node.relation or "").lower() for node in nodes), "no node reads child")
    if rig.dialect.has_plan_costs:
        require(plan.cost is not None and plan.cost > 0, f"the cost is {plan.cost}")
    else:
        expect("the cost", plan.cost, None)
    expect("another copy's cost", again.cost, plan.cost)


@check(Capability.PLANS)
def planning_runs_nothing(rig: Rig) -> None:
    with rig.private() as connection:
        connection.plan("DELETE FROM digit WHERE d < 5", PATIENCE_S)
        connection.plan(rig.probes.slow, PATIENCE_S, default_settings=True)
        error = refusal("a bad plan", connection.plan, "SELECT * FROM nowhere", PATIENCE_S)
        expect("the kind of a bad plan's error", error.kind, "undefined_object")
        expect("the rows", connection.count("digit"), 10)


def _nodes(node: PlanNode) -> Iterator[PlanNode]:
    yield node
    for child in node.children:
        yield from _nodes(child)


def _lower(names: Iterable[str]) -> list[str]:
    return [name.lower() for name in names]
