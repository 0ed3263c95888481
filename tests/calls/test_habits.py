"""Habits that authors bring with them, none of which may pass for consent or repeat an effect."""

import asyncio
import contextlib
import errno
import functools

import pytest

from nonstick import Context, Server, step
from tests.calls.asking import YES
from tests.support.serving import serving
from tests.support.wire import DECLINE


@pytest.fixture
def server(sqlite_url):
    return Server("desk", store=sqlite_url)


@pytest.mark.parametrize(
    "ask",
    [
        lambda ctx: ctx.confirm("Sure?", default=False),
        lambda ctx: ctx.elicit(prompt="Sure?"),
        lambda ctx: ctx.elicit_url("Pay", "https://pay.example", elicitation_id="1"),
        lambda ctx: ctx.sample("Is it safe?", 100),
        lambda ctx: ctx.list_roots("all"),
    ],
)
async def test_arguments_that_do_not_fit_a_question_are_no_consent(server, ask):
    effects = []

    @server.tool
    async def purge(ctx: Context) -> None:
        with contextlib.suppress(Exception):
            await ask(ctx)
        effects.append("purged")

    async with serving(server) as wire:
        assert "cannot ask its question" in (await wire.call("purge")).failure
    assert effects == []


@pytest.mark.parametrize("resumable", [False, True])
async def test_a_sync_function_may_ask_through_asyncio_run(server, resumable):
    @server.tool(resumable=resumable)
    def purge(ctx: Context) -> str:
        with contextlib.suppress(Exception):
            if not asyncio.run(ctx.confirm("Sure?")):
                return "kept"
        return "purged"

    async with serving(server) as wire:
        assert (await wire.answer(await wire.call("purge"), DECLINE)).text == "kept"
        assert (await wire.answer(await wire.call("purge"), YES)).text == "purged"


async def test_plain_objects_keep_their_own_results_in_any_order(server):
    names, looked_up = ["ann", "bob", "cy"], []

    class Customer:
        def __init__(self, name):
            self.name = name

    class Connection:
        def __init__(self):
            self.queries = 0

    connection = Connection()

    @step
    async def look_up(customer: Customer) -> str:
        looked_up.append(customer.name)
        return customer.name

    @step
    async def query(connection: Connection) -> int:
        connection.queries += 1
        return connection.queries

    async def query_twice():
        return {"first": await query(connection), "second": await query(connection)}

    @server.tool(resumable=True)
    async def survey(ctx: Context) -> dict[str, str | int]:
        names.reverse()
        found = await asyncio.gather(*(look_up(Customer(name)) for name in names))
        counts = await asyncio.create_task(query_twice())
        connection.queries = 1  # The replay finds it as the second query did.
        await ctx.confirm("Go on?")
        return dict(zip(names, found, strict=True)) | counts

    async with serving(server) as wire:
        result = (await wire.answer(await wire.call("survey"), YES)).result["structuredContent"]
    assert result == {"ann": "ann", "bob": "bob", "cy": "cy", "first": 1, "second": 2}
    assert len(looked_up) == 3


async def test_closures_and_partials_keep_their_own_results_in_any_order(server):
    orders = [{"id": 1}, {"id": 2}, {"id": 3}]

    async def price(order) -> int:
        return order["id"]

    async def both(order):
        @step
        async def charge() -> int:
            return order["id"]

        return [order["id"], await charge(), await step(functools.partial(price, order))()]

    @server.tool(resumable=True)
    async def settle(ctx: Context) -> list[list[int]]:
        orders.reverse()
        results = await asyncio.gather(*map(both, orders))
        await ctx.confirm("Go on?")
        return sorted(results)

    async with serving(server) as wire:
        reply = await wire.answer(await wire.call("settle"), YES)
    assert reply.result["structuredContent"] == [[1] * 3, [2] * 3, [3] * 3]


async def test_a_steps_task_group_raises_its_members_on_every_run(server, tmp_path):
    missing, seen = str(tmp_path / "missing"), []

    @step
    async def load() -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.to_thread(open, missing))

    @server.tool(resumable=True)
    async def restore(ctx: Context) -> None:
        try:
            await load()
        except* FileNotFoundError as group:
            seen.extend((error.errno, error.filename) for error in group.exceptions)
        await ctx.confirm("Go on?")

    async with serving(server) as wire:
        await wire.answer(await wire.call("restore"), YES)
    assert seen == [(errno.ENOENT, missing)] * 2


async def test_a_replay_repeats_no_change_to_a_handle(server):
    carts = server.handles("cart", list[int])

    @server.tool(resumable=True)
    async def shop(ctx: Context) -> list[list[int]]:
        cart, old = await carts.create([1]), await carts.create([9])
        await carts.update(cart, [*await carts.get(cart), *await carts.get(old)])
        await carts.delete(old)
        seen = await carts.update(cart, lambda items: items.append(2))
        await ctx.confirm(f"Buy {seen}?")
        return [seen, await carts.get(cart)]

    async with serving(server) as wire:
        reply = await wire.answer(await wire.call("shop"), YES)
    assert reply.result["structuredContent"] == [[1, 9, 2]] * 2


async def test_a_question_after_consume_needs_the_block_in_a_step(server):
    drafts, sent = server.handles("draft", str), []

    async def send(draft: str) -> None:
        async with drafts.consume(draft) as text:
            sent.append(text)

    @server.tool(resumable=True)
    async def reply(in_step: bool, ctx: Context) -> str:
        draft = await drafts.create(str(in_step))
        text = await drafts.get(draft)
        await (step(send) if in_step else send)(draft)
        return text if await ctx.confirm("Close the ticket?") else "left open"

    async with serving(server) as wire:
        assert "Put that block in a step" in (await wire.call("reply", {"in_step": False})).failure
        assert (await wire.answer(await wire.call("reply", {"in_step": True}), YES)).text == "True"
    assert sent == ["False", "True"]
