"""Calls that are given up on after some seconds, and the stores that have left one unanswered."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any

# By URI and process, the call that a store has left unanswered.
_unanswered: dict[tuple[str, int], Future[Any]] = {}


class Deadlines:
    """Waits for the calls to one store."""

    def __init__(self, uri: str) -> None:
        self._key = uri, os.getpid()

    def call[T](self, seconds: float, function: Callable[[], T]) -> T:
        """Return what the function does, or raise TimeoutError."""
        return self.result(seconds, in_background(function))

    def result[T](self, seconds: float, future: Future[T]) -> T:
        """Return the result of a call that has been started, or raise TimeoutError."""
        if not wait([future], seconds).done:
            _unanswered[self._key] = future
            raise TimeoutError(f"no answer in {seconds:.0f} seconds")
        return future.result()

    def refuse_if_silent(self, probe: Callable[[], object]) -> None:
        """Let no second fit wait for a silent store: ``probe`` watches for its return."""
        if (future := _unanswered.get(self._key)) is None:
            return
        if future.done() and future.exception() is None:
            self.forget_silence()
            return
        if future.done():
            _unanswered[self._key] = in_background(probe)
        raise TimeoutError("no answer to an earlier call")

    def forget_silence(self) -> None:
        """Forget that the store did not answer."""
        _unanswered.pop(self._key, None)


def in_background[T](function: Callable[[], T]) -> Future[T]:
    """Call in a daemon thread. An executor's thread, if it hung, would keep Python from exiting."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(call,), daemon=True).start()
    return future
