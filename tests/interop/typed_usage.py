"""Code as users write it, for type checkers to read. It is never run.

Each `type: ignore` marks a mistake that must be caught: strict mode reports one that is not needed.
"""

# pyright: reportUnnecessaryTypeIgnoreComment=true

import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, Literal, assert_type

from pydantic import BaseModel

from nonstick import (
    Ask,
    Client,
    CompletionArgument,
    CompletionContext,
    CompletionRef,
    Context,
    Depends,
    Elicited,
    Item,
    Principal,
    Request,
    Server,
    SyncClient,
    step,
)
from nonstick.auth import JWTAuth
from nonstick.client import CallToolResult, Change
from nonstick.testing import connect

server = Server("shop", auth=JWTAuth("https://id.example", "https://shop.example/mcp"))


class Quote(BaseModel):
    total: int


quotes = server.handles("quote", Quote)
notes = server.handles("note", str | None)


def database() -> Iterator[sqlite3.Connection]:
    yield sqlite3.connect(":memory:")


@server.add_middleware
async def passing(
    request: Request, call_next: Callable[[Request], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    return await call_next(request)


@server.authorize
def staff_only(principal: Principal, item: Item) -> bool:
    return item.kind != "tool" or "staff" in principal.scopes


@server.tool
def cancel(order: int, reason: Annotated[str, Ask("Why?")]) -> str:
    return f"{order}: {reason}"


@server.tool(confirm="Purge?", scopes=["write"])
def purge(ctx: Context, db: Annotated[sqlite3.Connection, Depends(database)]) -> bool:
    ctx.info("Purging")
    ctx.report_progress(1, 2)
    return assert_type(ctx.run(ctx.confirm("Really?")), bool)


@server.resource("shop://orders/{id}")
def order(id: int) -> Quote:
    return Quote(total=id)


@server.prompt
def advise(topic: str) -> str:
    return topic


@server.completion
def suggest(
    ref: CompletionRef, argument: CompletionArgument, context: CompletionContext
) -> list[str]:
    return [argument.value, *context.arguments] if ref.name == "advise" else []


@step(retry=True)
async def price(order: str) -> Quote:
    return Quote(total=len(order))


@step
def pay(quote: Quote) -> int:
    return quote.total


@server.tool(task=True, resumable=True)
async def refund(order: str, ctx: Context) -> None:
    assert_type(pay(assert_type(await price(order), Quote)), int)
    await price(7)  # type: ignore[arg-type]
    await ctx.report_progress(1, 2)

    assert_type((await ctx.elicit("How much?", Quote)).data, Quote | None)
    assert_type((await ctx.elicit("Which?", Literal["a", "b"])).data, Literal["a", "b"] | None)
    assert_type((await ctx.elicit("Which?", ["a", "b"])).data, str | None)

    assert_type(await notes.get(order), str | None)
    async with quotes.consume(await quotes.create(Quote(total=1))) as quote:
        assert_type(quote, Quote)
    await quotes.create("text")  # type: ignore[arg-type]


async def data_is_there_once_accepted(ctx: Context) -> Elicited[Quote]:
    answer = await ctx.elicit("How much?", Quote)
    pay(answer.data)  # type: ignore[arg-type]
    if answer:
        assert_type(answer.data, Quote)
    if answer.action != "accept" or not answer.data.total:
        return answer
    assert_type(answer.data, Quote)
    return answer


def decorators_keep_signatures() -> None:
    assert_type(order(1), Quote)
    assert_type(advise("tea"), str)
    cancel("one", "late")  # type: ignore[arg-type]
    server.add_tool(cancel, task="sometimes")  # type: ignore[arg-type]


async def calling() -> None:
    async with Client("https://shop.example/mcp", elicitation_handler=input) as client:
        assert_type((await client.list_tools())[0].name, str)
        assert_type(await client.call_tool("cancel", {"order": 1}), CallToolResult)
        async with client.listen(tools_list_changed=True) as changes:
            assert_type(await anext(changes), Change)
    SyncClient(server, timeout="long")  # type: ignore[arg-type]
    SyncClient(server, timeuot=5)  # type: ignore[call-arg]
    with SyncClient(server, timeout=5, env={"DEBUG": "1"}) as blocking:
        blocking.listen(tools_changed=True)  # type: ignore[call-arg]
        assert_type(blocking.instructions, str | None)
        assert_type(blocking.call_tool("cancel").text, str)
        blocking.call_tool(7)  # type: ignore[arg-type]
    with connect(server, ["late"]) as tested:
        assert_type(tested.call_tool("cancel"), CallToolResult)
