"""Writes to a pipe without holding up the event loop when its reader falls behind."""

import asyncio
import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable

from nonstick.transports.pipes import Pipes

# Past this, a copy of a message costs more than a second write.
_COPIED_BYTES = 64 * 1024


class PipeWriter:
    """What the pipe takes at once is written by the caller, and the rest by a thread.

    Only the thread touches the pipe while there is a backlog, so messages stay in order.
    """

    def __init__(self, pipes: Pipes, limit: int, on_broken: Callable[[], object]) -> None:
        self._descriptor = pipes.output.fileno()
        # The mode is shared with whatever else has the same terminal or socket open.
        shared = pipes.output.isatty() or os.path.sameopenfile(
            self._descriptor, pipes.input.fileno()
        )
        self._may_switch = not shared
        self._limit = limit
        self._on_broken = on_broken
        self._loop = asyncio.get_running_loop()
        self._backlog: deque[bytes | memoryview] = deque()
        self._size = 0
        self._changed = threading.Condition()
        self._emptied = asyncio.Event()
        self._set_blocking(False)

    def write_line(self, message: bytes) -> None:
        if len(message) < _COPIED_BYTES:
            self._write(message + b"\n")
        else:
            self._write(message)
            self._write(b"\n")

    def _write(self, data: bytes | memoryview) -> None:
        if not self._size:
            try:
                data = memoryview(data)[os.write(self._descriptor, data) :]
            except BlockingIOError:
                pass
            except OSError:
                self._on_broken()
                return
        if data:
            self._keep(data)

    async def flush(self) -> None:
        while self._size:
            self._emptied.clear()
            await self._emptied.wait()
        self._set_blocking(True)  # As the next program in a shell's pipeline expects it.

    def _keep(self, data: bytes | memoryview) -> None:
        with self._changed:
            # Past the limit, waiting is all that keeps memory bounded and loses nothing.
            self._changed.wait_for(lambda: self._size < self._limit)
            if not self._size:
                threading.Thread(target=self._drain, name="nonstick-stdout", daemon=True).start()
            self._backlog.append(data)
            self._size += len(data)

    def _drain(self) -> None:
        self._set_blocking(True)
        while True:
            with self._changed:
                pieces = list(self._backlog)
                self._backlog.clear()
            self._write_whole(pieces)
            with self._changed:
                self._changed.notify()
                if not self._backlog:
                    self._set_blocking(False)
                    self._size = 0
                    return self._post(self._emptied.set)
                self._size -= sum(map(len, pieces))

    def _write_whole(self, pieces: list[bytes | memoryview]) -> None:
        try:
            # Its buffer joins small pieces, and lets large ones through uncopied.
            with open(self._descriptor, "wb", closefd=False) as pipe:
                pipe.writelines(pieces)
        except OSError:
            self._post(self._on_broken)

    def _set_blocking(self, blocking: bool) -> None:
        if self._may_switch:
            with contextlib.suppress(OSError):  # On Windows, only a pipe has such a mode.
                os.set_blocking(self._descriptor, blocking)

    def _post(self, callback: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback)
