"""Call records in the store. Coroutines here run on the store's thread."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from nonstick.calls import record as table
from nonstick.calls.journal import Entry
from nonstick.calls.quota import Quota
from nonstick.calls.record import ENDED, HELD, OPEN, QUEUED, Record, Refused, State
from nonstick.protocol.errors import StoreError
from nonstick.protocol.messages import encode
from nonstick.settings import Settings
from nonstick.stores import contract
from nonstick.stores.contract import UNHELD, Lease, Write
from nonstick.stores.store import Store, new_version

# The number in the prefix is the format of a record and of its journal.
_PREFIX = "call:1:"
_OPEN_QUEUE = _PREFIX + "open"
"""Nobody takes from it: it is there to be counted."""
_RETRY_SECONDS = 0.1
WORK = "work"
"""The topic that wakes workers."""

_decode_record = msgspec.json.Decoder(Record).decode
_decode_entry = msgspec.json.Decoder(Entry).decode


def new_id() -> str:
    """Unguessable, and never taken for an option when it is pasted into a command."""
    return os.urandom(16).hex()


def is_call_id(text: str) -> bool:
    return len(text) == 32 and text.isascii() and text.isalnum()


def topic(call_id: str) -> str:
    """The key of a call's record, and the topic on which its changes are announced."""
    return _PREFIX + call_id


def _queue(tool: str, state: State) -> str:
    """Started tasks have a queue of their own, so that a lost one need not wait for the backlog."""
    return f"{_PREFIX}{'queued' if state is QUEUED else 'started'}:{tool}"


def _queue_of(record: Record) -> str | None:
    if record.state is OPEN:
        return _OPEN_QUEUE
    if record.task is None or record.state is ENDED:
        return None
    return _queue(record.task.tool, record.state)


def _first_opens(before: Stored, new: Record) -> bool:
    """A call keeps its place for later rounds. A task's own rounds leave no claims."""
    old = before.record
    fresh_task = old.task is not None and old.round == max(old.claims, default=0)
    return new.state is OPEN and (before.version is None or fresh_task)


class Stored(NamedTuple):
    id: str
    record: Record
    version: int | None
    """None: it has not been written yet."""
    lapsed: bool = False


class Change(NamedTuple):
    record: Record
    append: Sequence[Entry] = ()


def cancellation(reason: str, stored: Stored) -> Change | None:
    """A call that has already ended keeps its outcome."""
    return None if stored.record.state is ENDED else Change(table.cancel(stored.record, reason))


class Ledger:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self._backlogs: dict[str, Quota] = {}
        limit = settings.max_open_questions
        self._open = Quota(
            store,
            _OPEN_QUEUE,
            limit,
            f"{limit} calls are waiting for an answer (NONSTICK_MAX_OPEN_QUESTIONS), so this one "
            "was stopped at its question. Try again later.",
        )

    async def read(self, call_id: str) -> Stored | None:
        entry = await self.store.backend.get(topic(call_id))
        return None if entry is None else self._stored(entry)

    async def read_journal(self, call_id: str) -> list[Entry]:
        entries = await self.store.backend.read_log(topic(call_id))
        return [_decode_entry(entry) for entry in entries]

    async def take(self, tools: Sequence[str], state: State, limit: int) -> list[Stored]:
        """Tasks that are `QUEUED`; or `RUNNING` ones whose worker's lease has run out."""
        queues = [_queue(tool, state) for tool in tools]
        entries = await self.store.backend.take(queues, limit, self.settings.lease_seconds)
        return [self._stored(entry) for entry in entries]

    def _stored(self, entry: contract.Entry) -> Stored:
        record = _decode_record(entry.value)
        lapsed = (
            entry.lapsed
            and record.epoch is not None
            and not self.store.leases.excuses(entry.key, record.epoch)
        )
        return Stored(entry.key.removeprefix(_PREFIX), record, entry.version, lapsed)

    async def update(
        self, call_id: str, decide: Callable[[Stored], Change | None]
    ) -> Stored | None:
        """Apply `decide` to the record as it is at that moment, and return what is then stored."""
        while (before := await self.read(call_id)) is not None:
            change = decide(before)
            if change is None:
                return before
            if after := await self.write(before, change):
                return after
        return None

    async def cancel(self, call_id: str, reason: str) -> None:
        await self.update(call_id, partial(cancellation, reason))

    async def write(
        self, before: Stored, change: Change, version: int | None = None
    ) -> Stored | None:
        """Store the change, unless the record is no longer `before`."""
        old, new = before.record, change.record
        if new.task is not None and new != old:
            new = replace(new, task=replace(new.task, updated=time.time()))
        if change.append and not new.has_journal:
            new = replace(new, has_journal=True)
        key, version = topic(before.id), version or new_version()
        # A held function keeps its earlier answers in memory, so the store need not.
        erase = new.state is ENDED or (new.state is HELD and new.round != old.round)
        write = Write(
            key,
            encode(new),
            version,
            expect=before.version,
            ttl=self._time_to_live(new),
            lease=self._lease(new),
            keep_lease=before.version is not None
            and new.epoch is not None
            and new.epoch == old.epoch,
            queue=_queue_of(new),
            clear_log=erase,
            append=() if erase else [encode(entry) for entry in change.append],
            announce=_worth_announcing(key, before, new),
        )
        async with self._room_for(before, new):
            landed = await self.store.backend.put(write)
        return Stored(before.id, new, version) if landed else None

    async def claim(self, before: Stored, change: Change, patience: float = 0) -> Stored | None:
        """`write`, but if its reply is lost, look for `patience` seconds whether it landed.

        A claim that landed unknown to its maker would end as "outcome unknown" with nothing run.
        """
        version = new_version()
        deadline = time.monotonic() + patience
        try:
            return await self.write(before, change, version)
        except StoreError:
            while True:
                with suppress(StoreError):
                    if (found := await self.read(before.id)) and found.version == version:
                        return found
                    deadline = 0
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    def _room_for(self, before: Stored, new: Record) -> AbstractAsyncContextManager[None]:
        if _first_opens(before, new):
            return self._open.place()
        if new.task is None or before.record.task is not None:
            return nullcontext()
        if (tool := new.task.tool) not in self._backlogs:
            limit = self.settings.max_queued_tasks
            refusal = (
                f"`{tool}` has {limit} tasks waiting for a worker (NONSTICK_MAX_QUEUED_TASKS). "
                "Nothing was done. Try again later."
            )
            self._backlogs[tool] = Quota(self.store, _queue(tool, QUEUED), limit, refusal)
        return self._backlogs[tool].place()

    def _time_to_live(self, record: Record) -> float:
        settings = self.settings
        if record.task is not None:
            return max(record.task.created + record.task.seconds - time.time(), 0.001)
        # An ended record has to outlast its last token, so that a retry finds the outcome.
        return settings.task_seconds if record.state is table.RUNNING else settings.question_seconds

    def _lease(self, record: Record) -> Lease | None:
        if record.epoch is not None:
            return Lease(record.epoch, self.settings.lease_seconds)
        return UNHELD if record.state in (QUEUED, OPEN) else None


def _worth_announcing(key: str, before: Stored, new: Record) -> list[str]:
    topics = [WORK] if new.state is QUEUED else []
    # Nobody waits for a record that is new, or for an open one to be claimed.
    unwatched = before.version is None or (before.record.state is OPEN and new.task is None)
    return topics if unwatched or new == before.record else [key, *topics]


class Claim:
    """A runner's right to write one record, for as long as the record carries its epoch."""

    def __init__(self, ledger: Ledger, stored: Stored) -> None:
        assert stored.record.epoch is not None
        self.id = stored.id
        self.epoch = stored.record.epoch
        self.stored = stored
        self.on_change: Callable[[], object] | None = None
        """Called, on the store's thread, when a renewal finds that someone else has written."""
        self._ledger = ledger
        self._renewing = False
        self.in_turn = asyncio.Lock()
        """Writes and relayed messages go out in the order in which they were submitted."""

    def renew(self) -> None:
        if not self._renewing:
            self._renewing = True
            self._ledger.store.leases.hold(topic(self.id), self.epoch, self._renewed)

    def release(self) -> None:
        self.on_change = None
        self._ledger.store.leases.release(topic(self.id), self.epoch)

    def _renewed(self, version: int | None) -> None:
        if version != self.stored.version and (on_change := self.on_change) is not None:
            on_change()

    async def write(
        self, event: Callable[[Record], Record], append: Sequence[Entry] = ()
    ) -> Record:
        """Raises `Refused` once the record is another runner's, has ended or is gone."""
        async with self.in_turn:
            self.stored = await self._write_patiently(event, append)
        if self.stored.record.epoch == self.epoch:
            self.renew()
        return self.stored.record

    async def _write_patiently(
        self, event: Callable[[Record], Record], append: Sequence[Entry]
    ) -> Stored:
        # Work has been done under a stored claim, so an outage is worth waiting out: a long one
        # for a task, as no request waits with it.
        settings = self._ledger.settings
        patience = settings.round_seconds if self.stored.record.task else settings.lease_seconds
        deadline = time.monotonic() + (0.0 if self.stored.version is None else patience)
        version = new_version()
        current: Stored | None = self.stored
        while True:
            try:
                current = current or await self._read()
                if current.version == version:
                    return current  # The write that seemed to fail had landed.
                change = Change(event(table.fence(current.record, self.epoch)), append)
                if written := await self._ledger.write(current, change, version):
                    return written
            except StoreError:
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)
            current = None

    async def refresh(self) -> tuple[Record, list[Entry]]:
        """The record as it now is, and the answers that a held call has been given."""
        async with self.in_turn:
            current = await self._read()
            record = table.fence(current.record, self.epoch)
            answered = record.state is table.RUNNING and not record.resumable
            answers = await self._ledger.read_journal(self.id) if answered else []
            self.stored = current
            return record, answers

    async def _read(self) -> Stored:
        if (stored := await self._ledger.read(self.id)) is None:
            raise Refused("the record is gone")
        return stored
