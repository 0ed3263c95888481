"""Runs functions. Every front (rounds, tasks, older clients) and every kind of call comes here."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Protocol

from msgspec import Raw
from msgspec.structs import replace

from nonstick.calls import record as table
from nonstick.calls.call import Call, current_call, current_step, no_questions, resumable_runs
from nonstick.calls.changes import Changes
from nonstick.calls.context import Context
from nonstick.calls.dependencies import Dependencies
from nonstick.calls.holding import Holding
from nonstick.calls.journal import Answer, Entry, Invocation
from nonstick.calls.ledger import Claim, Ledger, Stored, new_id, topic
from nonstick.calls.outcomes import (
    Ending,
    HandOver,
    Pause,
    Superseded,
    keep,
    mask,
    stopped_by,
)
from nonstick.calls.quota import NoRoom
from nonstick.calls.record import RUNNING, Record, Refused
from nonstick.functions.function import Function
from nonstick.functions.threads import ThreadPool
from nonstick.protocol.errors import NonstickError, StoreError
from nonstick.protocol.messages import encode
from nonstick.settings import Settings
from nonstick.stores.store import Store
from nonstick.stores.topics import Subscription
lazy from nonstick.calls import replay
lazy from nonstick.calls.interview import ask_prelude
lazy from nonstick.functions.resource_bodies import Contents

log = logging.getLogger("nonstick")


class Services(Protocol):
    """What a context reaches in the layers above."""

    lifespan_context: Any
    changes: Changes

    def read_resource(self, call: Call, uri: str) -> Awaitable[list[Contents]]: ...


class Runner:
    def __init__(self, store: Store, settings: Settings, services: Services) -> None:
        self.store = store
        self.settings = settings
        self.services = services
        self.ledger = Ledger(store, settings)
        self.claimed: set[Call] = set()
        """The calls that have a record, until their last write is done."""
        self._threads = ThreadPool(settings.threads)
        # Apart, so that long tasks leave threads for the calls that a client is waiting for.
        self._task_threads = ThreadPool(settings.task_concurrency)
        self._dependencies = Dependencies(settings.threads, self._call)
        self._watches: dict[Call, Subscription] = {}
        self.holding = Holding(self)
        self.draining = False
        self._claiming = threading.Lock()

    # Starting

    def start(self, call: Call) -> None:
        """Settle the questions that come before the body; then run it, or queue it as a task."""
        if call.target.prelude is not None and (ending := ask_prelude(call)) is not None:
            self.conclude(call, ending)
        elif call.becomes is not None:
            principal, is_local = call.request.principal, call.request.headers is None
            call.journal.unsaved.append(Invocation(Raw(call.arguments), principal, is_local))
            self._write_last(call, partial(table.enqueue, task=call.becomes), None)
        else:
            # Not eagerly: a turn of the loop that does one stage for many calls is a tenth faster.
            call.task = call.loop.create_task(self._run_body(call))

    async def _run_body(self, call: Call) -> None:
        """In a task of its own, since any function may turn out to outlive its request."""
        target = call.target
        ending = call.stop
        if ending is None:
            call.started = True
            if current_call.get() is not None:
                # A call made in process, from another one's step, does not belong to that step.
                current_step.set(None)
                no_questions.set(None)
            current_call.set(call)
            if target.timeout is not None:
                call.start_clock()
            try:
                if target.resumable:
                    value = await self._invoke_resumable(call)
                else:
                    value = await self.invoke(call, target.function, call.keywords)
                ending = target.to_result(value, call.request)
            except BaseException as error:
                if isinstance(error, GeneratorExit | KeyboardInterrupt):
                    raise
                ending = mask(call.target.name, error)
        # Both lead back to the call, which would then be left to the cycle collector.
        call.task = None
        call.keywords.clear()
        self.conclude(call, ending if call.stop is None else call.stop)

    async def _invoke_resumable(self, call: Call) -> Any:
        resumable_runs.add(call)
        try:
            value = await self.invoke(call, call.target.function, call.keywords)
        finally:
            resumable_runs.discard(call)
        if skipped := call.journal.first_skipped(steps_only=True):
            raise replay.diverged(call, skipped)
        return value

    def invoke(self, call: Call, function: Function, keywords: dict[str, Any]) -> Awaitable[Any]:
        for name in function.context_parameters:
            keywords[name] = Context(call)
        if function.dependencies:
            return self._dependencies.around(call, function, keywords)
        return self._call(call, function, keywords)

    def _call(self, call: Call, function: Function, keywords: dict[str, Any]) -> Awaitable[Any]:
        if function.is_async:
            awaitable: Awaitable[Any] = function.fn(**keywords)
            return awaitable
        return self._in_thread(call, function, keywords)

    async def _in_thread(self, call: Call, function: Function, keywords: dict[str, Any]) -> Any:
        threads = self._task_threads if call.is_task else self._threads
        value = await threads.run(function.fn, **keywords)
        # A sync decorator may be hiding an async function.
        return await value if inspect.isawaitable(value) else value

    # Records

    def adopt(self, call: Call, claim: Claim) -> Claim:
        call.claim, call.id = claim, claim.id
        claim.on_change = partial(call.loop.call_soon_threadsafe, self._look, call)
        self.claimed.add(call)
        return claim

    def claim_of(self, call: Call) -> Claim:
        """The call's claim. If it has none, its first write will create the record."""
        if call.claim is not None:
            return call.claim
        record = Record(
            RUNNING,
            call.target.resumable,
            epoch=new_id(),
            round=call.round,
            claims={} if call.answer_digest is None else {call.round: call.answer_digest},
            capabilities=call.request.capabilities,
        )
        return self.adopt(call, Claim(self.ledger, Stored(call.id, record, None)))

    def write(
        self, call: Call, event: Callable[[Record], Record], *entries: Entry
    ) -> Coroutine[Any, Any, Record]:
        """A job for the store's thread, which also saves what the journal has gained."""
        with self._claiming:  # Steps write from other threads.
            unsaved, call.journal.unsaved = call.journal.unsaved, []
            return self.claim_of(call).write(event, [*unsaved, *entries])

    def watch(self, call: Call) -> None:
        """Notice at once when another replica answers or cancels the call."""
        if call not in self._watches:
            self._watches[call] = self.store.topics.subscribe(
                topic(call.id), lambda payload: None if payload else self._look(call)
            )

    def _look(self, call: Call) -> None:
        if call.claim is not None and not call.over:
            self.store.run(call.claim.refresh()).add_done_callback(partial(self._looked, call))

    def _looked(self, call: Call, read: asyncio.Future[tuple[Record, list[Entry]]]) -> None:
        try:
            record, entries = read.result()
        except Refused:
            call.interrupt(Superseded())
        except StoreError:
            pass  # The next renewal looks again.
        else:
            if not call.over and call.interview is not None and call.interview.deliver(entries):
                call.request = replace(call.request, capabilities=record.capabilities)
                for entry in entries:
                    if isinstance(entry, Answer) and entry.principal is not None:
                        call.request.principal = entry.principal

    # Ending

    def conclude(self, call: Call, ending: Ending) -> None:
        """Record how the run ended, if the call has or needs a record, and then tell its front."""
        if call.concluded:
            return
        if isinstance(ending, Pause):
            self._unwound(call, ending)
        elif call.claim is None or isinstance(ending, Superseded | StoreError):
            self._release(call, ending)
        elif isinstance(ending, HandOver):
            self._write_last(call, table.enqueue, Superseded())
        else:
            assert not isinstance(ending, Record)
            outcome = keep(ending, self.settings)
            self._write_last(call, partial(table.finish, outcome=outcome), ending)

    def _unwound(self, call: Call, pause: Pause) -> None:
        entries = call.journal.unsaved
        answers = [entry for entry in entries if isinstance(entry, Answer)]
        if call.claim is None and not call.target.single_use and len(answers) == len(entries):
            size = len(encode((answers, [posed.slot for posed in pause.questions])))
            # Base64 adds a third, and the rest of the token needs room too.
            if size < self.settings.max_state_bytes // 2:
                return self._release(call, replace(pause, answers=answers))
        event = partial(table.ask, questions=pause.questions, hold=False)
        return self._write_last(call, event, pause)

    def _write_last(
        self, call: Call, event: Callable[[Record], Record], ending: Ending | None
    ) -> None:
        """Without an `ending`, the front is given the record."""
        call.concluded = True

        def written(write: asyncio.Future[Record]) -> None:
            error = write.exception()
            if error is None:
                self._release(call, write.result() if ending is None else ending)
            elif isinstance(error, NoRoom) and (call.round or call.is_task):
                call.concluded = False  # A poll, or a copy of the last answer, has to be told too.
                self.conclude(call, error)
            elif isinstance(error, NoRoom):
                self._release(call, error)
            elif isinstance(error, StoreError) and isinstance(ending, dict | NonstickError):
                # The function has run. Its client may know that, even if the store does not.
                log.error("Could not record the outcome of %r: %s", call.target.name, error)
                self._release(call, ending)
            else:
                self._release(call, stopped_by(error))

        self.store.run(self.write(call, event)).add_done_callback(written)

    def _release(self, call: Call, ending: Ending) -> None:
        call.concluded = True
        if call.timer is not None:
            call.timer.cancel()
        if call.interview is not None:
            call.interview.withdraw()
        if call.claim is not None:
            call.claim.release()
            self.claimed.discard(call)
            self.holding.release(call)
            if watch := self._watches.pop(call, None):
                watch.close()
            if call.on_concluded is not None:
                call.on_concluded()
        # Both lead back to the call, which would then be left to the cycle collector.
        call.interview = call.on_concluded = None
        if not call.turn.done():
            call.turn.set_result(ending)
