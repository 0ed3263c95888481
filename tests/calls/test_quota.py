"""Limits on the open questions and handles in a store."""

import asyncio

import pytest

from nonstick import Context, Server, ToolError
from tests.calls.asking import YES
from tests.calls.task_support import TaskClient
from tests.support.serving import serving
from tests.support.wire import DECLINE

FULL = "NONSTICK_MAX_OPEN_QUESTIONS"


def desk(store, **settings):
    server = Server("desk", store=store, settings=settings)

    @server.tool(confirm="Sure?")
    def delete() -> str:
        return "deleted"

    @server.tool(resumable=True, task=True)
    async def refund(ctx: Context) -> bool:
        return await ctx.confirm("Sure?") and await ctx.confirm("Really?")

    return server


async def test_open_questions_are_limited_across_replicas(store_url):
    first, second = (desk(store_url, max_open_questions=5) for _ in range(2))
    async with serving(first) as one, serving(second) as other:
        replies = await asyncio.gather(*(one.call("delete") for _ in range(12)))
        asked = [reply for reply in replies if "requestState" in reply.result]
        assert len(asked) == 5
        assert FULL in (await other.call("delete")).failure

        assert (await other.answer(asked[0], YES)).text == "deleted"
        await other.answer(asked[1], DECLINE)
        replies = [await one.call("delete") for _ in range(3)]
        assert ["requestState" in reply.result for reply in replies] == [True, True, False]


async def test_a_call_that_has_asked_keeps_its_place(sqlite_url):
    async with serving(desk(sqlite_url, max_open_questions=1)) as wire:
        asked = await wire.call("refund")
        assert FULL in (await wire.call("refund")).failure
        assert (await wire.answer(await wire.answer(asked, YES), YES)).text == "true"


async def test_a_task_ends_at_a_question_that_has_no_room(sqlite_url, tmp_path):
    async with (
        serving(desk(sqlite_url, max_open_questions=1)) as wire,
        TaskClient(tmp_path, *wire.urls) as client,
    ):
        waiting = await client.start("refund", {})
        await waiting.questions()
        refused = await (await client.start("refund", {})).becomes("completed")
        assert FULL in refused["result"]["content"][0]["text"]
        for _ in range(2):
            await waiting.update(dict.fromkeys(await waiting.questions(), YES))
        assert await waiting.text() == "true"


async def test_handles_are_limited_for_each_kind(store_url):
    server = desk(store_url, max_handles=3)
    carts, drafts = server.handles("cart", int), server.handles("draft", int)

    async def fill():
        made = await asyncio.gather(*map(carts.create, range(6)), return_exceptions=True)
        refusals = [each for each in made if not isinstance(each, str)]
        assert all("NONSTICK_MAX_HANDLES" in str(each) for each in refusals)
        return [each for each in made if isinstance(each, str)]

    used, deleted, kept = await fill()
    await drafts.create(1)
    await carts.delete(deleted)
    await carts.update(kept, 7)
    async with carts.consume(used):
        pass
    with pytest.raises(ToolError, match="Not yet"):
        async with carts.consume(kept):
            raise ToolError("Not yet.")
    assert len(await fill()) == 2
    await server.parts.store.close()


async def test_the_store_is_counted_seldom(sqlite_url, monkeypatch):
    server = desk(sqlite_url)
    carts, backend, counts = server.handles("cart", int), server.parts.store.backend, []
    count = backend.count
    monkeypatch.setattr(backend, "count", lambda *args: counts.append(args) or count(*args))
    for _ in range(5):
        await asyncio.gather(*map(carts.create, range(100)))
    assert len(counts) == 1
    await server.parts.store.close()
