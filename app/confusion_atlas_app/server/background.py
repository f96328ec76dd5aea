"""Work that may outlast a proxy's patience. Each request waits only a moment, and the page asks again."""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from confusion_atlas.values.errors import AtlasError

WAIT_SECONDS = 0.5
KEPT_SECONDS = 120
AT_ONCE = 2

T = TypeVar("T")


class BackgroundTasks(Generic[T]):
    """Each runs in a thread of its own, and is known by a ticket until its result is fetched."""

    def __init__(self) -> None:
        self._slots = threading.Semaphore(AT_ONCE)
        self._running: dict[str, tuple[Future[T], float]] = {}

    def start(self, work: Callable[[], T]) -> str:
        """The ticket of a new task. A task that nobody has polled for a while is dropped."""
        for ticket, (future, polled) in list(self._running.items()):
            if time.monotonic() - polled > KEPT_SECONDS:
                self._running.pop(ticket, None)
                future.cancel()
        ticket = secrets.token_hex(16)
        future = Future[T]()
        self._running[ticket] = future, time.monotonic()
        # Not a pool: Python waits for a pool's threads at exit, and Ctrl-C must not wait for an export.
        threading.Thread(target=self._carry_out, args=(work, future), daemon=True).start()
        return ticket

    def _carry_out(self, work: Callable[[], T], future: Future[T]) -> None:
        with self._slots:
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    def result(self, ticket: str) -> T | None:
        """The task's result, or ``None`` while it is not ready."""
        if ticket not in self._running:
            raise AtlasError("The server has started afresh, or waited too long for this page. Try again.")
        future = self._running[ticket][0]
        self._running[ticket] = future, time.monotonic()
        if not wait([future], WAIT_SECONDS).done:
            return None
        self._running.pop(ticket, None)
        return future.result()
