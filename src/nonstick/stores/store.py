"""A server's connection to its store.

The backend runs on a thread of its own. That keeps leases alive while user code blocks the
server's event loop, and lets a sync step wait for a write from inside that loop.
"""

import asyncio
import concurrent.futures
import contextvars
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property, partial
from typing import Any

from nonstick.loops import Outbox, new_event_loop
from nonstick.protocol.errors import StoreError
from nonstick.settings import Settings
from nonstick.stores.backends import open_backend, resolve_url
from nonstick.stores.contract import Backend, Entry, Write
from nonstick.stores.failures import describe
from nonstick.stores.leases import Leases
from nonstick.stores.topics import Topics

_Job = Coroutine[Any, Any, Any]
_Settle = Callable[[Any, BaseException | None], None]


def new_version() -> int:
    return (int.from_bytes(os.urandom(8)) >> 2) + 1


class Store:
    """Opens nothing until it is first used. Methods named `*_here` run on the store's thread."""

    def __init__(self, url: str | None, namespace: str, settings: Settings) -> None:
        self._chosen = bool(url or settings.store)
        self._url = resolve_url(url or settings.store or None, namespace)
        self._namespace = namespace
        self._timeout = settings.store_seconds
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()
        self._submitted: deque[tuple[_Job, _Settle]] = deque()
        self._waking_from: asyncio.AbstractEventLoop | None = None
        self._outbox: Outbox | None = None
        self._jobs: dict[_Job, asyncio.Task[None]] = {}
        self._listening: asyncio.Task[None] | None = None
        self.topics = Topics()
        self.leases = Leases(lambda: self.backend, settings.lease_seconds)

    def __str__(self) -> str:
        return describe(self._url)

    def default_to(self, other: Store) -> None:
        """Before first use: unless this one was given a URL, use the other's."""
        if not self._chosen:
            self._url = other._url

    @cached_property
    def backend(self) -> Backend:
        """For use on the store's thread only."""
        return open_backend(self._url, self._namespace, self._timeout)

    def submit[T](self, job: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Start `job` on the store's thread. It runs to its end, even if nobody waits."""
        done: concurrent.futures.Future[T] = concurrent.futures.Future()
        done.set_running_or_notify_cancel()

        def settle(value: Any, error: BaseException | None) -> None:
            done.set_result(value) if error is None else done.set_exception(error)

        self._submitted.append((job, settle))
        self._wake()
        return done

    def run[T](self, job: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """`submit`, from an event loop. The jobs of one turn go over together."""
        loop = asyncio.get_running_loop()
        outbox = self._outbox
        if outbox is None or outbox.loop is not loop:
            outbox = self._outbox = Outbox(loop)
        done: asyncio.Future[T] = loop.create_future()
        self._submitted.append((job, partial(outbox.post, done)))
        if self._waking_from is not loop:
            self._waking_from = loop
            loop.call_soon(self._wake)
        return done

    def _wake(self) -> None:
        self._waking_from = None
        loop = self._loop or self._start()
        # An empty context, so that long-lived tasks of the backend keep no call alive.
        loop.call_soon_threadsafe(self._start_jobs_here, loop, context=contextvars.Context())

    async def listen_here(self) -> None:
        """Return once published messages reach `topics`."""
        listening = self._listening
        if listening is None or (listening.done() and listening.exception()):
            listening = asyncio.create_task(self.backend.listen(self.topics.deliver))
            self._listening = listening
        await listening

    @property
    def is_listening(self) -> bool:
        listening = self._listening
        return listening is not None and listening.done() and listening.exception() is None

    async def listen(self) -> None:
        if not self.is_listening:
            await self.run(self.listen_here())

    async def get(self, key: str) -> Entry | None:
        return await self._ask(lambda backend: backend.get(key))

    async def put(self, write: Write) -> bool:
        return await self._ask(lambda backend: backend.put(write))

    async def delete(self, key: str, expect: int) -> bool:
        return await self._ask(lambda backend: backend.delete(key, expect))

    async def publish(self, topic: str, payload: bytes = b"") -> None:
        await self._ask(lambda backend: backend.publish(topic, payload))

    def _ask[T](self, operation: Callable[[Backend], Awaitable[T]]) -> asyncio.Future[T]:
        async def here() -> T:
            return await operation(self.backend)

        return self.run(here())

    async def close(self) -> None:
        """Finish what was submitted and disconnect. Further use connects again."""
        if (loop := self._loop) is not None:
            await self.run(self._close_here())
            self._loop = None
            loop.call_soon_threadsafe(loop.stop)

    def move_to(self, url: str) -> str:
        """Use the store at `url` from now on. Returns the URL that was in use."""
        url = resolve_url(url, self._namespace)
        if self._loop is not None:
            self.submit(self._close_here()).result()
        previous, self._url = self._url, url
        return previous

    async def _close_here(self) -> None:
        if others := set(self._jobs.values()) - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=self._timeout)
        self.leases.stop()
        self._listening = None
        if backend := vars(self).pop("backend", None):
            await backend.close()

    def _start(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self._loop is None:
                # uvloop keeps the context that it is made in, and with it the first call.
                empty = contextvars.Context()
                loop = empty.copy().run(new_event_loop)
                threading.Thread(
                    target=partial(_serve, loop), name="nonstick-store", daemon=True, context=empty
                ).start()
                self._loop = loop
            return self._loop

    def _start_jobs_here(self, loop: asyncio.AbstractEventLoop) -> None:
        while self._submitted:
            job, settle = self._submitted.popleft()
            self._jobs[job] = loop.create_task(self._perform_here(job, settle))

    async def _perform_here(self, job: _Job, settle: _Settle) -> None:
        try:
            value = await job
        except Exception as error:
            if isinstance(error, StoreError):
                self.leases.note_outage()
            settle(None, error)
        else:
            settle(value, None)
        finally:
            del self._jobs[job]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
