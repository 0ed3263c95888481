"""What a client needs from the way to a server, and a request on that way."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol, runtime_checkable

from nonstick.protocol.messages import Json
from nonstick.protocol.replies import Incoming

# Four times the largest request that a Nonstick server takes by default.
MAX_REPLY_BYTES = 64 * 2**20

Notified = Callable[[str, Json], None]


class Outgoing:
    """One request, and the clock that limits the wait for its response."""

    body: bytes
    timer: asyncio.Timeout
    due: float | None = None
    """Its deadline on the loop's clock, unless a pause or an interruption has set `timer`."""
    failure: BaseException | None = None
    """What the caller gets in place of the response."""
    questions = 0
    """How many an older server has asked on its behalf."""
    _pauses = 0

    def __init__(
        self,
        id: int,
        method: str,
        headers: Mapping[str, str],
        seconds: float | None,
        notified: Notified | None,
    ) -> None:
        self.id = id
        self.method = method
        self.headers = headers
        self.seconds = seconds
        self.notified = notified

    def interrupt(self, failure: BaseException) -> None:
        self._set_timer(0)
        self.failure = failure

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While this side takes its time, to answer or to sign in. Then the clock starts afresh."""
        self._pauses += 1
        self._set_timer(None)
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._set_timer(self.seconds)

    def _set_timer(self, seconds: float | None) -> None:
        self.due = None
        if self.failure is None:
            now = asyncio.get_running_loop().time()
            with contextlib.suppress(RuntimeError):  # The wait is over.
                self.timer.reschedule(None if seconds is None else now + seconds)


class Receiver(Protocol):
    def receive(self, message: Incoming, cause: Outgoing | None) -> None:
        """A notification or a request, with the request on whose stream it came, if known."""

    def missed_messages(self) -> None:
        """What an older server had to announce may have been lost."""


@runtime_checkable
class Transport(Protocol):
    over_http: bool
    """Whether there are headers, and a stream of its own for each request."""

    async def open(self, receiver: Receiver) -> None:
        """Called again after `close`, and after a request has raised `SessionEnded`."""

    async def request(self, outgoing: Outgoing) -> Incoming:
        """The response. The request is never sent twice, unless it was refused unread."""

    async def send(self, body: bytes) -> None:
        """A notification, or a response to an older server."""

    async def begin_session(self, version: str, initialized: bytes) -> None:
        """Send the notification that ends the handshake with an older server."""

    async def credentials(self) -> str | None:
        """Who the server takes this client for. Private results are cached under it."""

    async def close(self) -> None: ...
