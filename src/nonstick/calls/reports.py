"""Progress and log messages, on their way from a function to wherever its client now is."""

import asyncio
import contextlib
import time
from collections import deque
from functools import partial
from typing import Any, Protocol

import msgspec
from msgspec import Raw

from nonstick.calls import record as table
from nonstick.calls.ledger import Claim, topic
from nonstick.loops import spawn
from nonstick.protocol.errors import StoreError
from nonstick.protocol.messages import LOG_LEVELS, Json, Request, encode
from nonstick.stores.store import Store

PROGRESS = "notifications/progress"
LOG = "notifications/message"

# A function that reports faster than the store can carry loses the oldest of these.
MAX_RELAYED = 256
# Well inside what a store takes in one message. A report that is larger still is dropped.
MAX_RELAYED_BYTES = 512 * 1024
STATUS_SECONDS = 0.2
TIGHT_SECONDS = 0.001
# Few enough that the longest messages fit in a stream's buffer together.
REPORTS_TOGETHER = 8


class Reporter(Protocol):
    def report(self, method: str, params: Json) -> None: ...


class Pace:
    """Lets reports go out although their function does nothing but compute.

    Pausing for a write costs several times what a report does, so a tight loop pauses less often.
    """

    __slots__ = ("_in_a_row", "_last")

    def __init__(self) -> None:
        self._in_a_row, self._last = 0, 0.0

    async def pause(self) -> None:
        is_tight = time.monotonic() - self._last < TIGHT_SECONDS
        self._in_a_row = self._in_a_row + 1 if is_tight else 1
        if self._in_a_row < REPORTS_TOGETHER or not self._in_a_row % REPORTS_TOGETHER:
            await asyncio.sleep(0)
        self._last = time.monotonic()


class NoClient:
    """The channel of a call whose request has ended."""

    def notify(self, method: str, params: Json) -> bool:
        return False


def report_to(request: Request, method: str, params: Json) -> None:
    """Send a report on the request's own stream, if the request asked for its kind."""
    if method == PROGRESS:
        if request.progress_token is not None:
            request.channel.notify(method, {"progressToken": request.progress_token, **params})
    elif request.log_level is not None and at_least(params["level"], request.log_level):
        request.channel.notify(method, params)


def at_least(level: str, threshold: str) -> bool:
    return LOG_LEVELS.index(level) >= LOG_LEVELS.index(threshold)


def forward(request: Request, relayed: bytes) -> None:
    for method, params in msgspec.json.decode(relayed, type=list[tuple[str, dict[str, Any]]]):
        report_to(request, method, params)


class Relay:
    """For a held call: publishes reports to the replica that took the last answer."""

    __slots__ = ("_claim", "_reports", "_store")

    def __init__(self, store: Store, claim: Claim) -> None:
        self._store = store
        self._claim = claim
        self._reports: deque[Raw] | None = None

    def report(self, method: str, params: Json) -> None:
        if self._reports is None:
            self._reports = deque(maxlen=MAX_RELAYED)
        if len(report := encode((method, params))) <= MAX_RELAYED_BYTES:
            self._reports.append(Raw(report))
            if len(self._reports) == 1:
                self._store.submit(self._publish_here(self._reports))

    async def _publish_here(self, reports: deque[Raw]) -> None:
        async with self._claim.in_turn:
            while reports:
                batch, size = [], 0
                while reports and size < MAX_RELAYED_BYTES // 2:
                    batch.append(reports.popleft())
                    size += len(batch[-1])
                with contextlib.suppress(StoreError):
                    await self._store.backend.publish(topic(self._claim.id), encode(batch))


class StatusMessage:
    """For a task: keeps the latest progress in its record. Tasks have no log messages."""

    def __init__(self, store: Store, claim: Claim, limit: int) -> None:
        self._store = store
        self._claim = claim
        self._limit = limit
        self._latest = ""
        self._writing: asyncio.Task[None] | None = None

    def report(self, method: str, params: Json) -> None:
        if method != PROGRESS:
            return
        count = " of ".join(
            f"{params[name]:.12g}" for name in ("progress", "total") if name in params
        )
        self._latest = (params.get("message") or count)[: self._limit]
        if self._writing is None or self._writing.done():
            self._writing = spawn(self._write())

    async def _write(self) -> None:
        """One write at a time, so that none pile up behind a slow store."""
        written = None
        # If a write is refused or fails, the runner's own next write finds that out.
        with contextlib.suppress(table.Refused, StoreError):
            while written != self._latest:
                written = self._latest
                await self._store.run(self._claim.write(partial(table.note, message=written)))
                await asyncio.sleep(STATUS_SECONDS)
