"""A whole server for one privileged task. These calls block."""

from contextlib import ExitStack, closing

from dialects.base import Access, Copy, Engine
from sandbox.pool.building import build
from sandbox.pool.leases import BuiltTemplate
from sandbox.runtimes.base import RuntimeHost


def start_throwaway(beside: RuntimeHost, built: BuiltTemplate) -> tuple[RuntimeHost, Engine, Copy]:
    with ExitStack() as undo:
        host = undo.enter_context(closing(beside.throwaway()))
        engine = undo.enter_context(closing(beside.dialect.start(host)))
        scratch = beside.settings.home / "scratch"
        build(engine, built.template, built.source, lambda done, total: None, scratch)
        copy = engine.clone(built.template, Access.SUPERUSER)
        undo.pop_all()
    return host, engine, copy


def end_throwaway(host: RuntimeHost, engine: Engine) -> None:
    with closing(host):
        engine.close()
