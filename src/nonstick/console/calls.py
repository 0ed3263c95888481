"""One call from the page: made by a client of its own, with the person as its handlers."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nonstick.client import Client, LogMessage, Question, SamplingRequest
from nonstick.console import apps
from nonstick.console.target import Target
from nonstick.console.templates import expand
from nonstick.console.trials import Trial, TrialTransport
from nonstick.protocol import revisions
from nonstick.protocol.errors import NonstickError
from nonstick.protocol.messages import Json

# The page has a button to stop, and the author may be sitting at a breakpoint.
TIMEOUT_SECONDS = 3600.0
CANCEL_SECONDS = 5.0


class Order(Struct):
    kind: Literal["tool", "prompt", "resource", "template"]
    name: str
    """Or the URI, or the template."""
    arguments: Json = {}
    trial: Trial | None = None
    caller: Literal["model", "app"] = "model"

    @property
    def uri(self) -> str | None:
        if self.kind == "template":
            return expand(self.name, self.arguments)
        return self.name if self.kind == "resource" else None


class Call:
    def __init__(self, target: Target, order: Order, report: Callable[..., None]) -> None:
        self._order = order
        self._report = report
        self._transport = TrialTransport(target, order.trial, report)
        self._open: dict[int, asyncio.Future[Any]] = {}
        self._numbers = itertools.count(1)

    async def run(self) -> Json:
        order = self._order
        handlers: Json = {
            "elicitation_handler": self._elicit,
            "sampling_handler": self._sample,
            "roots": self._list_roots,
        }
        async with Client(
            self._transport,
            **({} if order.trial is Trial.CANNOT_ASK else handlers),
            progress_handler=self._progress,
            log_handler=self._log,
            revision=revisions.NOVEMBER if order.trial is Trial.OLDER else None,
            capabilities=apps.CAPABILITIES,
            timeout=TIMEOUT_SECONDS,
        ) as client:
            result = await self._make(client)
        if order.trial in (Trial.RESTART, Trial.TWICE) and not self._transport.was_answered:
            self._report("note", text="No answer took a round of its own, so nothing was tried.")
        return result

    async def _make(self, client: Client) -> Json:
        order = self._order
        if (uri := order.uri) is not None:
            return {"contents": [each.to_dict() for each in await client.read_resource(uri)]}
        if order.kind == "prompt":
            return (await client.get_prompt(order.name, order.arguments)).to_dict()
        apps.check_visibility(await client.list_tools(), order.name, order.caller)
        task = await client.start_task(order.name, order.arguments)
        if task.task_id is not None:
            self._transport.report_task(task)
        try:
            # The transport reports a task's status, which would otherwise come as progress too.
            result = await client.wait_task(task, raise_on_error=False, progress_handler=_ignore)
        except asyncio.CancelledError:
            with contextlib.suppress(NonstickError, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await client.cancel_task(task)
                    await client.get_task(task)
            raise
        return _said_once(result.to_dict())

    def answer(self, question: int, answer: Any) -> None:
        waiting = self._open.get(question)
        if waiting is None or waiting.done():
            raise NonstickError("That question is no longer open.")
        waiting.set_result(answer)

    async def _ask(self, kind: str, **question: Any) -> Any:
        number = next(self._numbers)
        self._open[number] = waiting = asyncio.get_running_loop().create_future()
        self._report("question", number=number, kind=kind, **question)
        try:
            return await waiting
        finally:
            del self._open[number]
            self._report("question closed", number=number)

    async def _elicit(self, question: Question) -> Any:
        return await self._ask(
            question.mode,
            message=question.message,
            schema=question.requested_schema,
            url=question.url,
        )

    async def _sample(self, request: SamplingRequest) -> Any:
        message = "The server asks the client's model for a reply. Write one in its place."
        reply = {"type": "string"}
        return await self._stand_in(message, "reply", reply, request=request.to_dict())

    async def _list_roots(self) -> Any:
        roots = {"type": "array", "items": {"type": "string"}, "description": "Paths or URIs"}
        return await self._stand_in("The server asks for the client's roots.", "roots", roots)

    async def _stand_in(self, message: str, name: str, field: Json, **more: Any) -> Any:
        """Ask the person for what a host would supply by itself."""
        schema = {"type": "object", "properties": {name: field}, "required": [name]}
        answer = await self._ask("host", message=message, schema=schema, **more)
        return answer["content"][name]

    def _progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._report("progress", progress=progress, total=total, message=message)

    def _log(self, message: LogMessage) -> None:
        self._report("message", **message.to_dict())


def _said_once(result: Json) -> Json:
    """The text usually repeats the structured content, and would double the page's reading."""
    match result:
        case {"content": [{"text": str(text)}], "structuredContent": structured, **rest}:
            with contextlib.suppress(ValueError, RecursionError):
                # Encoded, since to Python 1 equals True.
                if msgspec.json.encode(msgspec.json.decode(text)) == msgspec.json.encode(
                    structured
                ):
                    return {"content": result["content"], "isTextStructured": True, **rest}
    return result


def _ignore(*_: object) -> None:
    pass
