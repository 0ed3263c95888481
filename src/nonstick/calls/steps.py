"""Steps: the effects of a resumable function, each done once however often it is replayed."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NoReturn, Protocol, cast, overload

from nonstick.calls import record as table
from nonstick.calls import replay
from nonstick.calls.call import Call, current_call, current_step, no_questions
from nonstick.calls.interview import settle
from nonstick.calls.journal import Entry, Finished, Started, step_stem
from nonstick.calls.outcomes import CallFailed, Ending, HandOver, stopped_by
from nonstick.calls.step_values import (
    Results,
    Unfit,
    captured_by,
    describe_error,
    fingerprint,
    rebuild_error,
)
from nonstick.calls.strays import call_of, follow_onto_threads
from nonstick.functions.signatures import is_async, name_of, signature_of
from nonstick.protocol.errors import DefinitionError

log = logging.getLogger("nonstick")


class _Decorator(Protocol):
    def __call__[**P, T](self, fn: Callable[P, T], /) -> Callable[P, T]: ...


@overload
def step[**P, T](fn: Callable[P, T], /) -> Callable[P, T]: ...
@overload
def step(*, retry: bool = False) -> _Decorator: ...
def step(fn: Callable[..., Any] | None = None, /, *, retry: bool = False) -> Any:
    """Journal a function's result, so that a replay does not run it again.

    With `retry=True` it is safe to repeat if its replica dies in the middle of it.
    """
    if fn is None:
        return lambda fn: _wrap(fn, retry)
    return _wrap(fn, retry)


def _wrap(fn: Callable[..., Any], retry: bool) -> Callable[..., Any]:
    name = name_of(fn)
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise DefinitionError(f"{name}(): a generator cannot be a step; return a list instead")
    follow_onto_threads()
    signature = signature_of(fn)
    qualified = getattr(fn, "__qualname__", name)
    spec = Step(qualified, Results(fn), retry, blocking=not is_async(fn))

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        try:
            return signature.bind(*args, **kwargs).arguments
        except TypeError:
            # A decorator may supply the rest. If not, the call itself will say what is wrong.
            return args, kwargs

    @functools.wraps(fn)
    async def async_step(*args: Any, **kwargs: Any) -> Any:
        return await spec.perform(lambda: arguments(args, kwargs), lambda: fn(*args, **kwargs))

    @functools.wraps(fn)
    def sync_step(*args: Any, **kwargs: Any) -> Any:
        async def run() -> Any:
            return fn(*args, **kwargs)

        return _without_waiting(spec.perform(lambda: arguments(args, kwargs), run))

    return sync_step if spec.blocking else async_step


def _without_waiting[T](coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("a blocking step never suspends")


class Step:
    """Sync and async steps share this code. A sync one is `blocking`, and so never suspends."""

    def __init__(self, name: str, results: Results, retry: bool, *, blocking: bool = False):
        self._name = name
        self._results = results
        self._retry = retry
        self.blocking = blocking

    async def perform(
        self, arguments: Callable[[], object], run: Callable[[], Awaitable[Any]]
    ) -> Any:
        if (call := call_of(self._name)) is None:
            return await run()
        if call.stop is not None:
            await self._halt(call, None)
        # A branch that outlives the call may be coming to a step that an earlier run has done.
        if not call.target.resumable or (call.concluded and call.journal.caught_up):
            return await _inside(call.journal.step_key(self._stem("")), run)

        data, opaque = fingerprint(arguments())
        # The function's own task comes to its steps in the same order every time.
        root = call.in_root_branch()
        likeness = None if root else call.likenesses.of(opaque + captured_by(self._results.fn))
        key = call.journal.step_key(self._stem(data), likeness)
        try:
            return await self._replay_or_run(call, Started(key, root, likeness), run)
        except Unfit as error:
            # Not to be mistaken for the step's own failure, which the function might handle.
            log.error("%s", error, exc_info=error.__cause__)
            await self._halt(call, CallFailed(str(error)))

    def result_ahead(self, arguments: object) -> Any:
        """What the next such step returned, if this is a replay that has yet to reach it."""
        call = current_call.get()
        if call is None or not call.target.resumable:
            return None
        known = call.journal.step_ahead(self._stem(fingerprint(arguments)[0]))
        succeeded = isinstance(known, Finished) and known.result
        return self._outcome(cast(Finished, known), None) if succeeded else None

    def _stem(self, arguments_digest: str) -> str:
        return step_stem(current_step.get(), self._name, arguments_digest)

    async def _replay_or_run(
        self, call: Call, start: Started, run: Callable[[], Awaitable[Any]]
    ) -> Any:
        self._results.prepare()
        journal, key = call.journal, start.key
        known = journal.recall_step(key)
        if isinstance(known, Finished):
            return await self._replay(call, known)
        if not self._retry:
            if known is not None:
                await self._halt(call, self._unknown())
            if skipped := journal.skipped_beside(key):
                await self._halt(call, replay.diverged(call, skipped))
        if diverged := await replay.departure(call, blocking=self.blocking):
            await self._halt(call, diverged)
        can_move = call.is_task and not (journal.running_steps or journal.has_consumed)
        if can_move and call.runner.draining:
            await self._halt(call, HandOver())

        # A function is unwound under this lock, and only while no step is running.
        with journal.lock:
            journal.running_steps.add(key)
        try:
            return await self._run_once(call, start, run)
        except asyncio.CancelledError:
            if _cancelled_by_the_function(call):
                journal.unsaved.append(Finished(key, cancelled=True))
            raise
        finally:
            journal.running_steps.discard(key)
            call.loop.call_soon_threadsafe(settle, call)

    async def _replay(self, call: Call, finished: Finished) -> Any:
        if finished.cancelled:
            if not self.blocking:
                # Whatever cancelled it on the first run is about to do so again.
                await asyncio.sleep(call.runner.settings.round_seconds)
            await self._halt(call, self._unknown())
        if not self.blocking:
            await asyncio.sleep(0)  # As on the first run, other branches get their turn.
        return self._outcome(finished, None)

    async def _run_once(self, call: Call, start: Started, run: Callable[[], Awaitable[Any]]) -> Any:
        key = start.key
        if call.stop is None:
            await self._record(call, start)
        if call.stop is not None:
            await self._halt(call, None)
        cause = None
        try:
            value = await _inside(key, run)
        except Exception as error:
            finished, cause = Finished(key, error=describe_error(error)), error
        else:
            finished = Finished(key, self._results.encode(value))
        call.journal.finished_steps.add(key)
        # Even if the call has been stopped meanwhile: whoever resumes it needs to know.
        await self._record(call, finished)
        if call.stop is not None:
            await self._halt(call, None)
        return self._outcome(finished, cause)

    async def _record(self, call: Call, entry: Entry) -> None:
        # Until a call has asked, no client holds a state with which to resume it.
        if call.claim is None and call.round == 0:
            call.journal.unsaved.append(entry)
            return
        runner = call.runner
        try:
            await replay.wait(
                runner.store.submit(runner.write(call, table.note, entry)), None, self.blocking
            )
        except Exception as error:
            await self._halt(call, stopped_by(error))

    def _outcome(self, finished: Finished, cause: Exception | None) -> Any:
        """What the journal holds, on the first run too, so that every run sees the same."""
        if finished.error is not None:
            raise rebuild_error(finished.error) from cause
        return self._results.decode(finished.result)

    def _unknown(self) -> CallFailed:
        return CallFailed(
            f"Step `{self._name}` was started and never finished: outcome unknown. "
            "It was not run again; check whether it took effect."
        )

    async def _halt(self, call: Call, ending: Ending | None) -> NoReturn:
        if not self.blocking and call.on_loop():
            await call.halt(ending)
        if ending is not None:
            call.fail(ending)
        raise asyncio.CancelledError


def _cancelled_by_the_function(call: Call) -> bool:
    """As opposed to the call being stopped, or the step raising `CancelledError` by itself."""
    task = asyncio.current_task() if call.on_loop() else None
    return call.stop is None and task is not None and task.cancelling() > 0


async def _inside[T](key: str, run: Callable[[], Awaitable[T]]) -> T:
    in_step, silent = current_step.set(key), no_questions.set("a step cannot ask")
    try:
        return await run()
    finally:
        no_questions.reset(silent)
        current_step.reset(in_step)
