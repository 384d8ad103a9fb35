"""Keeps a fork, and the end of the process, from cutting through another thread's compile.

A child would find the compiler's locks taken for good, and `exit` would destroy what it works on.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# No compile starts while this is held.
_gate = threading.RLock()
# Each compile in flight holds a lock. It is reentrant, so that no thread waits for its own.
_running: set[threading.RLock] = set()
_exiting_thread: int | None = None


def stop_if_exiting() -> None:
    """Ends a daemon thread quietly. Handlers of `atexit` may still compile."""
    if _exiting_thread not in (None, threading.get_ident()):
        raise SystemExit


@contextmanager
def in_flight() -> Iterator[None]:
    with (lock := threading.RLock()):
        try:
            with _gate:
                stop_if_exiting()
                _running.add(lock)
            yield
        finally:
            _running.discard(lock)


def _hold_and_wait() -> None:
    _gate.acquire()
    for lock in _running.copy():
        with lock:
            pass


@atexit.register
def _cancel_all() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    _hold_and_wait()
    _gate.release()


os.register_at_fork(
    before=_hold_and_wait, after_in_parent=_gate.release, after_in_child=_gate.release
)
