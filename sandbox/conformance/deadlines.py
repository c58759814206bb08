"""A statement can be stopped from outside, whatever it does about that."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

from dialects.base import Mode, Session
from dialects.errors import ConnectionLost, SqlError
from dialects.probes import Capability
from sandbox.conformance.check import Failed, check, expect, refusal, require
from sandbox.conformance.rig import ALL_ROWS, PATIENCE_S, Borrowed, Rig

_DEADLINE_S = 0.3


@check(Capability.CANCEL)
def cancel_stops_a_statement_and_spares_the_session(rig: Rig) -> None:
    with rig.copy() as copy, closing(rig.host.connect(copy)) as session:
        error = _interrupt(session, rig.probes.slow, session.cancel)
        require(isinstance(error, SqlError), f"the session was lost: {error}")
        result = session.run("SELECT COUNT(*) FROM digit", ALL_ROWS, Mode.STATEMENT)
        expect("the next statement", result.rows, [(10,)])


@check(Capability.KILL)
def kill_ends_the_session_and_spares_the_copy(rig: Rig) -> None:
    with rig.copy() as copy:
        with closing(rig.host.connect(copy)) as session:
            session.run("DELETE FROM digit WHERE d = 0", ALL_ROWS, Mode.STATEMENT)
            embedded = rig.dialect.recipe is None
            kill = session.abandon if embedded else lambda: rig.engine.kill(copy)
            _interrupt(session, rig.probes.slow, kill)
        with rig.connect(copy) as connection:
            expect("the committed rows", connection.count("digit"), 9)


@check(Capability.CANCEL)
def write_past_its_deadline_really_stops(rig: Rig) -> None:
    with rig.private() as connection:
        _time_out(connection, f"UPDATE parent SET score = ({rig.probes.slow})")
        # This would wait for the first one's locks.
        connection.send("UPDATE parent SET score = score + 1")
        expect("the total", connection.rows("SELECT SUM(score) FROM parent"), [(17,)])


@check(Capability.CANCEL, Capability.KILL)
def deadline_cannot_be_lifted(rig: Rig) -> None:
    for *preparations, endless in (*rig.probes.stubborn, (rig.probes.slow,)):
        with rig.private() as connection:
            connection.send_all(preparations)
            _time_out(connection, endless)
            expect("the next statement", connection.count("digit"), 10)


@check(Capability.CANCEL, Capability.READERS)
def reader_keeps_deadlines(rig: Rig) -> None:
    with rig.reader() as reader:
        _time_out(reader, rig.probes.slow)
        if reader.reusable():
            expect("the next statement", reader.count("digit"), 10)


def _time_out(connection: Borrowed, sql: str) -> None:
    error = refusal(sql, connection.run, sql, ALL_ROWS, Mode.STATEMENT, _DEADLINE_S)
    expect(f"the kind of `{sql:.80}` ({error})", error.kind, "timeout")


def _interrupt(session: Session, sql: str, measure: Callable[[], None]) -> Exception:
    """Take the measure until the statement ends, since it may not have begun at the first."""
    ended, gave_up = threading.Event(), threading.Event()

    def insist() -> None:
        for _ in range(int(PATIENCE_S / _DEADLINE_S / 4)):
            if ended.wait(_DEADLINE_S):
                return
            with suppress(Exception):
                measure()
        gave_up.set()
        session.abandon()

    thread = threading.Thread(target=insist, daemon=True)
    thread.start()
    try:
        session.run(sql, ALL_ROWS, Mode.STATEMENT)
    except (SqlError, ConnectionLost) as error:
        require(not gave_up.is_set(), "the statement went on running")
        return error
    finally:
        ended.set()
        thread.join()
    raise Failed("the interrupted statement reported success")
