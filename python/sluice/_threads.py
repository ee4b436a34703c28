"""Ends the runs of daemon threads before Python exits, which would otherwise abort the process."""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_running: list[threading.Thread] = []
_exiting: threading.Thread | None = None


def stop_if_exiting() -> None:
    if _exiting not in (None, threading.current_thread()):
        raise SystemExit


@contextmanager
def under_way() -> Iterator[None]:
    """Around each call that lets go of Python's lock."""
    _running.append(threading.current_thread())
    try:
        stop_if_exiting()
        yield
    finally:
        _running.remove(threading.current_thread())


@atexit.register
def _end_runs() -> None:
    global _exiting
    _exiting = threading.current_thread()
    # A user's method may block for good, and then does no harm.
    deadline = time.monotonic() + 3
    while any(thread.is_alive() for thread in tuple(_running)) and time.monotonic() < deadline:
        time.sleep(0.01)
