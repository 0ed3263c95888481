"""Transports on which all messages share one channel: the base of stdio, and in process."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from copy import copy
from typing import Protocol, runtime_checkable

from nonstick.client.errors import ClientError, SessionEnded
from nonstick.client.transport import Outgoing, Receiver
from nonstick.protocol.errors import INVALID_REQUEST, PARSE_ERROR, quote
from nonstick.protocol.replies import Incoming, decode_incoming, to_exception

log = logging.getLogger("nonstick.client")

Write = Callable[[bytes], None]


class Channel:
    """Matches responses to requests. A subclass opens it, sets `_write` and calls `deliver`."""

    over_http = False
    _receiver: Receiver

    def __init__(self) -> None:
        self._write: Write | None = None
        self._waiting: dict[int | str | None, asyncio.Future[Incoming]] = {}

    async def request(self, outgoing: Outgoing) -> Incoming:
        response: asyncio.Future[Incoming] = asyncio.get_running_loop().create_future()
        self._waiting[outgoing.id] = response
        try:
            await self.send(outgoing.body)
            return await response
        finally:
            del self._waiting[outgoing.id]

    async def send(self, body: bytes) -> None:
        if self._write is None:
            raise SessionEnded("The server has stopped.")
        self._write(body)

    async def begin_session(self, version: str, initialized: bytes) -> None:
        await self.send(initialized)

    async def credentials(self) -> None:
        return None

    def deliver(self, body: bytes) -> None:
        try:
            messages = decode_incoming(body)
        except ValueError:
            log.warning("The server wrote something that is not MCP: %s", quote(body.rstrip()))
            return
        for message in messages:
            if not message.is_response:
                self._receiver.receive(message, None)
            elif (response := self._awaiting(message)) is not None and not response.done():
                response.set_result(message)

    def _awaiting(self, message: Incoming) -> asyncio.Future[Incoming] | None:
        if message.id is not None:
            return self._waiting.get(message.id)
        # The server could not read a request, and so cannot say which.
        error = to_exception(message.error)
        if len(self._waiting) == 1 and error.code in (PARSE_ERROR, INVALID_REQUEST):
            return next(iter(self._waiting.values()))
        log.warning("The server refused a message: %s", quote(error.message))
        return None

    def lose(self, error: ClientError) -> None:
        self._write = None
        for response in self._waiting.values():
            if not response.done():
                response.set_exception(copy(error))
        self._receiver.missed_messages()


@runtime_checkable
class LocalServer(Protocol):
    def connect(self, write: Write) -> AbstractAsyncContextManager[Write]:
        """Takes the function that gets the server's messages; gives the one that takes ours."""


class InProcessTransport(Channel):
    def __init__(self, server: LocalServer) -> None:
        super().__init__()
        self._server = server
        self._connection = AsyncExitStack()

    async def open(self, receiver: Receiver) -> None:
        await self.close()
        self._receiver = receiver
        self._write = await self._connection.enter_async_context(self._server.connect(self.deliver))

    async def close(self) -> None:
        self._write = None
        await self._connection.aclose()
