"""One request, or one question and its answer, over and over, on every framework."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from .. import exchanges, inputs
from ..connection import Connection
from ..contenders import CONTENDERS, FLOOR, FRAMEWORKS, NONSTICK, PYTHON_FRAMEWORKS, Contender
from ..lab import Lab, Workload
from ..load import CONNECTIONS, Operation, compare, connected
from ..messages import Repeated, Request, call, expect, text_of, value_of
from ..servers.common import ROWS, TOOLS

Prepare = Callable[[Connection], Awaitable[Operation]]
"""Makes the operation for one server, which it may have to ask something first."""


def _load(
    summary: str,
    prepare: Prepare,
    connections: int = CONNECTIONS,
    among: Sequence[Contender] = FRAMEWORKS,
    **env: str,
) -> Workload:
    async def run(lab: Lab) -> None:
        subjects = {}
        for contender in lab.among(*among):
            with lab.trying(contender.name):
                server, operation = await lab.serve(contender, **env), exchanges.post_to_floor
                if contender is not FLOOR:
                    async with connected(server) as connection:
                        operation = await prepare(connection)
                subjects[contender.name] = server, operation
        await compare(lab, subjects, connections=connections)

    run.__doc__ = summary
    return run


def _plain(make: Callable[..., Operation], *arguments: object) -> Prepare:
    async def prepare(_: Connection) -> Operation:
        return make(*arguments)

    return prepare


def _rows() -> Operation:
    query = {"text": "refund", "filter": {"status": "open", "tags": ["billing"]}, "limit": 50}
    page = {"rows": [row.model_dump() for row in ROWS]}
    request = call("search", {"query": query})
    return Repeated(request, lambda r: value_of(r) == page and "Ticket 49" in text_of(r))


def _resource() -> Operation:
    request = Request("resources/read", {"uri": "tickets://42"})
    return Repeated(request, lambda result: result["contents"][0]["text"] == "Ticket 42")


def _prompt() -> Operation:
    request = Request("prompts/get", {"name": "review", "arguments": {"topic": "tea"}})
    return Repeated(request, lambda r: r["messages"][0]["content"]["text"] == "Review tea")


def _asking(tool: str) -> Operation:
    return partial(exchanges.ask_and_answer, tool)


async def _older_call(connection: Connection) -> Operation:
    return exchanges.addition(older=await exchanges.shake_hands(connection))


async def _all_pages(tools: int, connection: Connection) -> Operation:
    pages, names, params = [], set(), {}
    while params is not None:
        request = Request("tools/list", params)
        page = await request.send(connection)
        pages.append(Repeated(request, page.__eq__))
        names |= {tool["name"] for tool in page["tools"] if tool["inputSchema"]}
        params = {"cursor": page["nextCursor"]} if page.get("nextCursor") else None
    expect({"tools": len(names)}, lambda found: found["tools"] == tools)

    async def read(connection: Connection) -> None:
        for page in pages:
            await page(connection)

    return read


def _listing(tools: int, connections: int = CONNECTIONS) -> Workload:
    summary = f"`tools/list` of {tools:,} tools"
    return _load(summary, partial(_all_pages, tools), connections, BENCHMARK_TOOLS=str(tools))


async def context(lab: Lab) -> None:
    """`add` with a `Context` parameter that it never uses, and without"""
    for contender in lab.among(NONSTICK):
        server = await lab.serve(contender)
        tools = {"with Context": "add_with_context", "without": "add"}
        await compare(lab, {name: (server, exchanges.addition(tools[name])) for name in tools})


_ADD = _plain(exchanges.addition)
_TEXT = 256 * 1024

WORKLOADS = {
    "call": _load("`async add(a, b)`", _ADD, among=CONTENDERS),
    "call-1": _load("The same on one connection", _ADD, 1),
    "call-1000": _load("The same on 1,000 connections", _ADD, 1000),
    "sync": _load(
        "The same as a sync function, in a thread",
        _plain(exchanges.addition, "add_sync"),
        among=PYTHON_FRAMEWORKS,
    ),
    "older": _load("`add` from a 2025-11-25 client", _older_call),
    "rows": _load("A nested model in, 50 rows out", _plain(_rows)),
    "deep": _load("A model 25 levels deep, in and out", _plain(inputs.tree, 25, 4)),
    "dict": _load("A `dict[str, Any]` of 20 rows, in and out", _plain(inputs.untyped, 20)),
    "dict-1000": _load("The same, of 1,000 rows", _plain(inputs.untyped, 1000)),
    "echo": _load("256 KB of text in and out", _plain(inputs.echo, inputs.PROSE, _TEXT)),
    "unicode": _load("The same, not in ASCII", _plain(inputs.echo, inputs.UNICODE, _TEXT)),
    "code": _load("The same, of source code", _plain(inputs.echo, inputs.CODE, _TEXT)),
    "large": _load("A result of 10 MB", _plain(inputs.result, 10**7), 2),
    "binary": _load("A binary resource of 1 MB", _plain(inputs.binary, 10**6), 4),
    "progress": _load("100 progress reports", _plain(inputs.progress, 100), BENCHMARK_STREAMS="1"),
    "list-10": _listing(10),
    "list": _listing(TOOLS),
    "list-5000": _listing(5000, connections=1),
    "resource": _load("`resources/read` through a template", _plain(_resource)),
    "prompt": _load("`prompts/get` with one argument", _plain(_prompt)),
    "ask": _load("Both rounds of a read-only tool that asks", _plain(_asking, "ask_read_only")),
    "ask-once": _load("The same with single use, on SQLite", _plain(_asking, "ask_single_use")),
    "context": context,
}
