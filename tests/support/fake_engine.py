"""A fake engine and host, for the pool's logic. They run no SQL, and only keep count."""

import asyncio
import functools
import itertools
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import dialects
from dialects.base import Copy, Engine
from dialects.errors import ConnectionLost, NoRoom
from dialects.host import EngineOptions
from dialects.results import Catalog
from sandbox.pool.engine_pool import EnginePool
from sandbox.pool.templates import Templates
from sandbox.settings import Settings
from sandbox.sources.inline import InlineSource

PATIENCE_S = 60


class FakeLoader:
    """The script `endless` runs until it is abandoned, and `crash` ends the engine once."""

    def __init__(self, engine):
        self._engine = engine
        self._abandoned = threading.Event()
        self.notes = {}

    def run_script(self, file, lines):
        script = "".join(lines)
        self._engine.loads.append(script)
        if script == "endless":
            assert self._abandoned.wait(PATIENCE_S)
            raise ConnectionLost("abandoned")
        if script == "crash" and self._engine.loads.count(script) == 1:
            self._engine.down = True
            raise ConnectionLost("crashed")

    def abandon(self):
        self._abandoned.set()


class FakeEngine(Engine):
    version, method = "Fake 1", "pretending"

    def __init__(self, room=1000, recycles=False):
        self.templates, self.copies, self.loads, self.killed = set(), set(), [], []
        self.room, self.recycles, self.drafts, self.down = room, recycles, 0, False
        self.unblocked = threading.Event()
        self.unblocked.set()
        self.kill_unblocks = False
        self._numbers = itertools.count()

    def has(self, template):
        return template in self.templates

    @contextmanager
    def build(self, template):
        self._check_room()
        self.drafts += 1
        try:
            yield FakeLoader(self)
            self.templates.add(template)
        finally:
            self.drafts -= 1

    def remove(self, template):
        self.templates.discard(template)

    def clone(self, template, access):
        assert self.unblocked.wait(PATIENCE_S)
        assert template in self.templates
        self._check_room()
        copy = Copy(template, f"copy{next(self._numbers)}", access)
        self.copies.add(copy.name)
        return copy

    def recycle(self, copy, usage):
        assert self.unblocked.wait(PATIENCE_S)
        if copy.name not in self.copies:
            raise ConnectionLost("it was dropped")
        self.drop(copy)
        return self.clone(copy.template, copy.access)

    def drop(self, copy):
        self.copies.discard(copy.name)

    def kill(self, copy):
        self.killed.append(copy.name)
        if self.kill_unblocks:
            self.unblocked.set()

    def revive(self):
        was_down, self.down = self.down, False
        return was_down

    def _check_room(self):
        if len(self.copies) >= self.room:
            raise NoRoom


class FakePool:
    """The real `Templates` and `EnginePool`, on a fake engine."""

    def __init__(self, home, engine=None, **settings):
        session = SimpleNamespace(catalog=Catalog, close=lambda: None)
        host = SimpleNamespace(
            dialect=dialects.get("sqlite"),
            settings=Settings(home=home, workers=2, **settings),
            options=EngineOptions(),
            folder=home,
            runtime="external",
            connect=lambda copy: session,
            close=lambda: None,
        )
        self.engine = engine or FakeEngine()
        self.copies = EnginePool(host, self.engine, "nowhere")
        self.templates = Templates(self.copies)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.engine.unblocked.set()
        await self.templates.close()

    async def build(self, script, limit_s=PATIENCE_S):
        source = InlineSource("sqlite", (script,), limit_s)
        return await self.templates.get(source.new_template(), source)


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.001)


def on_a_loop(test):
    """Lets pytest run a coroutine."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 2 * PATIENCE_S))

    return run
