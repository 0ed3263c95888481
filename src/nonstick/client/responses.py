"""HTTP responses, read within a limit on their size."""

from collections.abc import Callable, Coroutine
from typing import Any

import aiohttp
from aiohttp.connector import Connection

from nonstick.client.address import Address
from nonstick.client.errors import ReplyTooLarge
from nonstick.client.hooks import Exchange


class Located(aiohttp.ClientResponse):
    """Remembers who answered: by the time it is read, its connection may be back in the pool."""

    peer: str | None = None

    def start(self, connection: Connection) -> Coroutine[Any, Any, aiohttp.ClientResponse]:
        if connection.transport and (name := connection.transport.get_extra_info("peername")):
            self.peer = name[0]
        return super().start(connection)


class Response:
    """A response whose body is still to be read. It must be closed."""

    def __init__(self, raw: aiohttp.ClientResponse, address: Address, limit: int) -> None:
        self.status = raw.status
        self.headers = raw.headers
        self.address = address
        self.limit = limit
        self._raw = raw

    @property
    def is_stream(self) -> bool:
        kind = self.headers.get("Content-Type", "")
        return self.status == 200 and kind.lower().startswith("text/event-stream")

    @property
    def challenge(self) -> str | None:
        return ", ".join(self.headers.getall("WWW-Authenticate", ())) or None

    @property
    def peer(self) -> str | None:
        is_direct = self.address.proxy is None
        return self._raw.peer if is_direct and isinstance(self._raw, Located) else None

    @property
    def has_arrived(self) -> bool:
        return self._raw.content.is_eof()

    async def chunk(self) -> bytes:
        """Empty at the end."""
        try:
            return await self._raw.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self.address.broken() from error

    async def body(self) -> bytes:
        chunks, size = [], 0
        while not self._raw.content.at_eof():
            chunks.append(await self.chunk())
            size += len(chunks[-1])
            if size > self.limit:
                raise ReplyTooLarge.over(self.limit)
        return b"".join(chunks)

    def close(self) -> None:
        """The connection is kept only if the whole body has arrived."""
        self._raw.release()


class Observed(Response):
    """Completes `exchange` as it is read, and reports it when it is closed."""

    def __init__(
        self,
        raw: aiohttp.ClientResponse,
        address: Address,
        limit: int,
        exchange: Exchange,
        report: Callable[[Exchange], None],
    ) -> None:
        super().__init__(raw, address, limit)
        exchange.status, exchange.response_headers = raw.status, dict(raw.headers)
        self._exchange = exchange
        self._report = report
        self._seen = bytearray()

    async def chunk(self) -> bytes:
        chunk = await super().chunk()
        self._seen += chunk[: self.limit - len(self._seen)]
        return chunk

    def close(self) -> None:
        super().close()
        self._exchange.response_body = bytes(self._seen)
        self._report(self._exchange)
