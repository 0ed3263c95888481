"""`tools/list` and `tools/call`."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

import msgspec
from pydantic.alias_generators import to_camel

from nonstick.calls.context import Context
from nonstick.calls.rounds import Rounds
from nonstick.calls.target import Target
from nonstick.dispatch import apps
from nonstick.dispatch.listing import Cache, CommonOptions, Listing, describe
from nonstick.dispatch.tasks import Tasks
from nonstick.dispatch.views import Views
from nonstick.functions.encoding import to_plain
from nonstick.functions.function import Function
from nonstick.functions.results import output_for
from nonstick.protocol import capabilities, headers
from nonstick.protocol.challenges import scope_set
from nonstick.protocol.errors import (
    INVALID_PARAMS,
    DefinitionError,
    InvalidArguments,
    McpError,
    ToolError,
    drop_frames,
    quote,
)
from nonstick.protocol.messages import Json, Request, arguments_of, read_arguments, tool_error
from nonstick.protocol.revisions import LATEST, invalid_arguments_are_results
from nonstick.settings import Settings

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_decode_arguments = msgspec.json.Decoder(float_hook=float).decode


class ToolOptions(CommonOptions, total=False):
    annotations: Mapping[str, Any] | None
    input_schema: Json | None
    read_only: bool | None
    confirm: str | None
    single_use: bool | None
    task: bool | Literal["required"]
    timeout: float | None
    ui: apps.Ui | None


class Tool:
    def __init__(
        self,
        fn: Callable[..., Any],
        name: str | None,
        settings: Settings,
        **options: Unpack[ToolOptions],
    ) -> None:
        function = Function(
            fn,
            context_type=Context,
            input_schema=options.get("input_schema"),
            ignored_arguments=settings.ignored_arguments,
        )
        self.name = function.name if name is None else name
        check_name(self.name)
        self.task = options.get("task", False)
        if self.task not in (True, False, "required"):
            raise DefinitionError(f'{self.name}: task= is True, False or "required"')
        ui = options.get("ui")
        try:
            output = output_for(function.return_annotation)
            self.mirrors = headers.find_mirrors(function.input_schema)
            self.ui = None if ui is None else apps.Link(ui, fn, settings.max_body_bytes)
        except DefinitionError as error:
            raise DefinitionError(f"{function.name}(): {error}") from None
        read_only, single_use = options.get("read_only"), options.get("single_use")
        hints = _hints(options.get("annotations"), read_only)
        self.scopes = scope_set(options.get("scopes", ()))
        self.target = Target(
            self.name,
            function,
            (lambda value, _: apps.with_text(output.encode(value)))
            if self.ui and self.ui.has_view
            else (lambda value, _: output.encode(value)),
            confirm=options.get("confirm"),
            resumable=options.get("resumable", False),
            # Only `read_only` itself turns this off. An annotation is advice for the client.
            single_use=not read_only if single_use is None else single_use,
            timeout=options.get("timeout"),
        )
        self.definition = describe(
            self.name,
            options.get("meta"),
            name=self.name,
            title=options.get("title"),
            description=options.get("description") or function.description,
            inputSchema=function.input_schema,
            outputSchema=output.schema,
            annotations=hints or None,
            icons=options.get("icons"),
        )


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise DefinitionError(
            f"The tool name {quote(name)} must be 1 to 128 letters, digits, `_`, `.` or `-`. "
            "Give one with name=."
        )


def _hints(annotations: Any, read_only: bool | None) -> Json:
    given = to_plain(annotations or {})
    hints = {to_camel(name) if "_" in name else name: value for name, value in given.items()}
    if read_only is not None:
        hints["readOnlyHint"] = read_only
    return {name: value for name, value in hints.items() if value is not None}


class Tools:
    def __init__(
        self, rounds: Rounds, tasks: Tasks, views: Views, settings: Settings, cache: Cache
    ) -> None:
        self.listing: Listing[Tool] = Listing("tools", "tool", settings.page_size, cache)
        self._rounds = rounds
        self._tasks = tasks
        self._views = views
        self._settings = settings

    def add(self, tool: Tool) -> None:
        self.listing.add(tool.name, tool)
        if tool.ui:
            try:
                self._views.add(tool, tool.ui)
            except DefinitionError:
                self.listing.remove(tool.name)
                raise
        if tool.task:
            self._tasks.targets[tool.name] = tool.target

    def remove(self, name: str) -> None:
        self.listing.remove(name)
        self._tasks.targets.pop(name, None)
        self._views.remove(name)

    async def call(self, request: Request) -> Json:
        tool = self.listing.find(request.params.name)
        arguments = arguments_of(request.params)
        if tool.mirrors and request.headers is not None and request.version == LATEST:
            sent = read_arguments(request.as_sent or request.params, _decode_arguments)
            headers.check_mirrors(request.headers, tool.mirrors, sent)
        try:
            task = None
            if tool.task and capabilities.declares(request.capabilities, "tasks"):
                task = self._tasks.new(tool.name, request)
            elif tool.task == "required":
                raise capabilities.missing("tasks")
            return await self._rounds.serve(request, tool.target, arguments, task)
        except ToolError as error:
            drop_frames(error)
            refused = isinstance(error, InvalidArguments)
            if refused and not invalid_arguments_are_results(request.version):
                raise McpError(INVALID_PARAMS, str(error)) from None
            return tool_error(str(error), self._settings.max_error_bytes)
