"""A thread pool for sync functions.

`loop.run_in_executor` gives each job two futures, a lock and a wake-up of the loop. Here a job has
one future, and jobs that finish together share a wake-up.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from nonstick.loops import Outbox

_Job = tuple[asyncio.Future[Any], Outbox, Callable[[], Any]]


_here = threading.local()


def on_pool_thread() -> bool:
    """As opposed to a thread to which a function has handed some of its work."""
    return hasattr(_here, "pool")


def leave_pool() -> None:
    """This thread's job is going to wait for a long time, so give its place to a new thread."""
    if (pool := getattr(_here, "pool", None)) is not None:
        with suppress(RuntimeError):  # The system has no thread to spare.
            pool._start_thread(idle=True)
            _here.pool = None


class ThreadPool:
    """At most `size` daemon threads, started as they are needed."""

    def __init__(self, size: int) -> None:
        if size < 1:
            raise ValueError("a thread pool needs at least one thread")
        self._size = size
        self._started = 0
        self._starting = threading.Lock()
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        # One token for each idle thread: a semaphore that needs no lock.
        self._idle: deque[None] = deque(maxlen=size)
        self._outbox: Outbox | None = None

    def run[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> asyncio.Future[T]:
        """Call `fn` in a thread, with the caller's context variables, unless cancelled first."""
        loop = asyncio.get_running_loop()
        outbox = self._outbox
        if outbox is None or outbox.loop is not loop:
            outbox = self._outbox = Outbox(loop)
        if self._started < self._size:
            self._reserve_thread()
        future = loop.create_future()
        self._jobs.put((future, outbox, partial(copy_context().run, fn, *args, **kwargs)))
        return future

    def _reserve_thread(self) -> None:
        with self._starting:
            if self._idle:
                self._idle.pop()
            elif self._started < self._size:
                self._start_thread(idle=False)
                self._started += 1

    def _start_thread(self, idle: bool) -> None:
        name = f"nonstick-{self._started}"
        threading.Thread(target=self._work, name=name, daemon=True, context=Context()).start()
        if idle:
            self._idle.append(None)

    def _work(self) -> None:
        _here.pool = self
        while _here.pool is not None:
            # A call of its own, so that an idle thread keeps nothing of its last job alive.
            self._perform(*self._jobs.get())

    def _perform(
        self, future: asyncio.Future[Any], outbox: Outbox, call: Callable[[], Any]
    ) -> None:
        value = None
        error: BaseException | None = None
        try:
            if not future.cancelled():
                value = call()
        except (StopIteration, SystemExit, KeyboardInterrupt, GeneratorExit) as raised:
            # A future refuses the first, and the others would stop the loop or the waiting task.
            error = RuntimeError(f"the function raised {type(raised).__name__}")
            error.__cause__ = raised
        except BaseException as raised:
            error = raised
        if _here.pool is not None:
            self._idle.append(None)
        outbox.post(future, value, error)
