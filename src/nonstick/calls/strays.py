"""Keeps the steps that a resumable function hands to other threads from straying out of its call.

A step finds its call in its context, which Python gives to neither a thread nor a pool's job.
`-X thread_inherit_context` cannot be turned on from inside a process, and would give a pool's
thread the call that happened to start it. So the two ways to hand work over are wrapped. For all
code but a resumable function's, they do what they did.
"""

import logging
import threading
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import cache, wraps
from typing import Any
from weakref import WeakSet
lazy from concurrent.futures import InterpreterPoolExecutor, ThreadPoolExecutor

from nonstick.calls.call import Call, current_call, current_step, resumable_runs

log = logging.getLogger("nonstick")

_started_by_calls: WeakSet[threading.Thread] = WeakSet()


@cache
def follow_onto_threads() -> None:
    _replace(threading.Thread, "start", _start)
    _replace(ThreadPoolExecutor, "submit", _submit)


def _replace(owner: type, name: str, for_resumable: Callable[..., Any]) -> None:
    plain = getattr(owner, name)

    @wraps(plain)
    def method(*args: Any, **kwargs: Any) -> Any:
        call = current_call.get()
        if call is None or not call.target.resumable:
            return plain(*args, **kwargs)
        return for_resumable(plain, *args, **kwargs)

    setattr(owner, name, method)


def _start(start: Callable[..., None], thread: Any) -> None:
    if thread._context is None:  # Where `Thread(context=)` keeps its argument.
        thread._context = copy_context()
        _started_by_calls.add(thread)
    start(thread)


def _submit(submit: Callable[..., Any], pool: Any, /, *job: Any, **kwargs: Any) -> Any:
    if not isinstance(pool, InterpreterPoolExecutor):  # A context cannot be pickled.
        job = (copy_context().run, *job)
    # A thread that the pool starts for this job goes on to do other callers' jobs.
    return Context().run(submit, pool, *job, **kwargs)


def call_of(step: str) -> Call | None:
    """The call to which a step that begins here belongs."""
    call = current_call.get()
    if call is None:
        on_main = threading.current_thread() is threading.main_thread()
        if not on_main and any(not run.on_loop() for run in list(resumable_runs)):
            _warn_once(step)
    elif current_step.get() in call.journal.finished_steps and not call.on_loop():
        # No replay starts this thread again: it has outlived the step that did.
        current_call.set(None)
        return None
    elif call.concluded and call.stop is not None and _on_started_thread():
        # It may be serving other callers by now. Cancellation would end it, and leave them waiting.
        raise RuntimeError(
            f"Step `{step}` was not run: its thread belongs to a run of `{call.target.name}` that "
            "has been stopped. Start a background thread in a step, or outside the function."
        )
    return call


def _on_started_thread() -> bool:
    return threading.current_thread() in _started_by_calls


@cache
def _warn_once(step: str) -> None:
    """Nothing tells a background thread's own work from what reached it through a queue."""
    log.warning(
        "Step `%s` ran on a thread that belongs to no call, and was not journalled. If a resumable "
        "function sends that thread its work, make the sending a step.",
        step,
    )
