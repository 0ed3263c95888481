"""Bounds the records in one of the store's queues, without counting them for each write.

Runs on the store's thread.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

from nonstick.protocol.errors import ToolError
from nonstick.stores.store import Store

# Other processes fill the same queue, so a count lets this one use only a part of the room.
SHARE_OF_ROOM = 1 / 32
# A count takes time in proportion, so refusals must not keep the store counting a full queue.
REST_SECONDS_PER_RECORD = 1e-5


class NoRoom(ToolError):
    """A quota is used up."""


class Quota:
    def __init__(self, store: Store, queue: str, limit: int, refusal: str) -> None:
        self._store = store
        self._queue = queue
        self._limit = limit
        self._refusal = refusal
        self._places = 0
        self._full_until = 0.0
        self._counting: asyncio.Task[bool] | None = None
        self._unwritten: set[asyncio.Future[None]] = set()

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Room for the one record that the block writes. Raises `NoRoom`."""
        while not self._places:
            if self._counting is None or self._counting.done():
                self._counting = asyncio.create_task(self._find_room())
            if not await self._counting:
                raise NoRoom(self._refusal)
        self._places -= 1
        written = asyncio.get_running_loop().create_future()
        self._unwritten.add(written)
        try:
            yield
        finally:
            self._unwritten.remove(written)
            written.set_result(None)

    async def _find_room(self) -> bool:
        if time.monotonic() < self._full_until:
            return False
        if self._unwritten:  # The count might or might not include these.
            await asyncio.wait(self._unwritten)
        room = self._limit - await self._store.backend.count(self._queue, self._limit)
        if room > 0:
            self._places = math.ceil(room * SHARE_OF_ROOM)
        else:
            self._full_until = time.monotonic() + self._limit * REST_SECONDS_PER_RECORD
        return room > 0
