"""Serves one client over standard input and output, a message to a line."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from nonstick.dispatch.lifecycle import Lifecycle
from nonstick.loops import spawn
from nonstick.protocol.decoding import EDGE_BYTES
from nonstick.protocol.errors import INVALID_REQUEST, McpError
from nonstick.transports.connection import Connection
from nonstick.transports.pipe_writer import PipeWriter
from nonstick.transports.pipes import Pipes

# At the end of input the server should exit promptly, but `cat requests | server` wants replies.
LAST_REPLIES_SECONDS = 5.0
# Lines that may wait for the event loop. Past this, the client has to wait.
MAX_UNREAD_LINES = 256


async def serve(lifecycle: Lifecycle, pipes: Pipes) -> None:
    loop = asyncio.get_running_loop()
    settings = lifecycle.dispatcher.settings
    ended, terminated = asyncio.Event(), asyncio.Event()

    def terminate() -> None:
        ended.set()
        loop.call_later(min(LAST_REPLIES_SECONDS, settings.drain_seconds), terminated.set)

    await lifecycle.start()
    # Neither Windows nor another thread can handle a signal.
    with contextlib.suppress(NotImplementedError, RuntimeError, ValueError):
        loop.add_signal_handler(signal.SIGTERM, terminate)
    writer = PipeWriter(pipes, settings.max_result_bytes, ended.set)
    connection = Connection(lifecycle.dispatcher, writer.write_line)
    # A thread, because files and Windows pipes cannot be read through the event loop.
    reader = _Reader(loop, connection, settings.max_body_bytes, ended.set)
    threading.Thread(
        target=reader.read, args=(pipes.input,), name="nonstick-stdin", daemon=True
    ).start()
    try:
        await ended.wait()
        lifecycle.begin_drain()
        await connection.close(min(LAST_REPLIES_SECONDS, settings.drain_seconds))
    finally:
        await lifecycle.stop(answers_can_come=False)
    # A slow reader gets all of its replies, unless the process has been told to stop.
    await asyncio.wait(
        (spawn(writer.flush()), spawn(terminated.wait())), return_when=asyncio.FIRST_COMPLETED
    )


class _Reader:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        connection: Connection,
        limit: int,
        at_end: Callable[[], None],
    ) -> None:
        self._loop = loop
        self._connection = connection
        self._limit = limit
        self._at_end = at_end
        self._unread = 0

    def read(self, source: BinaryIO) -> None:
        with contextlib.suppress(OSError):
            while line := source.readline(self._limit + 2):
                if len(line.rstrip(b"\r\n") if len(line) > self._limit else line) > self._limit:
                    self._skip(line, source)
                elif not line.isspace():
                    self._post(self._connection.receive, line)
                    self._let_the_loop_catch_up()
        self._post(self._at_end)

    def _skip(self, start: bytes, source: BinaryIO) -> None:
        """Refuse a line that is too long. Only its two ends are kept, as they hold its id."""
        end = start[-EDGE_BYTES:]
        while not end.endswith(b"\n") and (more := source.readline(self._limit)):
            end = (end + more)[-EDGE_BYTES:]
        reason = f"The line is longer than {self._limit} bytes (NONSTICK_MAX_BODY_BYTES)"
        error = McpError(INVALID_REQUEST, reason)
        self._post(self._connection.refuse, error, start[:EDGE_BYTES] + end)

    def _let_the_loop_catch_up(self) -> None:
        self._unread += 1
        if self._unread >= MAX_UNREAD_LINES:
            self._unread = 0
            caught_up = threading.Event()
            self._post(caught_up.set)
            # Not for ever: the loop may be stuck writing to a client that is itself writing.
            caught_up.wait(0.05)

    def _post(self, *call: Any) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(*call)
