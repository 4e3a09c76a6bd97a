"""A pool of threads that also works once the main thread has ended.

From then on, `ThreadPoolExecutor` can neither be imported nor take work.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Workers(Executor):
    """Up to `count` threads, each of which ends when it finds no work waiting."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._threads: set[threading.Thread] = set()

    def submit(
        self, call: Callable[Arguments, Result], /, *args: Arguments.args, **named: Arguments.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.append((future, partial(call, *args, **named)))
            # A forked child has none of its parent's threads.
            self._threads = {thread for thread in self._threads if thread.is_alive()}
            if len(self._threads) < self._count:
                thread = threading.Thread(target=self._work, daemon=False)
                self._threads.add(thread)
                thread.start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            for future, _ in self._waiting if cancel_futures else ():
                future.cancel()
            threads = [thread for thread in self._threads if thread.is_alive()]
        for thread in threads if wait else ():
            thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    return self._threads.discard(threading.current_thread())
                future, call = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
