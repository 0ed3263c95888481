"""One client's dealings with one server: connecting, requests with deadlines, and closing."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Coroutine, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import Raw

from nonstick import telemetry
from nonstick.client import handshake
from nonstick.client.deadlines import Deadlines
from nonstick.client.errors import (
    ClientClosed,
    ClientTimeout,
    ConnectionFailed,
    SessionEnded,
)
from nonstick.client.handlers import Handler
from nonstick.client.headers import mirroring
from nonstick.client.inbox import Inbox
from nonstick.client.profile import Profile
from nonstick.client.transport import Notified, Outgoing, Transport
from nonstick.client.values import read
from nonstick.loops import spawn
from nonstick.protocol import revisions
from nonstick.protocol.errors import UNSUPPORTED_VERSION, McpError, NonstickError
from nonstick.protocol.messages import Json, encode_notification, encode_request
from nonstick.protocol.replies import Greeting, to_exception

log = logging.getLogger("nonstick.client")

# `npx` and `uvx` may have to install the server first.
GREETING_SECONDS = 60.0
# At closing, the time that cancellations get to reach the server.
FAREWELL_SECONDS = 2.0

_GREETINGS = ("server/discover", "initialize")
# Sending one of these twice does no more than sending it once.
_REPEATABLE = {
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "completion/complete",
    "tasks/get",
    "tasks/cancel",
    "server/discover",
    "ping",
}


@dataclass(slots=True)
class Extras:
    """What goes with one request, besides its parameters."""

    timeout: float | None = None
    """In place of the client's. It may be infinite."""
    meta: Mapping[str, Any] | None = None
    headers: Mapping[str, str] | None = None
    capabilities: Json | None = None
    progress_handler: Handler | None = None
    notified: Notified | None = None


NO_EXTRAS = Extras()


class Session:
    def __init__(self, transport: Transport, profile: Profile) -> None:
        self.transport = transport
        self.profile = profile
        self.inbox = Inbox(transport, profile.handlers, profile.log_handler, profile.max_rounds)
        self.greeting: Greeting | None = None
        self.is_latest = True
        self._ids = itertools.count(1)
        self._deadlines = Deadlines()
        self._connecting: asyncio.Task[Greeting] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._farewells: set[asyncio.Task[None]] = set()
        self.closed = asyncio.Event()

    # Requests

    async def request(self, method: str, params: Json, extras: Extras = NO_EXTRAS) -> Raw:
        """The result. The request goes out a second time only if that cannot repeat an effect."""
        greeting = await self.connect()
        try:
            return await self._exchange(method, params, extras, self.is_latest)
        except SessionEnded:
            if self.greeting is greeting:
                self.greeting = None
        except ConnectionFailed as error:
            if not (error.sent and method in _REPEATABLE and self.transport.over_http):
                raise
        await self.connect()
        return await self._exchange(method, params, extras, self.is_latest)

    def _exchange(self, method: str, params: Json, extras: Extras, latest: bool) -> Awaitable[Raw]:
        return (self._traced if telemetry.is_on() else self._send)(method, params, extras, latest)

    async def _traced(self, method: str, params: Json, extras: Extras, latest: bool) -> Raw:
        agreed = self.greeting.protocol_version if self.greeting else None
        version = revisions.LATEST if latest else agreed
        about = telemetry.describe(method, params.get("name"), version, self.transport.over_http)
        with telemetry.operation("client", about) as operation:
            extras = replace(extras, meta={**telemetry.inject(), **(extras.meta or {})})
            result = await self._send(method, params, extras, latest)
            operation.saw_result(read(result, dict))
            return result

    async def _send(self, method: str, params: Json, extras: Extras, latest: bool) -> Raw:
        seconds = self.profile.timeout if extras.timeout is None else extras.timeout
        has_headers = latest and self.transport.over_http
        outgoing = Outgoing(
            next(self._ids),
            method,
            {**mirroring(method, params), **(extras.headers or {})} if has_headers else {},
            None if seconds == float("inf") else seconds,
            extras.notified,
        )
        meta = self._meta(outgoing.id, extras, latest)
        outgoing.body = encode_request(
            outgoing.id, method, {**params, "_meta": meta} if meta else params
        )
        self.inbox.expect(outgoing, extras.progress_handler)
        try:
            async with asyncio.timeout(None) as outgoing.timer:
                self._deadlines.watch(outgoing)
                reply = await self.transport.request(outgoing)
        except asyncio.CancelledError:
            self._cancel(outgoing, latest)
            raise
        except TimeoutError:
            if not outgoing.timer.expired():
                raise
            self._cancel(outgoing, latest)
            late = f"The server did not answer {method} within {seconds:g} s (timeout)."
            raise outgoing.failure or ClientTimeout(late) from None
        finally:
            self._deadlines.forget(outgoing)
            self.inbox.forget(outgoing)
        if extras.progress_handler or (self.profile.log_handler and method not in _GREETINGS):
            await self.inbox.reports.flush()
        if reply.error is not None:
            raise to_exception(reply.error)
        return reply.result

    def _meta(self, request_id: int, extras: Extras, latest: bool) -> Json:
        """The `_meta` of every request is built here, in the caller's context."""
        meta = {**self.profile.own_meta(), **(extras.meta or {})}
        if extras.progress_handler is not None:
            meta["progressToken"] = request_id
        if latest:
            meta |= self.profile.introduction(extras.capabilities)
        return meta

    def _cancel(self, outgoing: Outgoing, latest: bool) -> None:
        # In the latest revision, leaving an HTTP request is what cancels it.
        if not (latest and self.transport.over_http) and outgoing.method not in _GREETINGS:
            body = encode_notification("notifications/cancelled", {"requestId": outgoing.id})
            self.farewell(self.transport.send(body))

    def farewell(self, message: Coroutine[Any, Any, object]) -> None:
        """Tell the server that something is no longer wanted, without waiting to be heard."""

        async def tell() -> None:
            try:
                await asyncio.wait_for(message, FAREWELL_SECONDS)
            except (NonstickError, TimeoutError) as error:
                log.debug("The server was not told of a cancellation: %r", error)

        task = spawn(tell())
        self._farewells.add(task)
        task.add_done_callback(self._farewells.discard)

    # Connecting

    async def connect(self) -> Greeting:
        """Callers share one attempt, which outlives any of them that is cancelled."""
        if self.closed.is_set():
            raise ClientClosed
        if self.greeting is not None:
            return self.greeting
        if self._connecting is None or self._connecting.done():
            self._connecting = spawn(self._connect())
        connecting = self._connecting
        await asyncio.wait([connecting])
        if self.closed.is_set():
            raise ClientClosed
        return connecting.result()

    async def _connect(self) -> Greeting:
        try:
            await self.transport.open(self.inbox)
            greeting = await self._greet()
            assert greeting.protocol_version is not None
            self.is_latest = self.inbox.is_latest = greeting.protocol_version == revisions.LATEST
            if not self.is_latest:
                await self._begin_session(greeting.protocol_version, greeting.capabilities)
        except Exception:
            await self.transport.close()
            raise
        self.greeting = greeting
        self.inbox.missed_messages()
        return greeting

    @property
    def _greeting_extras(self) -> Extras:
        return Extras(min(self.profile.timeout, GREETING_SECONDS))

    async def _greet(self) -> Greeting:
        revision = self.profile.revision
        if revision in revisions.OLDER:
            return await self._initialize()
        ask = partial(self._exchange, "server/discover", {}, self._greeting_extras, True)
        if revision is not None:
            if (greeting := await handshake.discover(ask)) is None:
                raise McpError(UNSUPPORTED_VERSION, f"The server does not speak {revision}.")
        elif self.transport.over_http:
            greeting = await handshake.discover(ask)
        else:
            try:
                greeting = await handshake.despite_silence(
                    handshake.discover(ask), self._initialize
                )
            except ConnectionFailed:
                # Some older servers exit at a method that they do not know.
                await self.transport.open(self.inbox)
                greeting = None
        return greeting or await self._initialize()

    async def _initialize(self) -> Greeting:
        params = self.profile.initialize_params()
        result = await self._exchange("initialize", params, self._greeting_extras, False)
        return handshake.initialized(result)

    async def _begin_session(self, version: str, capabilities: Json) -> None:
        extras = self._greeting_extras
        try:
            async with asyncio.timeout(extras.timeout):
                initialized = encode_notification("notifications/initialized", {})
                await self.transport.begin_session(version, initialized)
        except TimeoutError:
            raise ClientTimeout("The server did not finish the handshake (timeout).") from None
        if self.profile.log_handler is not None and "logging" in capabilities:
            with contextlib.suppress(McpError):
                level = {"level": self.profile.log_level}
                await self._exchange("logging/setLevel", level, extras, False)

    # Closing

    @property
    def is_closing(self) -> bool:
        return self._closing is not None

    async def close(self) -> None:
        """From any task, any number of times. It goes on even if its caller is cancelled."""
        if self._closing is None:
            self._closing = spawn(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        try:
            await self._finish_farewells()
            self.closed.set()
            if self._connecting is not None:
                self._connecting.cancel()
                await asyncio.gather(self._connecting, return_exceptions=True)
            await self.inbox.close()
            await self._finish_farewells()
        finally:
            self._deadlines.hand_over()
            await self.transport.close()

    async def _finish_farewells(self) -> None:
        if self._farewells:
            await asyncio.wait(self._farewells)
