"""Handles: state that tools pass to one another by an id, on any replica."""

import asyncio
import contextlib
import inspect
import random
import re
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Literal, NamedTuple, TypeForm

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from nonstick.calls.call import current_call, current_step, no_questions
from nonstick.calls.codec import Codec
from nonstick.calls.outcomes import Fault
from nonstick.calls.questions import digest
from nonstick.calls.quota import Quota
from nonstick.calls.step_values import Results
from nonstick.calls.steps import Step
from nonstick.protocol.errors import DefinitionError, StoreError, ToolError, quote
from nonstick.protocol.messages import encode
from nonstick.protocol.principals import owner
from nonstick.stores.contract import UNHELD, Write
from nonstick.stores.store import Store, new_version

# The number in the prefix is the format of what is stored.
_PREFIX = "handle:1:"
_KIND = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MAX_BACKOFF_SECONDS = 0.1


class _Kept(Struct, frozen=True):
    state: Literal["live", "entered", "used"]
    expires: float
    value: Raw = Raw(b"null")


class _Change(NamedTuple):
    """A handle's encoded value, on either side of an update or a deletion."""

    before: bytes
    after: bytes = b""


_decode = msgspec.json.Decoder(_Kept).decode


class Handles[T]:
    """Values of one type, each under an unguessable id that only its creator can use."""

    def __init__(self, kind: str, type_: TypeForm[T], ttl: float, store: Store, limit: int) -> None:
        if not _KIND.fullmatch(kind):
            raise DefinitionError(f"The kind of a handle is a short word, not {quote(kind)}")
        if not 0 < ttl < float("inf"):
            raise DefinitionError(f"The ttl of {kind} handles must be finite and above zero")
        self._kind = kind
        self._ttl = ttl
        self._store = store
        self._codec = Codec(type_)
        self._live_queue = f"{_PREFIX}live:{kind}"
        """Nobody takes from it: it is there to be counted."""
        refusal = f"There are {limit} {kind} handles (NONSTICK_MAX_HANDLES). Try again later."
        self._quota = Quota(store, self._live_queue, limit, refusal)
        # A second try at worst leaves a handle that nobody knows of, which expires.
        self._creation = Step(f"{kind}.create", Results(self._create), retry=True)
        self._change = Step(f"{kind}.change", Results(self._delete), retry=False)

    async def create(self, value: T) -> str:
        """Store the value and return its handle."""
        handle: str = await self._creation.perform(lambda: value, lambda: self._create(value))
        return handle

    async def _create(self, value: T) -> str:
        handle = f"{self._kind}_{secrets.token_hex(16)}"
        kept = _Kept("live", time.time() + self._ttl, Raw(self._codec.encode(value)))
        await self._store.run(self._add_here(self._to_write(handle, kept, None)))
        return handle

    async def _add_here(self, write: Write) -> None:
        async with self._quota.place():
            await self._store.backend.put(write)

    async def get(self, handle: str) -> T:
        # A replay must not see the changes that its own call went on to make.
        if ahead := self._change.result_ahead(handle):
            return self._value(ahead.before)
        call = current_call.get()
        if (
            call
            and call.target.resumable
            and (last := call.journal.consumed_ahead(self._key(handle)))
        ):
            return self._value(last)
        kept, _ = await self._read(handle)
        return self._value(kept.value)

    async def update(self, handle: str, change: T | Callable[[T], T | Awaitable[T] | None]) -> T:
        """Replace the value, or apply `change` to it atomically, and return the new value.

        `change` returns the new value, or edits its argument and returns None. It runs again if
        another caller gets in first, so it must have no effects.
        """
        made = await self._change.perform(lambda: handle, lambda: self._update(handle, change))
        return self._value(made.after)

    async def _update(self, handle: str, change: Any) -> _Change:
        backoff = 0.002
        while True:
            kept, version = await self._read(handle)
            old = self._value(kept.value)
            new: Any = change(old) if callable(change) else change
            if inspect.isawaitable(new):
                new = await new
            data = self._codec.encode(old if new is None and callable(change) else new)
            if await self._write(handle, replace(kept, value=Raw(data)), version):
                return _Change(bytes(kept.value), data)
            await asyncio.sleep(random.uniform(0, backoff))
            backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)

    async def delete(self, handle: str) -> None:
        await self._change.perform(lambda: handle, lambda: self._delete(handle))

    async def _delete(self, handle: str) -> _Change:
        while True:
            kept, version = await self._read(handle)
            if await self._store.delete(self._key(handle), version):
                return _Change(bytes(kept.value))

    @contextlib.asynccontextmanager
    async def consume(self, handle: str) -> AsyncIterator[T]:
        """Let exactly one caller in. Only a `ToolError` from the block gives the handle back."""
        entered = None
        while entered is None:
            kept, version = await self._read(handle)
            value = self._value(kept.value)
            entered = await self._write(handle, _Kept("entered", kept.expires), version)
        call = current_call.get()
        # Unwinding would leave the handle spent, and the replay could not enter again.
        unwinds = call is not None and call.target.resumable
        reason = (
            "a resumable function cannot ask inside `consume`" if unwinds else no_questions.get()
        )
        silent = no_questions.set(reason)
        try:
            yield value
        except ToolError as error:
            # A fault is ours, and says nothing about what the block has already done.
            if not isinstance(error, Fault):
                await self._write(handle, kept, entered)
            raise
        finally:
            no_questions.reset(silent)
        if call is not None and unwinds:
            if current_step.get() is None:
                call.journal.has_consumed = True
            else:
                call.journal.note_consumed(self._key(handle), bytes(kept.value))
        # The work is done. Failing to say so must not make the caller think otherwise.
        with contextlib.suppress(StoreError):
            await self._write(handle, _Kept("used", kept.expires), entered)

    def _key(self, handle: str) -> str:
        """Another user's handle has another key, and so looks like one that never existed."""
        call = current_call.get()
        # Models copy ids with stray spaces and quotes around them.
        clean = str(handle).strip(" \t\r\n\"'`")
        return _PREFIX + digest(self._kind, owner(call.request.principal if call else None), clean)

    async def _read(self, handle: str) -> tuple[_Kept, int]:
        call = current_call.get()
        if call is not None and call.stop is not None:
            await call.halt()
        name = f"{self._kind} {quote(handle, 60)}"
        if (entry := await self._store.get(self._key(handle))) is None:
            raise ToolError(f"The {name} is unknown or has expired. Create a new one.")
        kept = _decode(entry.value)
        if kept.state == "used":
            raise ToolError(f"The {name} has already been used.")
        if kept.state == "entered":
            raise ToolError(
                f"The {name} has already been used by another call, which is still running or did "
                "not finish: outcome unknown. Check what was done before you create a new one."
            )
        return kept, entry.version

    def _value(self, data: bytes | Raw) -> T:
        try:
            value: T = self._codec.decode(bytes(data))
        except ValueError as error:
            message = (
                f"The {self._kind} was made by another version of this server. Create a new one."
            )
            raise ToolError(message) from error
        return value

    async def _write(self, handle: str, kept: _Kept, expect: int) -> int | None:
        write = self._to_write(handle, kept, expect)
        return write.version if await self._store.put(write) else None

    def _to_write(self, handle: str, kept: _Kept, expect: int | None) -> Write:
        ttl = max(kept.expires - time.time(), 0.001)
        write = Write(self._key(handle), encode(kept), new_version(), expect, ttl)
        live = kept.state == "live"
        return replace(write, lease=UNHELD, queue=self._live_queue) if live else write
