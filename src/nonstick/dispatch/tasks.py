"""The Tasks extension: `tasks/get`, `tasks/update` and `tasks/cancel`."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from nonstick.calls import record as table
from nonstick.calls.journal import Answer
from nonstick.calls.ledger import Change, Stored, cancellation, is_call_id
from nonstick.calls.record import Successor, Task
from nonstick.calls.runner import Runner
from nonstick.calls.target import Target
from nonstick.dispatch.extensions import Extension
from nonstick.protocol import capabilities
from nonstick.protocol.errors import INVALID_PARAMS, McpError, quote
from nonstick.protocol.messages import TASKS, Json, Request, object_param, text_param
from nonstick.protocol.principals import owner
lazy from nonstick.calls import tasks

Decide = Callable[[Stored], Change | None]


class Tasks:
    def __init__(self, runner: Runner) -> None:
        self.targets: dict[str, Target] = {}
        methods = {"tasks/get": self.get, "tasks/update": self.update, "tasks/cancel": self.cancel}
        self.extension = Extension(TASKS, methods=methods)
        self.may_use: Callable[[Request, str], Awaitable[bool]] | None = None
        """Set when not every caller may use every tool."""
        self._runner = runner
        self._settings = runner.settings

    def new(self, tool: str, request: Request) -> Task:
        """A task for a call to become."""
        now = time.time()
        return Task(
            tool,
            owner(request.principal),
            now,
            now,
            self._settings.task_seconds,
            trace=request.trace,
        )

    async def get(self, request: Request) -> Json:
        stored = await self._require(request, lambda stored: None)
        return tasks.view(stored.id, stored.record, self._settings)

    async def update(self, request: Request) -> Json:
        def answer(stored: Stored) -> Change | None:
            responses = object_param(request.params.input_responses, "inputResponses")
            record = stored.record
            # An invalid answer is taken too: clients ignore a key that they have answered, so the
            # function has to ask again, under a new one.
            answers = {
                posed.slot.key: Answer(posed.slot, record.round, responses[posed.slot.key])
                for posed in record.questions
                if posed.slot.key in responses
            }
            if not answers:
                return None
            return Change(
                table.answer_task(record, answers, request.capabilities), [*answers.values()]
            )

        await self._require(request, answer)
        return {}

    async def cancel(self, request: Request) -> Json:
        await self._require(request, partial(cancellation, "The task was cancelled."))
        return {}

    async def _require(self, request: Request, decide: Decide) -> Stored:
        if not capabilities.declares(request.capabilities, "tasks"):
            raise capabilities.missing("tasks")
        task_id = text_param(request.params.task_id, "taskId")
        if (stored := await self.find(request, task_id, decide)) is None:
            raise McpError(INVALID_PARAMS, f"The task {quote(task_id)} is unknown or has expired.")
        return stored

    async def find(
        self, request: Request, task_id: str, decide: Decide = lambda stored: None
    ) -> Stored | None:
        """The caller's task, after `decide` has changed it. Another's looks unknown."""
        caller = owner(request.principal)

        def mine(stored: Stored) -> bool:
            return stored.record.task is not None and stored.record.task.owner == caller

        def guarded(stored: Stored) -> Change | None:
            if not mine(stored):
                return None
            if stored.lapsed and not stored.record.resumable:
                # No worker has to be alive for the loss of this one to be reported.
                return Change(table.lapse(stored.record, Successor("", False), 0))
            return decide(stored)

        if not is_call_id(task_id):
            return None
        if self.may_use is not None:
            found = await self._runner.store.run(self._runner.ledger.read(task_id))
            task = found.record.task if found and mine(found) else None
            if task is None or not await self.may_use(request, task.tool):
                return None
        stored = await self._runner.store.run(self._runner.ledger.update(task_id, guarded))
        return stored if stored is not None and mine(stored) else None
