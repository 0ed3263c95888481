"""One timer for all requests: a timer each would add a twentieth to a small call."""

import asyncio

from nonstick.client.transport import Outgoing


class Deadlines:
    """Its alarm is set for the earliest. Whatever is still open then gets a timer of its own."""

    def __init__(self) -> None:
        self._watched: set[Outgoing] = set()
        self._alarm: asyncio.TimerHandle | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._earliest = 0.0

    def watch(self, outgoing: Outgoing) -> None:
        if outgoing.seconds is None:
            return
        loop = asyncio.get_running_loop()
        outgoing.due = due = loop.time() + outgoing.seconds
        self._watched.add(outgoing)
        if self._loop is not loop or due < self._earliest:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm, self._loop, self._earliest = loop.call_at(due, self.hand_over), loop, due

    def forget(self, outgoing: Outgoing) -> None:
        self._watched.discard(outgoing)

    def hand_over(self) -> None:
        """Leave each open request to its own timer, and hold nothing on the loop."""
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm = self._loop = None
        while self._watched:
            outgoing = self._watched.pop()
            if outgoing.due is not None:
                outgoing.timer.reschedule(outgoing.due)
