"""Does work on other threads, which are kept for the next piece of work."""

import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Threads(Generic[T]):
    """A pool with no limit. The standard library's is slow to import, and holds up an exit."""

    def __init__(self, answer: Callable[[T | BaseException], None]) -> None:
        """`answer` is given what each piece of work returns or raises."""
        self._answer = answer
        self._work = queue.SimpleQueue[Callable[[], T]]()
        self._idle = threading.Semaphore(0)

    def start(self, work: Callable[[], T]) -> None:
        self._work.put(work)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            result: T | BaseException
            try:
                result = self._work.get()()
            except BaseException as error:
                result = error
            self._idle.release()
            self._answer(result)
