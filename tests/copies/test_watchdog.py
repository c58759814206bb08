import threading

from sandbox.copies.watchdog import Watchdog


def test_a_cancel_that_hangs_does_not_hold_up_the_kill():
    killed, cancel_saw_the_kill = threading.Event(), []
    watchdog = Watchdog()
    watchdog.arm(0, (lambda: cancel_saw_the_kill.append(killed.wait(30)), killed.set))
    killed.wait(60)
    assert (watchdog.disarm(), cancel_saw_the_kill) == (2, [True])
