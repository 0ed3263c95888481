"""One run of a function, and the flag that stops it."""

import asyncio
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from nonstick.calls.journal import Journal
from nonstick.calls.ledger import Claim, new_id
from nonstick.calls.outcomes import CallFailed, Ending, mask
from nonstick.calls.record import Task
from nonstick.calls.reports import PROGRESS, Pace, Reporter, report_to
from nonstick.calls.step_values import Likenesses
from nonstick.calls.target import Target
from nonstick.functions.threads import on_pool_thread
from nonstick.protocol.messages import Json, Request
lazy from nonstick.calls.interview import Interview
lazy from nonstick.calls.runner import Runner

# How long a function that was told to stop may clean up before the call ends without it.
UNWIND_SECONDS = 5.0

current_call: ContextVar[Call | None] = ContextVar("nonstick_call", default=None)
current_step: ContextVar[str | None] = ContextVar("nonstick_step", default=None)
no_questions: ContextVar[str | None] = ContextVar("nonstick_no_questions", default=None)
"""Why the code that is running may not ask."""
resumable_runs: set[Call] = set()
"""The resumable functions that are running in this process."""


class _OnDemand[T]:
    """An attribute that is made at first use. Two threads that race get the same value."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> T:
        value: T = vars(instance).setdefault(self._name, self._make())
        return value

    if TYPE_CHECKING:

        def __set__(self, instance: object, value: T) -> None: ...


class Call:
    """Most calls never ask, so all that asking needs is a class default or is made on demand."""

    id = _OnDemand(new_id)
    journal = _OnDemand(Journal)
    likenesses = _OnDemand(Likenesses)
    pace = _OnDemand(Pace)
    stop: Ending | None = None
    """Once set it stays set, and decides the reply whatever the function goes on to do."""
    claim: Claim | None = None
    task: asyncio.Task[None] | None = None
    proxy: asyncio.Task[Any] | None = None
    """The task that a sync function is waiting for, in `ctx.run`."""
    started = False
    is_task = False
    becomes: Task | None = None
    """The task to queue, in place of running the body."""
    _progress = float("-inf")
    concluded = False
    round = 0
    """The number of the last round of questions."""
    answer_digest: str | None = None
    """Of the answer that began this run, if that round has no record yet."""
    interview: Interview | None = None
    reporter: Reporter | None = None
    timer: asyncio.TimerHandle | None = None
    on_concluded: Callable[[], None] | None = None

    def __init__(self, runner: Runner, target: Target, request: Request, arguments: bytes) -> None:
        """Raises `ToolError` if the arguments do not fit the function."""
        self.runner = runner
        self.target = target
        self.request = request
        self.arguments = arguments
        try:
            self.keywords = target.function.parse(arguments)
        except Exception as error:
            raise mask(target.name, error) from None
        self.loop = asyncio.get_running_loop()
        self.turn: asyncio.Future[Ending] = self.loop.create_future()
        """Done when the call ends, or first asks."""

    def __await__(self) -> Generator[Any, None, Ending]:
        """The first turn, for a client whose leaving cancels the call."""
        try:
            return (yield from self.turn)
        except asyncio.CancelledError:
            # Once a record says that the answer was taken, its retry has to find an outcome.
            claimed = self.claim is not None and self.answer_digest is not None
            reason = CallFailed(f"`{self.target.name}` was cancelled: outcome unknown.")
            if claimed and not self.over:
                self.set_timer(self.runner.settings.round_seconds, self.interrupt, reason)
            else:
                self.interrupt(reason)
            raise

    def again(self) -> Call:
        """A new run of the same call."""
        call = Call(self.runner, self.target, self.request, self.arguments)
        call.id, call.becomes = self.id, self.becomes
        return call

    def interrupt(self, ending: Ending) -> None:
        """Stop the function by cancellation, which `except Exception` does not catch."""
        if self.stop is not None or self.concluded:
            return
        self.stop = ending
        if self.interview is not None:
            self.interview.withdraw()
        # The whole function, and not just the branch that asked: a task group or
        # `gather(return_exceptions=True)` would carry on past one cancelled branch.
        if self.started and self.task is not None:
            self.task.cancel()
        self.set_timer(UNWIND_SECONDS, self.runner.conclude, self, ending)

    def fail(self, ending: Ending) -> None:
        """`interrupt`, from any thread."""
        if self.on_loop():
            self.interrupt(ending)
        else:
            self.loop.call_soon_threadsafe(self.interrupt, ending)

    async def halt(self, ending: Ending | None = None) -> NoReturn:
        """Interrupt the call, and raise in the code that is running."""
        if ending is not None:
            self.interrupt(ending)
        # Takes delivery of the cancellation, which would otherwise strike the clean-up code.
        await asyncio.sleep(0)
        raise asyncio.CancelledError

    def report(self, method: str, params: Json) -> None:
        """Send progress or a log message to wherever the client now is."""
        if self.over:
            return
        if method == PROGRESS:
            if params["progress"] <= self._progress:
                return
            self._progress = params["progress"]
        if self.reporter is None:
            report_to(self.request, method, params)
        else:
            self.reporter.report(method, params)

    @property
    def is_waiting(self) -> bool:
        """Whether it is held, with a question out."""
        return self.interview is not None and self.interview.is_waiting

    @property
    def over(self) -> bool:
        return self.stop is not None or self.concluded

    def start_clock(self) -> None:
        """`timeout=` counts from the start, and afresh from each answer."""
        seconds = self.target.timeout
        late = CallFailed(f"`{self.target.name}` timed out after {seconds} s: outcome unknown.")
        self.set_timer(seconds, self.interrupt, late)

    def set_timer(self, seconds: float | None, *action: Any) -> None:
        """A call waits for one deadline at a time."""
        if self.timer is not None:
            self.timer.cancel()
        self.timer = None if seconds is None else self.loop.call_later(seconds, *action)

    def on_loop(self) -> bool:
        try:
            return asyncio.get_running_loop() is self.loop
        except RuntimeError:
            return False

    def in_root_branch(self) -> bool:
        if self.on_loop():
            return asyncio.current_task() in (self.task, self.proxy)
        return not self.target.function.is_async and on_pool_thread()
