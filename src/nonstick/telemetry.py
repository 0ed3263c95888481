"""OpenTelemetry spans and metrics, by the semantic conventions for MCP.

Nothing is imported here unless the program has set up an SDK.
"""

import asyncio
import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal

lazy from opentelemetry import context, metrics, propagate, trace
lazy from opentelemetry.context import Context
lazy from opentelemetry.metrics import Histogram
lazy from opentelemetry.trace import Link, Span, StatusCode

from nonstick.protocol.errors import McpError, ToolError

Side = Literal["client", "server"]

_BUCKETS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
# The conventions count these against the caller, and not against the server.
_CALLERS_FAULT = (-32700, -32600, -32601, -32602, -32002)


def is_on() -> bool:
    """Whether a tracer or meter provider has been set."""
    return _has_tracer() or _has_provider("opentelemetry.metrics", "get_meter_provider")


def _has_tracer() -> bool:
    return _has_provider("opentelemetry.trace", "get_tracer_provider")


def _has_provider(module: str, getter: str) -> bool:
    if module not in sys.modules:  # Setting one imports it.
        return False
    provider = type(getattr(sys.modules[module], getter)()).__name__
    return "Proxy" not in provider and "NoOp" not in provider


@cache
def _duration(side: Side) -> Histogram:
    return metrics.get_meter("nonstick").create_histogram(
        f"mcp.{side}.operation.duration",
        unit="s",
        description="The duration of an MCP request",
        explicit_bucket_boundaries_advisory=_BUCKETS,
    )


def extract(carrier: Mapping[str, str | None]) -> Context | None:
    """The context that a `traceparent` and its kin stand for. None if there is no valid one."""
    context = propagate.extract({name: text for name, text in carrier.items() if type(text) is str})
    return context if trace.get_current_span(context).get_span_context().is_valid else None


def inject() -> dict[str, str]:
    """The current context, as keys for `_meta`."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


def describe(method: str, name: str | None, version: str | None, over_http: bool) -> dict[str, str]:
    """The attributes that have few values, and so suit metrics as well as spans."""
    attributes = {"mcp.method.name": method, "network.transport": "tcp" if over_http else "pipe"}
    if version is not None:
        attributes["mcp.protocol.version"] = version
    if over_http:
        attributes["network.protocol.name"] = "http"
    if method == "tools/call":
        attributes["gen_ai.operation.name"] = "execute_tool"
    if name is not None and method in ("tools/call", "prompts/get"):
        attributes[f"gen_ai.{'tool' if method == 'tools/call' else 'prompt'}.name"] = name
    return attributes


class Operation:
    """One request, on either side."""

    def __init__(self, span: Span, attributes: dict[str, str]) -> None:
        self.span = span
        self.attributes = attributes

    def saw_result(self, result: Mapping[str, Any]) -> None:
        if result.get("isError"):
            self.attributes["error.type"] = "tool_error"


@contextlib.contextmanager
def operation(
    side: Side,
    attributes: dict[str, str],
    parent: Context | None = None,
    links: list[Link] | None = None,
) -> Iterator[Operation]:
    target = attributes.get("gen_ai.tool.name") or attributes.get("gen_ai.prompt.name")
    name = " ".join(filter(None, (attributes["mcp.method.name"], target)))
    kind = trace.SpanKind.SERVER if side == "server" else trace.SpanKind.CLIENT
    span = trace.get_tracer("nonstick").start_span(name, parent, kind, attributes, links)
    attached = context.attach(trace.set_span_in_context(span, parent))
    started = time.perf_counter()
    try:
        yield Operation(span, attributes)
    except McpError as error:
        attributes["rpc.status_code"] = str(error.code)
        if side == "client" or error.code not in _CALLERS_FAULT:
            attributes["error.type"] = str(error.code)
        raise
    except BaseException as error:
        attributes["error.type"] = _error_type(error)
        raise
    finally:
        _duration(side).record(time.perf_counter() - started, attributes)
        context.detach(attached)
        _end(span, attributes)


def _error_type(error: BaseException) -> str:
    return "tool_error" if isinstance(error, ToolError) else type(error).__qualname__


def _end(span: Span, attributes: dict[str, str]) -> None:
    span.set_attributes(attributes)
    if "error.type" in attributes:
        # Without the message, which may quote arguments.
        span.set_status(StatusCode.ERROR)
    span.end()


def whole_call(name: str) -> contextlib.AbstractContextManager[object]:
    """A parent for the requests of one call by the client: its rounds, and its task's polls."""
    if not _has_tracer():
        return contextlib.nullcontext()
    return trace.get_tracer("nonstick").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    )


@contextlib.contextmanager
def task_span(tool: str, traceparent: str | None, ending: asyncio.Future[Any]) -> Iterator[None]:
    """A span for one run of a task, current in what the block starts, until `ending` is done."""
    if not is_on():
        yield
        return
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    parent = extract({"traceparent": traceparent})
    span = trace.get_tracer("nonstick").start_span(
        f"execute_tool {tool}", parent, trace.SpanKind.CONSUMER, attributes
    )

    def ended(_: object) -> None:
        if not ending.cancelled() and isinstance(error := ending.result(), Exception):
            attributes["error.type"] = _error_type(error)
        _end(span, attributes)

    ending.add_done_callback(ended)
    with trace.use_span(span, end_on_exit=False):
        yield
