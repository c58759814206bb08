"""A whole server for one privileged task."""

from contextlib import ExitStack, closing

from dialects.base import Access, Copy, Engine
from sandbox.pool.building import Build
from sandbox.pool.leases import BuiltTemplate
from sandbox.pool.running_engine import RunningEngine
from sandbox.pool.supervision import supervise
from sandbox.runtimes.base import RuntimeHost

_Throwaway = tuple[RuntimeHost, Engine, Copy]


async def start_throwaway(beside: RunningEngine, built: BuiltTemplate) -> _Throwaway:
    build = Build(built.template, built.source, beside.host.settings.home / "scratch")

    def start() -> _Throwaway:
        with ExitStack() as undo:
            host = undo.enter_context(closing(beside.host.throwaway()))
            engine = undo.enter_context(closing(host.dialect.start(host)))
            build.run(engine)
            copy = engine.clone(built.template, Access.SUPERUSER)
            undo.pop_all()
        return host, engine, copy

    return await supervise(
        beside, build, start, undo=lambda late: beside.in_thread(end_throwaway, *late[:2])
    )


def end_throwaway(host: RuntimeHost, engine: Engine) -> None:
    with closing(host):
        engine.close()
