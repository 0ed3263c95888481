"""What a backend provides: expiring records with compare-and-set, leases, queues, wake-ups.

A backend lives on one event loop, on the store's own thread. It sees only the data of its own
namespace. Every time is judged by the engine's clock. An expired record is absent, with its log,
lease and place in a queue, whether or not it has been swept yet. Every method gives up after the
backend's timeout with `StoreError`, and the next one connects again. A backend never sends a write
twice.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

Deliver = Callable[[str, bytes], None]
"""Takes a topic and a payload."""

MAY_HAVE_MISSED = ""
"""The topic that a backend delivers after a gap in which messages could have been lost."""


class Entry(NamedTuple):
    key: str
    value: bytes
    version: int
    lapsed: bool
    """Whether the record has a lease that has run out."""


class Lease(NamedTuple):
    """Who holds a record, and for how long. In a queue, the record is due once this runs out."""

    holder: str
    seconds: float


UNHELD = Lease("", 0)
"""For a record that is in a queue and has no holder."""


class Write(Struct, frozen=True):
    """One atomic, conditional change to a record."""

    key: str
    value: bytes
    version: int
    """The new version: random, positive and below 2**63, so that none comes round again."""
    expect: int | None
    """The version that the record must have now. None: it must be absent."""
    ttl: float | None
    """Seconds from now until the record expires. None: never."""
    lease: Lease | None = None
    keep_lease: bool = False
    """Leave the present lease as it is, instead of replacing it with `lease`."""
    queue: str | None = None
    """The queue that the record is in from now on. A record in a queue always has a lease."""
    clear_log: bool = False
    append: Sequence[bytes] = ()
    """Added to the record's log, after `clear_log`. The cost does not grow with the log."""
    announce: Sequence[str] = ()
    """Topics that get an empty message once the write can be read."""


class Backend(Protocol):
    async def get(self, key: str) -> Entry | None: ...

    async def read_log(self, key: str) -> list[bytes]:
        """The record's log, oldest first. Empty when the record is absent."""

    async def put(self, write: Write) -> bool:
        """Make the write durable, or return False, with nothing changed, if `expect` is wrong."""

    async def delete(self, key: str, expect: int) -> bool: ...

    async def renew(self, holds: Sequence[tuple[str, str]], seconds: float) -> list[int | None]:
        """Extend the lease of each (key, holder), lapsed or not, without changing its version.

        Gives each record's version, or None where it is absent or has another holder.
        """

    async def take(self, queues: Sequence[str], limit: int, seconds: float) -> list[Entry]:
        """Return up to `limit` due records, longest due first, and make them due in `seconds`.

        Versions and holders stay as they are. Concurrent callers get different records.
        """

    async def count(self, queue: str, up_to: int) -> int:
        """How many records are in the queue, due or not. Counting may stop at `up_to`."""

    async def publish(self, topic: str, payload: bytes) -> None:
        """Send up to 1 MiB to every listener, this one included. Messages can be lost.

        Messages and announcements that one caller awaits in turn arrive in that order.
        """

    async def listen(self, deliver: Deliver) -> None:
        """Pass every message published after this returns to `deliver`, until `close`.

        Called again only if it raised. The backend restores a lost connection by itself.
        """

    async def close(self) -> None: ...
