"""What a function can do and know while it serves a call."""

import asyncio
import functools
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, NoReturn, TypeForm, cast, overload

from nonstick.calls.awaitables import Deferred
from nonstick.calls.call import Call, current_call, current_step
from nonstick.calls.outcomes import CallFailed, mask
from nonstick.calls.reports import LOG, PROGRESS
from nonstick.functions.content import Block
from nonstick.functions.encoding import to_plain
from nonstick.protocol.errors import DefinitionError, ToolError, clip
from nonstick.protocol.headers import TextHeaders
from nonstick.protocol.messages import LOG_LEVELS, Json, without_none
from nonstick.protocol.principals import Principal
lazy from nonstick.calls import questions
lazy from nonstick.calls.blocking import run_from_thread
lazy from nonstick.calls.interview import CanAsk, ask
lazy from nonstick.calls.questions import Elicited, Question, Reply, Root, Sampled
lazy from nonstick.functions.forms import form_for
lazy from nonstick.functions.resource_bodies import Contents

type Soon[T] = Coroutine[Any, Any, T]

log = logging.getLogger("nonstick")
function_log = logging.getLogger("nonstick.functions")

_PYTHON_LEVELS = dict(zip(LOG_LEVELS, (10, 20, 20, 30, 40, 50, 50, 50), strict=True))


def get_context() -> Context:
    """The context of the call that is running, for helpers that were not passed one."""
    if (call := current_call.get()) is None:
        raise RuntimeError("get_context() was called outside a tool, prompt or resource")
    return Context(call)


def _asks[F: Callable[..., Any]](method: F) -> F:
    """Arguments that do not fit stop the call: `except Exception` would go ahead unanswered."""

    @functools.wraps(method)
    def checked(self: Context, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except TypeError as error:
            self._misused(f"cannot ask its question: {error}")

    return cast(F, checked)


class Context:
    __slots__ = ("_call",)

    def __init__(self, call: Call) -> None:
        self._call = call

    def __class_getitem__(cls, _: object) -> type[Context]:
        return cls

    # Asking

    @overload
    def elicit[T](
        self, message: str, type: TypeForm[T], *, key: str | None = None
    ) -> Soon[Reply[T]]: ...
    @overload
    def elicit(
        self, message: str, type: list[str], *, key: str | None = None
    ) -> Soon[Reply[str]]: ...
    @overload
    def elicit(
        self, message: str, type: Any = None, *, key: str | None = None, **spelled: Any
    ) -> Soon[Reply[Any]]: ...
    @_asks
    def elicit(
        self, message: str, type: Any = None, *, key: str | None = None, **spelled: Any
    ) -> Soon[Any]:
        """Ask the user to fill in a form: a model, one value, a list of choices or a schema.

        `type` may also be spelled `schema=` or `response_type=`.
        """
        return self._ask(lambda: questions.form(message, form_for(_form_type(type, spelled)), key))

    @_asks
    def confirm(self, message: str, *, key: str | None = None) -> Soon[bool]:
        """Ask yes or no. Declining and cancelling are both no."""
        reply = self._ask(lambda: questions.form(message, questions.consent_form(), key))

        async def consent() -> bool:
            return questions.consented(await reply)

        return Deferred(consent, self._not_awaited)

    @_asks
    def elicit_url(self, message: str, url: str, *, key: str | None = None) -> Soon[Elicited[None]]:
        """Ask the user to open a page. "accept" is consent to open it, not proof of finishing."""
        return self._ask(lambda: questions.url(message, str(url), key))

    @_asks
    def sample(
        self,
        messages: str | Sequence[str | Block | Json],
        *,
        max_tokens: int = 512,
        system_prompt: str | None = None,
        temperature: float | None = None,
        stop_sequences: Sequence[str] | None = None,
        model_preferences: Json | None = None,
        tools: Sequence[Json] | None = None,
        tool_choice: Json | None = None,
        key: str | None = None,
    ) -> Soon[Sampled]:
        """Ask the client's model. The protocol has deprecated this."""
        options = without_none(
            maxTokens=max_tokens,
            systemPrompt=system_prompt,
            temperature=temperature,
            stopSequences=stop_sequences,
            modelPreferences=model_preferences,
            tools=tools,
            toolChoice=tool_choice,
        )
        return self._ask(lambda: questions.sample(messages, options, key))

    @_asks
    def list_roots(self, *, key: str | None = None) -> Soon[list[Root]]:
        """Ask for the client's folders. The protocol has deprecated this."""
        return self._ask(lambda: questions.roots(key))

    @property
    def can_ask(self) -> CanAsk:
        """Whether the client can be asked: `if ctx.can_ask:`, or `ctx.can_ask("sampling")`."""
        return CanAsk(self.client_capabilities)

    def _ask[T](self, make: Callable[[], Question[T]]) -> Soon[T]:
        return Deferred(functools.partial(self._asking, make), self._not_awaited)

    async def _asking[T](self, make: Callable[[], Question[T]]) -> T:
        call = self._call
        if not call.on_loop():  # A sync function has used `asyncio.run`.
            return run_from_thread(call, self._asking(make))
        try:
            question = make()
        except Exception as error:
            # Raising it as it is would let `except Exception` go ahead without an answer.
            if not isinstance(error, DefinitionError):
                await call.halt(mask(call.target.name, error))
            log.error("%r cannot ask its question: %s", call.target.name, error)
            await call.halt(CallFailed(f"`{call.target.name}` cannot ask its question: {error}"))
        return await ask(call, question)

    def _not_awaited(self) -> NoReturn:
        self._misused(
            "used a question without waiting for its answer. "
            "Await it or, in a sync function, pass it to ctx.run()."
        )

    def _misused(self, how: str) -> NoReturn:
        """Stops the call: `except Exception` would take an ordinary error for an answer."""
        reason = f"`{self._call.target.name}` {how}"
        log.error("%s", reason)
        self._call.fail(CallFailed(reason))
        raise asyncio.CancelledError

    def run[T](self, coroutine: Soon[T]) -> T:
        """From a sync function, wait for something async: `ctx.run(ctx.confirm("Sure?"))`."""
        if self._call.on_loop():
            coroutine.close()
            self._misused("called ctx.run(), which would block the event loop. Use `await`.")
        return run_from_thread(self._call, coroutine)

    # Reporting. These act at once, so a sync function calls them without `await`. They are not
    # typed as coroutines, since type checkers would then insist on it.

    def report_progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> Awaitable[None]:
        """Progress that has not risen since the last report is not sent."""
        if not (math.isfinite(progress) and math.isfinite(total or 0)):
            raise ValueError("progress and total must be finite numbers")
        text = None if message is None else self._clipped(str(message))
        params = without_none(progress=progress, total=total, message=text)
        return self._report(PROGRESS, params, self._call.pace.pause)

    def log(self, level: str, data: Any, *, logger: str | None = None) -> Awaitable[None]:
        """Log to Python's logging, and to the client if it asked for this level."""
        if level not in _PYTHON_LEVELS:
            raise ValueError(f"level must be one of {', '.join(LOG_LEVELS)}")
        function_log.log(_PYTHON_LEVELS[level], "%s: %r", self._call.target.name, data)
        try:
            plain = self._clipped(data) if isinstance(data, str) else to_plain(data)
        except ToolError:
            plain = self._clipped(str(data))
        params = {**without_none(level=level, logger=logger), "data": plain}
        return self._report(LOG, params, lambda: asyncio.sleep(0))

    def debug(self, data: Any, *, logger: str | None = None) -> Awaitable[None]:
        return self.log("debug", data, logger=logger)

    def info(self, data: Any, *, logger: str | None = None) -> Awaitable[None]:
        return self.log("info", data, logger=logger)

    def warning(self, data: Any, *, logger: str | None = None) -> Awaitable[None]:
        return self.log("warning", data, logger=logger)

    def error(self, data: Any, *, logger: str | None = None) -> Awaitable[None]:
        return self.log("error", data, logger=logger)

    def _clipped(self, text: str) -> str:
        return clip(text, self._call.runner.settings.max_stream_buffer_bytes // 16)

    def _report(
        self, method: str, params: Json, pause: Callable[[], Soon[None]]
    ) -> Awaitable[None]:
        call = self._call
        if call.on_loop():
            if call.stop is not None:
                return call.halt()
            call.report(method, params)
        else:
            self._check()
            call.loop.call_soon_threadsafe(call.report, method, params)
        # Awaiting this lets the report go out even if the function does nothing but compute.
        return Deferred(pause)

    def _check(self) -> None:
        if self._call.stop is not None:
            raise asyncio.CancelledError

    # The server

    async def read_resource(self, uri: str) -> list[Contents]:
        """Read one of this server's resources."""
        self._check()
        return await self._call.runner.services.read_resource(self._call, str(uri))

    async def notify_resource_updated(self, uri: str) -> None:
        self._check()
        await self._call.runner.services.changes.resource_updated(uri)

    async def notify_tools_changed(self) -> None:
        await self._list_changed("tools")

    async def notify_prompts_changed(self) -> None:
        await self._list_changed("prompts")

    async def notify_resources_changed(self) -> None:
        await self._list_changed("resources")

    async def _list_changed(self, kind: str) -> None:
        self._check()
        await self._call.runner.services.changes.list_changed(kind)

    @property
    def lifespan_context(self) -> Any:
        """What the server's `lifespan` yielded."""
        return (self._call.target.home or self._call.runner.services).lifespan_context

    # The request

    @property
    def principal(self) -> Principal | None:
        return self._call.request.principal

    @property
    def headers(self) -> Mapping[str, str]:
        """The HTTP headers, by name in any case. Empty over stdio and in a task."""
        return TextHeaders(self._call.request.headers or {})

    @property
    def client_capabilities(self) -> Json:
        return self._call.request.capabilities

    @property
    def step_key(self) -> str:
        """Names the running step, the same on every try: an idempotency key for other services."""
        return questions.digest(self._call.id, current_step.get())


def _form_type(given: Any, spelled: dict[str, Any]) -> Any:
    for name, value in spelled.items():
        if name not in ("schema", "response_type") or given is not None:
            raise DefinitionError(f"elicit() did not expect `{name}=`")
        given = value
    return given
