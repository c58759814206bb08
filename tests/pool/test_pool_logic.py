"""The pool's decisions, on a fake engine."""

import asyncio

import pytest

from dialects.base import Access
from dialects.errors import LoadError
from sandbox.pool.errors import BuildTooSlow, Overloaded, Stuck
from sandbox.pool.leases import Borrower
from sandbox.pool.sharing import SharedWork
from tests.support.fake_engine import FakeEngine, FakePool, on_a_loop, until


async def borrow(pool, built, access=Access.PRIVATE, **about):
    borrower = Borrower(**about)
    return borrower.leases[(await pool.copies.lend(borrower, built, access)).name]


@on_a_loop
async def test_closing_leaves_no_copy_and_no_passing_template(tmp_path):
    async with FakePool(tmp_path) as pool:
        built = await pool.build("a")
        first, second = await borrow(pool, built), await borrow(pool, built)
        assert first.copy.name != second.copy.name
    assert (pool.engine.copies, pool.engine.templates) == (set(), set())


@on_a_loop
async def test_the_copy_that_was_unused_longest_makes_room(tmp_path):
    async with FakePool(tmp_path, max_copies=2) as pool:
        a, b, c = [await pool.build(name) for name in "abc"]
        a.last_used, b.last_used = 2, 1
        of_a, of_b, _ = [await borrow(pool, each, Access.READER) for each in (a, b, c)]
        assert (of_a.borrower.recalled, of_b.borrower.recalled) == ([], [of_b.copy.name])
        assert len(pool.engine.copies) == 2


@on_a_loop
async def test_a_sandboxs_copy_and_a_busy_one_are_never_recalled(tmp_path):
    async with FakePool(tmp_path, max_copies=2, max_task_s=0.05) as pool:
        a, b = await pool.build("a"), await pool.build("b")
        held = [await borrow(pool, a, pinned=True), await borrow(pool, a, working_on=(a,))]
        with pytest.raises(Overloaded):
            await borrow(pool, b)
        assert pool.engine.copies == {lease.copy.name for lease in held}


@on_a_loop
async def test_a_waiter_gets_the_room_of_a_copy_that_comes_back(tmp_path):
    async with FakePool(tmp_path, max_copies=2) as pool:
        built = await pool.build("a")
        held = [await borrow(pool, built, pinned=True) for _ in range(2)]
        waiting = asyncio.create_task(borrow(pool, built))
        await asyncio.sleep(0)
        assert not waiting.done()
        pool.copies.take_back(held[0])
        assert pool.engine.copies != {(await waiting).copy.name, held[0].copy.name}
        assert len(pool.engine.copies) == 2


@on_a_loop
async def test_idle_copies_give_way_to_a_ninth_database(tmp_path):
    async with FakePool(tmp_path, FakeEngine(room=8, recycles=True)) as pool:
        for number in range(11):
            await borrow(pool, await pool.build(str(number)), Access.READER)
        assert (len(pool.engine.templates), len(pool.engine.copies)) == (11, 8)


@on_a_loop
async def test_a_stuck_reset_has_its_blocker_ended(tmp_path):
    async with FakePool(tmp_path, FakeEngine(recycles=True)) as pool:
        built = await pool.build("a")
        lease = await borrow(pool, built)
        pool.copies.host.settings = pool.copies.host.settings.model_copy(update={"max_copy_s": 0.1})
        pool.engine.unblocked.clear()
        pool.engine.kill_unblocks = True
        pool.copies.take_back(lease)
        await until(lambda: lease.copy.name in pool.engine.killed and not built.coming)
        await until(lambda: lease.copy.name not in pool.engine.copies)


@on_a_loop
async def test_a_reset_that_stays_stuck_costs_only_its_copy(tmp_path):
    async with FakePool(tmp_path, FakeEngine(recycles=True)) as pool:
        built = await pool.build("a")
        lease = await borrow(pool, built)
        pool.copies.host.settings = pool.copies.host.settings.model_copy(update={"max_copy_s": 0.1})
        pool.engine.unblocked.clear()
        pool.copies.take_back(lease)
        await until(lambda: not built.coming and not pool.engine.copies)
        assert (built.spares, pool.copies.budget.copies) == ([], 0)


@on_a_loop
async def test_a_clone_that_comes_after_its_deadline_is_dropped(tmp_path):
    async with FakePool(tmp_path, max_copy_s=0.05) as pool:
        built = await pool.build("a")
        dropped = []
        pool.engine.drop = dropped.append
        pool.engine.unblocked.clear()
        with pytest.raises(Stuck):
            await borrow(pool, built)
        pool.engine.unblocked.set()
        await until(lambda: dropped)
        assert pool.copies.budget.copies == 0


@on_a_loop
async def test_no_copy_from_before_a_restart_is_lent_again(tmp_path):
    async with FakePool(tmp_path, FakeEngine(recycles=True)) as pool:
        built = await pool.build("a")
        busy, idle = await borrow(pool, built, working_on=(built,)), await borrow(pool, built)
        pool.engine.down = True
        assert await pool.copies.running.revive()
        assert idle.borrower.recalled == [idle.copy.name]
        pool.copies.take_back(busy)
        await until(lambda: not pool.copies.budget.copies)
        assert (built.spares, pool.engine.copies) == ([], set())


@on_a_loop
async def test_a_template_that_a_crash_cost_is_built_again(tmp_path):
    async with FakePool(tmp_path) as pool:
        built = await pool.build("a")
        pool.engine.templates.clear()
        await pool.build("crash")
        assert not built.is_usable
        assert await pool.templates.get(built.template, built.source) is built
        assert (built.is_usable, pool.engine.loads) == (True, ["a", "crash", "crash", "a"])


@pytest.mark.parametrize("limits", [{"limit_s": 0.01}, {"max_build_s": 0.01}])
@on_a_loop
async def test_an_endless_build_ends_at_its_limit_and_is_not_repeated(tmp_path, limits):
    script_s = limits.get("limit_s", 60)
    async with FakePool(tmp_path, max_build_s=limits.get("max_build_s", 60)) as pool:
        for _ in range(2):
            with pytest.raises(BuildTooSlow, match=r"more than 0\.01 s"):
                await pool.build("endless", script_s)
        await until(lambda: not pool.engine.drafts)
        assert len(pool.engine.loads) <= 1
        assert not pool.engine.templates


@on_a_loop
async def test_a_build_ends_with_its_last_waiter(tmp_path):
    async with FakePool(tmp_path) as pool:
        shared = SharedWork()
        first, last = (
            asyncio.create_task(shared.once("name", lambda: pool.build("endless"))) for _ in "12"
        )
        await until(lambda: pool.engine.loads)
        first.cancel()
        await asyncio.wait([first])
        assert (pool.engine.drafts, last.done()) == (1, False)
        last.cancel()
        await until(lambda: not pool.engine.drafts)
        assert (pool.engine.loads, pool.engine.templates) == (["endless"], set())
        assert await shared.once("name", lambda: pool.build("a"))


@on_a_loop
async def test_databases_from_scripts_do_not_pile_up_but_stay_while_in_use(tmp_path):
    async with FakePool(tmp_path) as pool:
        in_use, favourite = await pool.build("in use"), await pool.build("favourite")
        in_use.users += 1
        for number in range(100):
            await borrow(pool, await pool.build(str(number)), Access.READER)
            assert pool.templates.recent(favourite.source) is favourite
        await until(lambda: len(pool.engine.templates) == 33)
        assert in_use.template in pool.engine.templates
        in_use.leave()
        await until(lambda: in_use.template not in pool.engine.templates)


@on_a_loop
async def test_text_that_cannot_be_sent_is_the_scripts_fault(tmp_path):
    async with FakePool(tmp_path) as pool:
        with pytest.raises(LoadError, match=r"U\+D800"):
            await pool.build("SELECT '\ud800'")
