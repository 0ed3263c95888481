"""One HTTP request and its reply, which is plain JSON unless something has to go out first."""

import asyncio
import contextlib
import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from nonstick.protocol import sse
from nonstick.protocol.errors import INVALID_REQUEST, McpError
from nonstick.protocol.messages import Json, encode_notification
from nonstick.protocol.principals import Principal
from nonstick.settings import Settings
from nonstick.transports.http.pressure import SMALL_BODY_BYTES, BodyBudget
from nonstick.transports.http.types import HeaderList, Receive, Send

# A request that is still open after at most this long gets a deadline and a disconnect watcher.
SLOW_SECONDS = 0.05
# Under load one turn of the loop is itself slow, so a quick call gets a few more to finish.
QUICK_TURNS = 3
# How long a client that has been refused may go on sending its body.
LINGER_SECONDS = 2.0

_REFUSED = re.compile(rb";\s*q=0(\.0*)?\s*(;|$)")
_JSON = (b"content-type", b"application/json")
_SSE = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class Accepts(Struct, frozen=True):
    json: bool
    stream: bool


@lru_cache(maxsize=64)
def read_accept(header: bytes) -> Accepts:
    items = (header.lower() or b"*/*").split(b",")
    wanted = {item.partition(b";")[0].strip(): not _REFUSED.search(item) for item in items}

    def allows(*most_specific_first: bytes) -> bool:
        return next((wanted[kind] for kind in most_specific_first if kind in wanted), False)

    stream = allows(b"text/event-stream", b"text/*", b"*/*")
    return Accepts(not stream or allows(b"application/json", b"application/*", b"*/*"), stream)


class Exchange(Struct, eq=False):
    """A `Struct`, because one is made for every request and most of its fields are never set."""

    _receive: Receive
    _send: Send
    _settings: Settings
    _task: asyncio.Task[Any] | None
    accepts: Accepts
    address: str | None
    reply_headers: HeaderList = []
    principal: Principal | None = None
    cancel_on_disconnect: bool = True
    gone: bool = False
    """The client has disconnected."""
    aborted: bool = False
    """This exchange has cancelled its own task."""
    _reading: bool = True
    _slow: bool = False
    _finishing: bool = False
    _streaming: bool = False
    _frames: list[bytes] = []
    _buffered: int = 0
    _budget: BodyBudget | None = None
    _taken: int = 0
    _timer: asyncio.TimerHandle | None = None
    _watcher: asyncio.Task[None] | None = None
    _writer: asyncio.Task[None] | None = None

    async def read_body(self, declared_length: bytes, budget: BodyBudget) -> bytes:
        limit = self._settings.max_body_bytes
        if declared_length.isdigit() and int(declared_length[:20]) > limit:
            raise self._too_large()
        chunks, size = [], 0
        while self._reading:
            event = await self._receive()
            if event["type"] != "http.request":
                self.gone = True
                raise McpError(INVALID_REQUEST, "The client left before it had sent its body")
            self._reading = event.get("more_body", False)
            chunks.append(chunk := event.get("body", b""))
            if (size := size + len(chunk)) > limit:
                raise self._too_large()
            if size > SMALL_BODY_BYTES:
                budget.take(size - self._taken)
                self._budget, self._taken = budget, size
        if self._slow:
            self.turn_slow()
        return b"".join(chunks)

    def _too_large(self) -> McpError:
        limit = self._settings.max_body_bytes
        reason = f"The body is larger than {limit} bytes (NONSTICK_MAX_BODY_BYTES)"
        return McpError(INVALID_REQUEST, reason, status=413)

    def stalled(self) -> McpError:
        self.reply_headers.append((b"connection", b"close"))
        reason = (
            f"The body took more than {self._settings.body_seconds:g} s (NONSTICK_BODY_SECONDS)"
        )
        return McpError(INVALID_REQUEST, reason, status=408)

    # A request that takes a while

    def turn_slow(self) -> None:
        self._slow = True
        loop = asyncio.get_running_loop()
        if self._timer is not None:
            self._timer.cancel()
        if self._reading:
            self._timer = loop.call_later(self._settings.body_seconds, self._abort)
        elif not self._finishing:
            self._watcher = loop.create_task(self._watch())
            self._timer = loop.call_later(self._settings.keep_alive_seconds, self._keep_alive)

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.gone = True
        if self.cancel_on_disconnect:
            self._abort()

    def _abort(self) -> None:
        if self._task is not None and not self._finishing:
            self.aborted = True
            self._task.cancel()

    def recover(self) -> bool:
        """After a cancellation: True if it was this exchange's alone."""
        return self.aborted and self._task is not None and self._task.uncancel() == 0

    def _keep_alive(self) -> None:
        self._write(sse.KEEP_ALIVE, essential=False)
        if not self.gone:
            seconds = self._settings.keep_alive_seconds
            self._timer = asyncio.get_running_loop().call_later(seconds, self._keep_alive)

    # Streaming

    def notify(self, method: str, params: Json) -> bool:
        return self.push(encode_notification(method, params))

    def push(self, message: bytes, *, essential: bool = False) -> bool:
        return self._write(sse.frame(message), essential)

    def open(self) -> None:
        if not self._streaming:
            self._write(sse.KEEP_ALIVE, essential=True)

    def _write(self, frame: bytes, essential: bool) -> bool:
        full = self._buffered >= self._settings.max_stream_buffer_bytes
        if self.gone or self._finishing or not self.accepts.stream or (full and not essential):
            return False
        first, self._streaming = not self._streaming, True
        self._frames.append(frame)
        self._buffered += len(frame)
        if self._writer is None:
            self._writer = asyncio.create_task(self._flush(first))
        return True

    async def _flush(self, first: bool) -> None:
        try:
            if first:
                headers = _SSE + self.reply_headers
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            while self._frames:
                body, self._frames = b"".join(self._frames), []
                await self._send({"type": "http.response.body", "body": body, "more_body": True})
                self._buffered -= len(body)
        except OSError:
            self.gone = True
        self._writer = None

    # The reply

    async def finish(self, status: int, body: bytes | None) -> None:
        if self._streaming or (status == 200 and not self.accepts.json):
            return await self._finish_stream(body)
        self._finishing = True
        headers = [(b"content-length", b"%d" % len(body or b"")), *self.reply_headers]
        if body is not None:
            headers.append(_JSON)
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if self._reading and not self.aborted:
            await self._send({"type": "http.response.body", "body": body or b"", "more_body": True})
            await self._discard_the_rest()
            body = None
        return await self._send({"type": "http.response.body", "body": body or b""})

    async def _discard_the_rest(self) -> None:
        """Closing on a client that is still sending resets it before it can read the refusal."""
        self._give_back()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while (await self._receive()).get("more_body"):
                    pass

    async def _finish_stream(self, body: bytes | None) -> None:
        self._write(b"" if body is None else sse.frame(body), essential=True)
        self._finishing = True
        with contextlib.suppress(TimeoutError):
            # A client that has stopped reading does not get to keep the request open.
            async with asyncio.timeout(self._settings.body_seconds):
                if self._writer is not None:
                    await self._writer
                if not self.gone:
                    await self._send({"type": "http.response.body", "body": b""})

    def _give_back(self) -> None:
        if self._budget is not None:
            self._budget.give_back(self._taken)
            self._taken = 0

    def close(self) -> None:
        self._finishing = True
        if self._taken:
            self._give_back()
        if self._slow or self._streaming:
            for pending in (self._timer, self._watcher, self._writer):
                if pending is not None:
                    pending.cancel()
            self._watcher = self._writer = None  # A cancelled task's error leads back here.


class Stopwatch:
    """One timer finds the requests that are slow, so that the quick ones need none of their own."""

    def __init__(self) -> None:
        self.young: set[Exchange] = set()
        self._armed_on: asyncio.AbstractEventLoop | None = None

    def add(self, exchange: Exchange, loop: asyncio.AbstractEventLoop) -> None:
        self.young.add(exchange)
        if self._armed_on is not loop:
            self._armed_on = loop
            loop.call_later(SLOW_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._armed_on = None
        self._look_again(set(self.young), QUICK_TURNS)

    def _look_again(self, suspects: set[Exchange], turns: int) -> None:
        suspects &= self.young
        if suspects and turns:
            asyncio.get_running_loop().call_soon(self._look_again, suspects, turns - 1)
        else:
            self.young -= suspects
            for exchange in suspects:
                exchange.turn_slow()
